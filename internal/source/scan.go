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
				continue
			}
		} else if !startsDirective(before) || rest != "" && isWordRune(rune(rest[0])) {
			continue
		}
		rest = skipBlank(rest)
		if name, ok := delimited(rest); ok {
			start := len(text) - len(rest)
			at = start + len(name) + 2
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
	end := strings.IndexAny(s[1:], "\">\n") + 1
	if end < 2 || s[end] == '\n' {
		return "", false
	}
	return s[1:end], true
}

// fileWords lists the words in text's directives and macros that could be a header's name.
func fileWords(text string) []string {
	var words []string
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		directive, ok := strings.CutPrefix(strings.TrimSpace(line), "#")
		if !ok {
			continue
		}
		if rest, isInclude := strings.CutPrefix(skipBlank(directive), "include"); isInclude {
			if _, isLiteral := delimited(skipBlank(rest)); isLiteral {
				continue
			}
		}
		for word := range strings.FieldsFuncSeq(directive, func(r rune) bool { return strings.ContainsRune(" \t\"<>(),=#", r) }) {
			if strings.ContainsAny(word, "./") {
				words = append(words, word)
			}
		}
	}
	return words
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
