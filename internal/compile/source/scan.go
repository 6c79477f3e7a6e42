package source

import "strings"

// An Include is a place where source names a header.
type Include struct {
	Name   string
	Quoted bool
	// start and end bound the name and its delimiters.
	start, end int
}

// Scan lists the headers named by #include and __has_include, whatever conditions surround them.
// computed says that a macro names one more.
func Scan(text string) (includes []Include, computed bool) {
	const word = "include"
	for at := 0; ; {
		i := strings.Index(text[at:], word)
		if i < 0 {
			return includes, computed
		}
		before := text[:at+i]
		at += i + len(word)
		rest := text[at:]
		if strings.HasSuffix(before, "__has_") {
			var isCall bool
			if rest, isCall = strings.CutPrefix(skipBlank(rest), "("); !isCall {
				at = len(text) - len(rest)
				continue
			}
		} else if !startsDirective(before) || rest != "" && isWordRune(rune(rest[0])) {
			continue
		}
		rest = skipBlank(rest)
		at = len(text) - len(rest)
		if name, ok := delimited(rest); ok {
			start := at
			at += len(name) + 2
			includes = append(includes, Include{Name: name, Quoted: rest[0] == '"', start: start, end: at})
		} else {
			computed = true
		}
	}
}

// startsDirective says whether before ends with the # that opens a directive.
func startsDirective(before string) bool {
	before, ok := strings.CutSuffix(strings.TrimRight(before, " \t"), "#")
	before = strings.TrimRight(before, " \t\f\v")
	return ok && (before == "" || strings.HasSuffix(before, "\n") || strings.HasSuffix(before, "*/"))
}

func skipBlank(s string) string {
	for {
		s = strings.TrimLeft(s, " \t")
		switch {
		case strings.HasPrefix(s, "\\\n"):
			s = s[2:]
		case strings.HasPrefix(s, "/*"):
			_, s, _ = strings.Cut(s[2:], "*/")
		default:
			return s
		}
	}
}

func delimited(s string) (string, bool) {
	if s == "" || s[0] != '"' && s[0] != '<' {
		return "", false
	}
	end := strings.IndexAny(s[1:], "\"<>\n") + 1
	if pair := string([]byte{s[0], s[end]}); end < 2 || pair != `""` && pair != "<>" {
		return "", false
	}
	return s[1:end], true
}

// WithoutQuotedIncludes puts every header's name between angle brackets.
func WithoutQuotedIncludes(text string) string {
	out := []byte(text)
	includes, _ := Scan(text)
	for _, include := range includes {
		out[include.start], out[include.end-1] = '<', '>'
	}
	return string(out)
}
