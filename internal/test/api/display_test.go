package api_test

import (
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// seen checks that markup is well formed, and returns its text, with a space between elements.
func seen(t *testing.T, markup string) string {
	t.Helper()
	var words []string
	for decoder := xml.NewDecoder(strings.NewReader(markup)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return strings.Join(words, " ")
		}
		require.NoError(t, err, markup)
		if text, ok := token.(xml.CharData); ok {
			words = append(words, strings.Fields(string(text))...)
		}
	}
}

func pixels(t *testing.T, f *cuda.Figure) image.Image {
	t.Helper()
	data := regexp.MustCompile(`base64,([^"]*)`).FindStringSubmatch(f.SVG())
	require.NotNil(t, data)
	return must(png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(data[1]))))
}

func counting(n int) []int32 {
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(i)
	}
	return values
}

func TestBufferTables(t *testing.T) {
	s := openDevice(t, cuda.DeviceOptions{DetectRaces: true}).Stream()
	upload := func(src any, shape ...int) *cuda.Buffer { return must(s.Upload(src, shape...)) }
	scalar := must(s.Alloc(cuda.Bool))
	require.NoError(t, s.Fill(scalar, true))
	for want, b := range map[string]*cuda.Buffer{
		"0 true":             scalar,
		"no elements":        must(s.Alloc(cuda.Int8, 3, 0)),
		"0 1 2 0.1 NaN -Inf": upload([]float64{0.1, math.NaN(), math.Inf(-1)}),
		"0 1.5":              upload([]cuda.Half{cuda.NewHalf(1.5)}),
		"0 1-2i":             upload([]complex64{1 - 2i}),
		"0 {X:1 y:[2 3]}": upload([]struct {
			X int32
			y [2]int32
		}{{1, [2]int32{2, 3}}}),
		"0 1 0 0 3 1 1 4 2 2 5":      must(upload(counting(6), 2, 3).Transpose()),
		"99 98 97 96 95 … 4 3 2 1 0": must(upload(counting(100)).SliceAxis(0, 0, 100, -1)),
		"3 300 301 302 303 304 … 395 396 397 398 399 … … … … … … … … … … … … 46 4600 4601": upload(counting(5000), 50, 100),
		"[0, 0, :, :] 0 1 0 0 1 … 4 more matrices … [1, 2, :, :] 0 1 0 10 11":              upload(counting(12), 2, 3, 1, 2),
	} {
		assert.Contains(t, seen(t, b.HTML()), want)
	}
}

func TestDisplayWaitsForEveryStream(t *testing.T) {
	f := setUpWith(t, cuda.DeviceOptions{DetectRaces: true})
	b, other := f.upload([]int32{1, 1}), f.stream()
	f.ok(other.Fill(must(b.Slice(0, 1)), 7), f.s.Fill(must(b.Slice(1, 2)), 8), other.Close())
	assert.Contains(t, seen(t, b.HTML()), "0 1 7 8")
	f.ok(f.s.Fill(b, 9), f.s.Sync()) // which does not race with the display
}

func TestDisplayCopiesOnlyWhatItShows(t *testing.T) {
	const n = 1 << 20 // n by n is 4 TiB
	s := testDevice(t).Stream()
	huge := must(must(s.Upload(counting(n))).Broadcast(n, n))
	assert.Contains(t, seen(t, huge.HTML()), "1048575 0 1 2 3 4 … 1048571 1048572 1048573 1048574 1048575")
	heatmap := must(huge.Heatmap(nil))
	assert.Equal(t, "heat map of int32[1048576 1048576], 1 row in 1024, 1 column in 1024", heatmap.String())
	assert.Equal(t, image.Pt(1024, 1024), pixels(t, heatmap).Bounds().Size())
	assert.Less(t, len(must(huge.Plot(nil)).SVG()), 200<<10)
}

func TestFigures(t *testing.T) {
	s := testDevice(t).Stream()
	rgba := func(picture image.Image, x, y int) color.Color { return color.NRGBAModel.Convert(picture.At(x, y)) }
	grey := func(picture image.Image, x, y int) uint8 {
		return color.GrayModel.Convert(picture.At(x, y)).(color.Gray).Y
	}

	colours := pixels(t, must(must(s.Upload([]uint8{255, 0, 0, 1, 2, 3}, 2, 1, 3)).Image(nil)))
	assert.Equal(t, color.NRGBA{255, 0, 0, 255}, rgba(colours, 0, 0))
	assert.Equal(t, color.NRGBA{1, 2, 3, 255}, rgba(colours, 0, 1))
	matrix := must(s.Upload([]float32{0, 0.2, 1, float32(math.NaN())}, 2, 2))
	assert.Equal(t, color.NRGBA{51, 51, 51, 255}, rgba(pixels(t, must(matrix.Image(nil))), 1, 0))
	heat := pixels(t, must(matrix.Heatmap(nil)))
	assert.IsIncreasing(t, []uint8{grey(heat, 0, 0), grey(heat, 1, 0), grey(heat, 0, 1)})
	assert.Equal(t, color.NRGBA{230, 60, 160, 255}, rgba(heat, 1, 1))

	// One peak among many values is still drawn, from the bottom of the frame to its top.
	values := make([]complex64, 50000)
	values[31337] = 3 + 4i
	plot := must(must(s.Upload(values)).Plot(nil))
	heights := map[string]bool{}
	for _, point := range regexp.MustCompile(`L[\d.]+ ([\d.]+)`).FindAllStringSubmatch(plot.SVG(), -1) {
		heights[point[1]] = true
	}
	assert.Equal(t, map[string]bool{"38.0": true, "282.0": true}, heights)
	assert.Contains(t, seen(t, plot.SVG()), "0 1 2 3 4 5 0 10000")

	for _, awkward := range [][]float64{
		{1}, {2, 2}, {math.NaN()}, {math.Inf(1), 1, math.Inf(-1)}, {-math.MaxFloat64, math.MaxFloat64}, {0, 5e-324}, {1, 1 + 1e-15},
	} {
		b := must(s.Upload(awkward, 1, len(awkward)))
		for _, f := range []*cuda.Figure{must(b.Plot(nil)), must(b.Heatmap(nil)), must(b.Image(nil))} {
			seen(t, f.SVG())
			assert.NotRegexp(t, `NaN|Inf`, regexp.MustCompile(`base64,[^"]*`).ReplaceAllString(f.SVG(), ""), awkward)
		}
	}
}

func TestFiguresRefuse(t *testing.T) {
	s := testDevice(t).Stream()
	refused := func(_ *cuda.Figure, err error) string {
		require.ErrorIs(t, err, cuda.ErrInvalid)
		return err.Error()
	}
	vector := must(s.Upload([]float32{1, 2}))
	assert.Contains(t, refused(vector.Heatmap(nil)), "the shape is [2]; want 2 axes")
	assert.Contains(t, refused(must(vector.Reshape(1, 1, 2)).Image(nil)), "1, 3 or 4 channels")
	assert.Contains(t, refused(must(vector.Slice(0, 0)).Plot(nil)), "nothing to draw")
	assert.Contains(t, refused(must(s.Upload([]struct{ X, Y int8 }{{}})).Plot(nil)), "want numbers")
	for _, end := range []float64{0, 1, math.NaN(), math.Inf(1)} {
		assert.Contains(t, refused(vector.Plot(&cuda.FigureOptions{Min: 1, Max: end})), "Min below Max")
	}
}

func TestDisplayKeepsTextAsText(t *testing.T) {
	const text = `<b a="1">&amp;`
	f := setUp(t)
	title := must(f.upload([]int8{1}).Plot(&cuda.FigureOptions{Title: text + "\x00\xff"}))
	assert.Contains(t, seen(t, title.SVG()), text)
	assert.Contains(t, seen(t, f.kernel("echo<float>").HTML()), "echo<float>(")
	g := must(f.dev.Capture(func(s *cuda.Stream) error { return f.run(s, "echo<float>", nil, 1) }))
	assert.Contains(t, seen(t, g.SVG()), "echo<float> grid")

	_, err := f.dev.Compile("\n__global__ void k(int *p) {   /* é */\t*p = missing; } // "+text, &cuda.CompileOptions{Name: "a&b.cu"})
	var refusal *cuda.CompileError
	require.ErrorAs(t, err, &refusal)
	refusal.Hint = text
	assert.Contains(t, refusal.HTML(), "<mark>missing</mark>")
	assert.Regexp(t, `a&b\.cu:2: error: .* 2 \| __global__ .* // `+text+" "+text, seen(t, refusal.HTML()))
	assert.Contains(t, seen(t, (&cuda.CompileError{Log: text}).HTML()), text)
}

func TestDeviceAndKernelTables(t *testing.T) {
	f := setUp(t)
	b, p := must(f.s.Alloc(cuda.Float32, 384)), f.dev.Properties()
	table := seen(t, f.dev.HTML())
	assert.Contains(t, table, fmt.Sprintf("Compute capability %d.%d", p.Major, p.Minor))
	assert.Contains(t, table, "In use 1.5 KiB in 1 buffer")
	f.ok(b.Close())

	k := f.kernel("saxpy")
	table = seen(t, k.HTML())
	assert.Contains(t, table, k.String())
	assert.Regexp(t, `Threads per block 32 64 128 256 512 1024 Blocks .* Occupancy .*100%`, table)
	assert.Equal(t, !f.dev.IsCPU(), regexp.MustCompile(`Registers [1-9]`).MatchString(table))
}

func TestGraphDrawing(t *testing.T) {
	f := setUp(t)
	flag := f.upload([]int32{0})
	fill := func(s *cuda.Stream) error { return s.Fill(flag, 0) }
	nothing := func(s *cuda.Stream) error { return f.run(s, "nothing") }
	g := must(f.dev.Capture(func(s *cuda.Stream) error {
		return errors.Join(s.Parallel(fill, nothing), s.If(flag, nothing, fill))
	}))
	assert.Regexp(t, `^graph on .*: 2 kernel nodes, 2 fill nodes, 1 if node$`, g.String())
	assert.Regexp(t, `^fill int32\[1\] nothing .* if then nothing .* otherwise fill int32\[1\]$`, seen(t, g.SVG()))
	assert.NotContains(t, g.SVG(), "dasharray")
	f.ok(g.SetEnabled(g.Nodes()[0], false))
	assert.Contains(t, g.SVG(), "dasharray")

	def := must(f.dev.NewGraphDefinition())
	assert.Equal(t, "no nodes", seen(t, def.SVG()))
	for range 250 {
		must(def.Empty(nil))
	}
	assert.Equal(t, strings.Repeat("empty ", 200)+"and 50 more nodes", seen(t, def.SVG()))
}

func TestDisplayOfNilZeroAndClosed(t *testing.T) {
	f := setUp(t)
	event := must(f.s.Record(&cuda.EventOptions{Timing: true}))
	f.ok(event.Sync())
	assert.Regexp(t, `^event on .*: timing, complete$`, event.String())
	assert.Regexp(t, `^stream 0x\w+ on `, f.s.String())
	assert.NotEqual(t, f.s.String(), f.stream().String())
	assert.Regexp(t, `^program of \d+ kernels on .*: add, .*…$`, f.program.String())

	closed := []any{
		f.dev, f.s, event, f.program, f.kernel("nothing"), f.upload([]int8{1}), must(f.dev.NewGraphDefinition()),
		must(f.dev.Capture(func(s *cuda.Stream) error { return f.run(s, "nothing") })),
	}
	f.ok(f.dev.Close())
	for want, values := range map[string][]any{
		"closed": closed,
		"^no |nil or a zero value|^compilation failed$": {
			(*cuda.Device)(nil), (*cuda.Stream)(nil), (*cuda.Event)(nil), (*cuda.Program)(nil), (*cuda.Kernel)(nil), (*cuda.Buffer)(nil),
			(*cuda.Graph)(nil), (*cuda.GraphDefinition)(nil), (*cuda.Figure)(nil), (*cuda.CompileError)(nil),
			new(cuda.Device), new(cuda.Stream), new(cuda.Event), new(cuda.Program), new(cuda.Kernel), new(cuda.Buffer),
			new(cuda.Graph), new(cuda.GraphDefinition), new(cuda.Figure), new(cuda.CompileError),
		},
	} {
		for _, v := range values {
			var shown string
			if s, ok := v.(fmt.Stringer); ok {
				shown = s.String()
			}
			switch v := v.(type) {
			case interface{ HTML() string }:
				shown = seen(t, v.HTML())
			case interface{ SVG() string }:
				shown = seen(t, v.SVG())
			}
			assert.Regexp(t, want, shown, "%T", v)
		}
	}
}
