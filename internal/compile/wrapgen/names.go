package wrapgen

import (
	"go/token"
	"strconv"
	"strings"
	"unicode"
)

// A scope is a set of Go names that must differ.
type scope map[string]bool

func newScope(reserved ...string) scope {
	s := make(scope)
	for _, name := range reserved {
		s[name] = true
	}
	return s
}

// claim takes name, numbered if need be.
func (s scope) claim(name string) string {
	free := name
	for n := 2; s[free]; n++ {
		free = name + strconv.Itoa(n)
	}
	s[free] = true
	return free
}

// exported turns any C++ spelling into an exported identifier: "ns::add_to<int*>" gives NsAddToIntPtr.
func exported(spelling string) string {
	spelling = strings.NewReplacer("*", " ptr ", "-", " minus ").Replace(spelling)
	var name strings.Builder
	for word := range strings.FieldsFuncSeq(spelling, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		letters := []rune(word)
		letters[0] = unicode.ToUpper(letters[0])
		name.WriteString(string(letters))
	}
	if !token.IsExported(name.String()) {
		return "X" + name.String()
	}
	return name.String()
}

// local keeps a parameter's own name wherever Go allows it.
func local(name string, index int) string {
	switch {
	case token.IsKeyword(name):
		return name + "Arg"
	case name == "_" || !token.IsIdentifier(name):
		return "arg" + strconv.Itoa(index)
	}
	return name
}

// comment makes text safe within one line of a comment.
func comment(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}
