// Command chart draws the README's chart from the table of launches in docs/performance.md, so that the two cannot
// disagree. Run it from the root of the tree:
//
//	go run ./internal/bench/chart > docs/launch.svg
package main

import (
	"fmt"
	"html"
	"log"
	"os"
	"strconv"
	"strings"
)

// A bar is one row of the table.
type bar struct {
	row, label   string
	ours         bool
	microseconds float64
}

func main() {
	page, err := os.ReadFile("docs/performance.md")
	if err != nil {
		log.Fatal(err)
	}
	svg, err := chart(string(page))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(svg)
}

func chart(page string) (svg string, err error) {
	bars := []bar{
		{row: "C", label: "C"},
		{row: "**`Launch`, 3 Buffers and a constant**", label: "this library, checked", ours: true},
		{row: "cuda.core", label: "cuda.core"},
		{row: "CuPy", label: "CuPy"},
		{row: "PyTorch, `torch.add`", label: "PyTorch, torch.add"},
	}
	for i := range bars {
		if bars[i].microseconds, err = firstFigure(page, bars[i].row); err != nil {
			return "", err
		}
	}
	return draw(bars), nil
}

// firstFigure reads the second cell of the first row with this name.
func firstFigure(page, row string) (float64, error) {
	_, rest, found := strings.Cut(page, "\n| "+row+" |")
	if !found {
		return 0, fmt.Errorf("the page has no row %q", row)
	}
	cell, _, _ := strings.Cut(rest, "|")
	figure, err := strconv.ParseFloat(strings.Trim(cell, " *"), 64)
	if err != nil {
		return 0, fmt.Errorf("row %q: %w", row, err)
	}
	return figure, nil
}

func draw(bars []bar) string {
	const width, top, pitch, thickness, axis, longest = 640, 44, 28, 18, 230, 350
	most := 0.0
	for _, b := range bars {
		most = max(most, b.microseconds)
	}
	var svg strings.Builder
	height := top + pitch*len(bars) + 6
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" role="img">
<title>Host time to launch a kernel</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="26" font-weight="bold">Host time to launch a kernel, in microseconds (less is better)</text>
`, width, height)
	for i, b := range bars {
		y, length, colour := top+pitch*i, longest*b.microseconds/most, "#b6bcc4"
		if b.ours {
			colour = "#007d9c"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>
<rect x="%d" y="%d" width="%.0f" height="%d" fill="%s"/>
<text x="%.0f" y="%[2]d">%.2[10]f</text>
`, axis-8, y+14, html.EscapeString(b.label), axis, y, length, thickness, colour, axis+length+6, b.microseconds)
	}
	return svg.String() + "</svg>\n"
}
