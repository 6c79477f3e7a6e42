package render

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"strconv"
)

// A Figure is a sample of an array, and how to label it.
type Figure struct {
	Title, Caption string
	// Min and Max are the ends of the scale. If equal, it is fitted to the finite values.
	Min, Max float64
	// Values are row-major, with Channels of them for each row and column.
	Values        []float64
	Rows, Columns Axis
	Channels      int
}

// An Axis has Extent indices, of which every Step-th was sampled.
type Axis struct{ Extent, Step int }

// Samples is how many indices were sampled.
func (a Axis) Samples() int { return (a.Extent-1)/a.Step + 1 }

const (
	left, top             = 76.0, 30.0
	plotWidth, plotHeight = 640.0, 260.0
	mapWidth, mapHeight   = 640.0, 480.0
)

// Plot draws each row as a line.
func (f *Figure) Plot() string {
	const inset = 8
	var c canvas
	scale := f.scale()
	y := func(value float64) float64 { return top + inset + (plotHeight-2*inset)*(1-scale.fraction(value)) }
	x := func(index int) float64 { return left + plotWidth*float64(index)/float64(max(1, f.Columns.Extent-1)) }
	for _, tick := range scale.ticks() {
		c.printf(`<path d="M%g %.1fh%g" stroke="#e4e7eb"/>`, left, y(tick.value), plotWidth)
		c.text(left-6, y(tick.value)+4, "end", faintInk, tick.label)
	}
	c.columnTicks(f.Columns.Extent, plotWidth, top+plotHeight, x)
	colours := [...]string{"#0969da", "#e16f24", "#1a7f37", "#cf222e", "#8250df", "#1b9aaa", "#bf8700", "#57606a"}
	n := f.Columns.Samples()
	for row := range f.Rows.Samples() {
		colour, values := colours[row%len(colours)], f.Values[row*n:(row+1)*n]
		c.printf(`<path fill="none" stroke="%s" stroke-width="1.5" stroke-linejoin="round" stroke-linecap="round" d="`, colour)
		move := true
		for _, i := range outline(values, plotWidth) {
			switch {
			case !finite(values[i]):
			case move: // with a step of no length, so that a lone value shows as a dot
				c.printf("M%.1f %.1fh0", x(i*f.Columns.Step), y(values[i]))
			default:
				c.printf("L%.1f %.1f", x(i*f.Columns.Step), y(values[i]))
			}
			move = !finite(values[i])
		}
		c.printf(`"/>`)
		if f.Rows.Extent > 1 {
			c.text(left+plotWidth+8, top+12+16*float64(row), "start", colour, fmt.Sprint("row ", row*f.Rows.Step))
		}
	}
	return f.finish(&c, plotWidth, plotHeight)
}

// outline picks the indices to draw: the least and greatest value under each pixel, so that no peak is lost.
func outline(values []float64, pixels int) (indices []int) {
	each := (len(values)-1)/pixels + 1
	for start := 0; start < len(values); start += each {
		low, high := start, start
		for i := start; i < min(start+each, len(values)); i++ {
			if finite(values[i]) && (values[i] < values[low] || !finite(values[low])) {
				low = i
			}
			if finite(values[i]) && (values[i] > values[high] || !finite(values[high])) {
				high = i
			}
		}
		if indices = append(indices, min(low, high)); low != high {
			indices = append(indices, max(low, high))
		}
	}
	return indices
}

// Heatmap draws each value as a colour, beside a key.
func (f *Figure) Heatmap() string {
	var c canvas
	scale := f.scale()
	picture := image.NewPaletted(image.Rect(0, 0, f.Columns.Samples(), f.Rows.Samples()), heat())
	for i, value := range f.Values {
		picture.Pix[i] = shades
		if !math.IsNaN(value) {
			picture.Pix[i] = uint8(math.Round(scale.fraction(value) * (shades - 1)))
		}
	}
	width, height := f.place(&c, picture)
	key := image.NewPaletted(image.Rect(0, 0, 1, shades), picture.Palette)
	for i := range key.Pix {
		key.Pix[i] = uint8(shades - 1 - i)
	}
	c.image(key, left+width+12, 12, height)
	for _, tick := range scale.ticks() {
		c.text(left+width+30, top+height*(1-scale.fraction(tick.value))+4, "start", faintInk, tick.label)
	}
	return f.finish(&c, width, height)
}

// Image draws the channels as grey, as red, green and blue, or as those and opacity.
func (f *Figure) Image() string {
	var c canvas
	scale := f.scale()
	picture := image.NewNRGBA(image.Rect(0, 0, f.Columns.Samples(), f.Rows.Samples()))
	for i := range picture.Pix {
		pixel, channel := i/4, i%4
		picture.Pix[i] = math.MaxUint8
		if channel < 3 || f.Channels == 4 {
			picture.Pix[i] = uint8(math.Round(math.MaxUint8 * scale.fraction(f.Values[pixel*f.Channels+channel%f.Channels])))
		}
	}
	width, height := f.place(&c, picture)
	return f.finish(&c, width, height)
}

// place keeps the array's proportions, unless that would leave a sliver.
func (f *Figure) place(c *canvas, picture image.Image) (width, height float64) {
	rows, columns := float64(f.Rows.Extent), float64(f.Columns.Extent)
	zoom := min(mapWidth/columns, mapHeight/rows, 40)
	width, height = math.Round(max(columns*zoom, 120)), math.Round(max(rows*zoom, 120))
	c.image(picture, left, width, height)
	c.columnTicks(f.Columns.Extent, width, top+height, func(i int) float64 { return left + width*(float64(i)+0.5)/columns })
	for _, i := range indexTicks(f.Rows.Extent, height/40) {
		c.text(left-6, top+height*(float64(i)+0.5)/rows+4, "end", faintInk, strconv.Itoa(i))
	}
	return width, height
}

func (f *Figure) finish(c *canvas, width, height float64) string {
	c.printf(`<rect x="%g" y="%g" width="%g" height="%g" fill="none" stroke="%s"/>`, left, top, width, height, faintInk)
	title := shorten(f.Title, 100)
	c.text(left, top-10, "start", ink, title)
	c.text(left, top+height+38, "start", faintInk, f.Caption)
	return c.document(left+max(width+120, textWidth(title)+8, textWidth(f.Caption)+8), top+height+48)
}

func (c *canvas) columnTicks(extent int, width, y float64, x func(index int) float64) {
	for _, i := range indexTicks(extent, width/(textWidth(strconv.Itoa(extent))+40)) {
		c.printf(`<path d="M%.1f %gv4" stroke="%s"/>`, x(i), y, faintInk)
		c.text(x(i), y+17, "middle", faintInk, strconv.Itoa(i))
	}
}

func (c *canvas) image(picture image.Image, x, width, height float64) {
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, picture) // fails only for an empty picture, or a writer that does
	style := "auto"
	if float64(picture.Bounds().Dx()) <= width && float64(picture.Bounds().Dy()) <= height {
		style = "pixelated"
	}
	c.printf(`<image x="%g" y="%g" width="%g" height="%g" preserveAspectRatio="none" style="image-rendering:%s" href="data:image/png;base64,%s"/>`,
		x, top, width, height, style, base64.StdEncoding.EncodeToString(encoded.Bytes()))
}

const shades = 255

// heat grows steadily lighter, so it also reads in grey. After its shades comes the colour of NaN.
func heat() color.Palette {
	stops := [...][3]float64{{16, 10, 48}, {60, 50, 140}, {30, 130, 160}, {80, 195, 120}, {252, 236, 90}}
	palette := make(color.Palette, 0, shades+1)
	for i := range shades {
		at := float64(i) / (shades - 1) * float64(len(stops)-1)
		stop := min(int(at), len(stops)-2)
		mix := func(channel int) uint8 {
			return uint8(math.Round(stops[stop][channel] + (at-float64(stop))*(stops[stop+1][channel]-stops[stop][channel])))
		}
		palette = append(palette, color.RGBA{mix(0), mix(1), mix(2), 255})
	}
	return append(palette, color.RGBA{230, 60, 160, 255})
}
