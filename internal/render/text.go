// Package render draws tables as HTML, and figures and graphs as SVG, for notebooks. It escapes all text that it
// is given, and uses no script or style sheet, which notebooks strip.
package render

import (
	"fmt"
	"html"
	"strings"
	"unicode"
)

// escape makes text safe in HTML and XML. XML has no way to write most control characters.
func escape(text string) string {
	return html.EscapeString(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || r == 0xFFFE || r == 0xFFFF {
			return unicode.ReplacementChar
		}
		return r
	}, text))
}

func shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// Bytes gives a size in the largest binary unit that fits.
func Bytes(n int) string {
	if n < 1024 {
		return Count(n, "byte")
	}
	size, unit := float64(n)/1024, 0
	for ; size >= 1024; size /= 1024 {
		unit++
	}
	return fmt.Sprintf("%s %ciB", strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0"), "KMGTPE"[unit])
}

// Count gives a number with its noun, as in "1 node" and "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// A canvas collects the elements of an SVG drawing.
type canvas struct{ strings.Builder }

const (
	ink      = "#24292f"
	faintInk = "#6e7781"
	// fontSize and glyphWidth suit any monospaced font, so text can be measured without one.
	fontSize, glyphWidth = 12, 7.3
)

func (c *canvas) printf(format string, args ...any) { fmt.Fprintf(c, format, args...) }

func (c *canvas) text(x, y float64, anchor, colour, text string) {
	c.printf(`<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>`, x, y, anchor, colour, escape(text))
}

// document has its own background, so that it can be read in a dark theme.
func (c *canvas) document(width, height float64) string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0f %.0f" `+
		`font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="%d">`+
		`<rect width="100%%" height="100%%" fill="#fff"/>%s</svg>`, width, height, width, height, fontSize, c.String())
}

func textWidth(text string) float64 { return glyphWidth * float64(len([]rune(text))) }

// Notice is a drawing of one line of text, for when there is nothing else to draw.
func Notice(text string) string {
	var c canvas
	c.text(8, 19, "start", ink, text)
	return c.document(textWidth(text)+16, 30)
}
