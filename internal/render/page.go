package render

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Page is a piece of HTML.
type Page struct{ body strings.Builder }

const red = "#d1242f"

func (p *Page) printf(format string, args ...any) { fmt.Fprintf(&p.body, format, args...) }

// HTML returns the page.
func (p *Page) HTML() string { return "<div>" + p.body.String() + "</div>" }

// Title adds a heading.
func (p *Page) Title(text string) {
	p.printf(`<div style="font-family:monospace;font-weight:bold;margin:4px 0">%s</div>`, escape(text))
}

// Note adds a remark.
func (p *Page) Note(text string) {
	p.printf(`<div style="opacity:0.7;margin:4px 0;white-space:pre-wrap">%s</div>`, escape(text))
}

// Failure adds an error, if there is one.
func (p *Page) Failure(err error) {
	if err != nil {
		p.printf(`<div style="color:%s;margin:4px 0;white-space:pre-wrap">%s</div>`, red, escape(err.Error()))
	}
}

// Log adds text that is folded away behind a summary, unless open.
func (p *Page) Log(summary, text string, open bool) {
	state := ""
	if open {
		state = ` open=""`
	}
	p.printf(`<details%s><summary>%s</summary><pre style="margin:4px 0;font-family:monospace">%s</pre></details>`, state, escape(summary), escape(shorten(text, 64<<10)))
}

// Facts adds a table of names and values, without those whose value is empty.
func (p *Page) Facts(facts [][2]string) {
	p.printf(`<table style="margin:8px 0">`)
	for _, f := range facts {
		if name, value := f[0], f[1]; value != "" {
			p.printf(`<tr><th style="text-align:left">%s</th><td style="text-align:left">%s</td></tr>`, escape(name), escape(value))
		}
	}
	p.printf("</table>")
}

// Table adds rows, of which the first holds the columns' headings. With labelled, so does each row's first cell.
func (p *Page) Table(rows [][]string, labelled bool) {
	p.printf(`<table style="margin:8px 0">`)
	for i, row := range rows {
		p.printf("<tr>")
		for j, cell := range row {
			tag := "td"
			if i == 0 || j == 0 && labelled {
				tag = "th"
			}
			p.printf("<%s>%s</%[1]s>", tag, escape(cell))
		}
		p.printf("</tr>")
	}
	p.printf("</table>")
}

// Diagnostic adds a compiler's message over its line of source, if any. The word at the column is marked, or the
// whole line if the column, which counts bytes from 1, is not in it.
func (p *Page) Diagnostic(message string, fatal bool, line, column int, source string) {
	colour := "#bf8700"
	if fatal {
		colour = red
	}
	p.printf(`<div style="border-left:3px solid %s;padding-left:8px;margin:8px 0"><div style="color:%[1]s">%s</div>`, colour, escape(message))
	if strings.TrimSpace(source) != "" {
		start, end := markedRange(source, column-1)
		p.printf(`<pre style="margin:4px 0;font-family:monospace"><span style="opacity:0.6">%d | </span>%s<mark>%s</mark>%s</pre>`,
			line, escape(source[:start]), escape(source[start:end]), escape(source[end:]))
	}
	p.printf("</div>")
}

func markedRange(source string, at int) (start, end int) {
	if at < 0 || at >= len(source) || !utf8.RuneStart(source[at]) {
		return len(source) - len(strings.TrimLeft(source, " \t")), len(source)
	}
	inWord := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	_, size := utf8.DecodeRuneInString(source[at:])
	return at, max(at+size, len(source)-len(strings.TrimLeftFunc(source[at:], inWord)))
}
