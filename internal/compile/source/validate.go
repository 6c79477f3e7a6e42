package source

import (
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
)

// validate refuses what would become something else inside an option, a directive or a C string.
func validate(src *object.Source) error {
	if !isFileName(src.Name) || strings.HasPrefix(strings.TrimSpace(src.Name), "-") {
		return errclass.Invalid("the source's name %q must be UTF-8 without quotes, angle brackets, control characters or a leading dash", src.Name)
	}
	for name := range src.Headers {
		if base := path.Base(cleanName(name)); !isFileName(name) || base == "." || base == ".." || base == "/" {
			return errclass.Invalid("the header name %q must be the text between an #include's quotes", name)
		}
	}
	for name, value := range src.Defines {
		if !isMacroName(name) {
			return errclass.Invalid("cannot define %q: a macro's name is a C identifier, as in N or SQUARE(x)", name)
		}
		if !isOneLine(value) || strings.HasSuffix(strings.TrimSpace(value), `\`) {
			return errclass.Invalid("cannot define %s as %q: the value must be one line; put longer macros in a header", name, value)
		}
	}
	for _, expression := range src.Instantiate {
		if strings.TrimSpace(expression) == "" || !isOneLine(expression) || strings.Contains(expression, ";") {
			return errclass.Invalid("cannot instantiate %q: name one kernel or variable, as in saxpy<float>", expression)
		}
	}
	for _, flag := range src.Flags {
		if strings.TrimSpace(flag) == "" || !isOneLine(flag) {
			return errclass.Invalid("the compiler option %q must be one line, and not empty", flag)
		}
	}
	return nil
}

// checkNesting keeps NVRTC, which runs in this process, from overflowing its stack. The limit is high enough that
// brackets in comments and strings may count too.
func checkNesting(name, text string) error {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '(', '[', '{':
			if depth++; depth > maxNesting {
				return errclass.Invalid("%s nests brackets more than %d deep, on line %d", name, maxNesting, 1+strings.Count(text[:i], "\n"))
			}
		case ')', ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return nil
}

func isFileName(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.ContainsAny(name, `"<>`) && !strings.ContainsFunc(name, unicode.IsControl)
}

func isOneLine(s string) bool { return !strings.ContainsAny(s, "\x00\r\n") }

func isMacroName(name string) bool {
	name, params, isFunction := strings.Cut(name, "(")
	if !isFunction {
		return isIdentifier(name)
	}
	params, closed := strings.CutSuffix(params, ")")
	return closed && isIdentifier(name) &&
		!strings.ContainsFunc(params, func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune(",. ", r) })
}

func isIdentifier(s string) bool {
	return s != "" && (s[0] < '0' || s[0] > '9') && !strings.ContainsFunc(s, func(r rune) bool { return !isWordRune(r) })
}

func isWordRune(r rune) bool {
	return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
