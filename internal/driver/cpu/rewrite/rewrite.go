// Package rewrite turns preprocessed CUDA C++ into C++ for a host compiler. It works on tokens and matched
// brackets, and never needs to know what a name means. Every token stays on its line.
//
// The result leans on the prelude of package hostcc, and leaves marks for package image:
//   - a variable whose name holds EntryPrefix describes each kernel
//   - a label whose name starts with BoundsPrefix gives a kernel's __launch_bounds__
//   - __gocuda::unsupported<N>() stands for the construct at Result.Unsupported[N]
package rewrite

import (
	"fmt"
	"slices"
	"strings"
)

// The starts of generated names. A number and an underscore follow each.
const (
	EntryPrefix  = "__gocuda_entry_"
	NamePrefix   = "__gocuda_name_"
	BoundsPrefix = "__gocuda_bounds_"
)

const (
	// maxNesting is of brackets of any kind.
	maxNesting = 1024
	// A step is one look at a token. They are limited because some rules search a whole statement or source each time.
	freeSteps, stepsPerToken = 1 << 20, 1 << 10
)

// Options say how to read a source.
type Options struct {
	// IsLibrary picks out the CPU device's own headers, which are written for the host compiler.
	IsLibrary func(file string) bool
	// DefaultDevice makes a function with no qualifier a device function, instead of an error.
	DefaultDevice bool
	// MissingReturns are the last lines of functions that can end without returning a value. A GPU then returns garbage, but
	// a host compiler assumes that this never happens.
	MissingReturns []Position
	// Bypassed are the lines of variables whose initialization a goto or a switch jumps over.
	Bypassed []Position
}

// A Result is the translated source.
type Result struct {
	Text string
	// Variables holds the unqualified name of each device variable, and says whether it is __managed__.
	// It may hold other words of their declarations too.
	Variables   map[string]bool
	Unsupported []Construct
}

// A Position is a line of the source as the user wrote it.
type Position struct {
	File string
	Line int
}

// A Construct is something that only a GPU can run.
type Construct struct {
	Position
	Name string
}

// An Error is a mistake in the source, or with Limit, source that may be right but that this package cannot translate.
type Error struct {
	Position
	Message string
	Limit   bool
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: error: %s", e.File, e.Line, e.Message) }

type translator struct {
	*lexer
	Options
	result Result
	// replaced and appended are the edits, by token.
	replaced, appended map[int]string
	// kernelTemplates and deviceFunctions hold the unqualified names declared so far.
	kernelTemplates, deviceFunctions map[string]bool
	entries                          int
	// steps counts those that are left. At 0 no token matches anything, so that every search ends.
	steps int
	// spentAt is the token at which steps ran out.
	spentAt int
}

// Translate rewrites a preprocessor's output. Its error is an *Error.
func Translate(preprocessed string, opts Options) (*Result, error) {
	l, err := lex(preprocessed)
	if err != nil {
		return nil, err
	}
	t := &translator{
		lexer: l, Options: opts, result: Result{Variables: map[string]bool{}},
		replaced: map[int]string{}, appended: map[int]string{},
		kernelTemplates: map[string]bool{}, deviceFunctions: map[string]bool{}, steps: freeSteps + stepsPerToken*len(l.tokens),
	}
	if err = t.namespace(0, len(l.tokens)); err == nil {
		err = t.everywhere()
	}
	if t.splitBypassed(); t.steps < 0 {
		return nil, &Error{Position: t.tokens[t.spentAt].Position, Limit: true,
			Message: fmt.Sprintf("this statement is so long that translating takes more than %d steps a token", stepsPerToken)}
	}
	if err != nil {
		return nil, err
	}
	t.result.Text = t.emit()
	return &t.result, nil
}

// ExpressionsFile is where messages place the name expressions, one on each line.
const ExpressionsFile = "Instantiate"

// NameExpressions returns source that instantiates and describes each expression, to follow the user's.
func NameExpressions(expressions []string) string {
	var b strings.Builder
	for i, expression := range expressions {
		expression = strings.TrimSpace(expression)
		if !strings.HasPrefix(expression, "&") && !strings.HasPrefix(expression, "(") && !strings.HasPrefix(expression, "static_cast") {
			expression = "&" + expression
		}
		fmt.Fprintf(&b, "\n#line %d %q\n%s\n", i+1, ExpressionsFile, entry(NamePrefix, i, expression))
	}
	return b.String()
}

func entry(prefix string, number int, address string) string {
	return fmt.Sprintf("static constexpr auto %s%d_ __attribute__((used)) = ::__gocuda::describe(%s);", prefix, number, address)
}

// everywhere handles what means the same in any scope.
func (t *translator) everywhere() error {
	for i, tok := range t.tokens {
		if _, done := t.replaced[i]; done || t.steps < 0 {
			continue
		}
		switch tok.text {
		case "__shared__":
			t.shared(i)
		case "__device__", "__host__", "__constant__", "__managed__":
			t.replaced[i] = ""
		case "__forceinline__":
			t.forceInline(i)
		case "asm", "__asm", "__asm__":
			t.assembly(i)
		case "<<<":
			t.launch(i)
		case "__global__":
			if start, end := t.statementAround(i); t.find(start, end, "friend") < 0 || t.find(start, end, "{") >= 0 {
				return t.errorAt(i, "a __global__ function must be defined in a namespace, not in a class or a function")
			}
			t.replaced[i] = ""
		case "__launch_bounds__":
			if t.is(i+1, "(") {
				t.erase(i, t.next(i+1))
			}
		}
	}
	return nil
}

func (t *translator) emit() string {
	text := []byte(t.text)
	for _, pragma := range t.pragmas {
		for i := pragma[0]; i < pragma[1]; i++ {
			text[i] = ' '
		}
	}
	var b strings.Builder
	copied := 0
	for i, tok := range t.tokens {
		end := tok.offset + len(tok.text)
		if replacement, ok := t.replaced[i]; ok {
			b.Write(text[copied:tok.offset])
			// The padding keeps later columns where it can.
			fmt.Fprintf(&b, "%-*s%s", len(tok.text), replacement, strings.Repeat("\n", strings.Count(tok.text, "\n")))
			copied = end
		}
		if addition, ok := t.appended[i]; ok {
			b.Write(text[copied:end])
			b.WriteString(" " + addition + " ")
			copied = end
		}
	}
	b.Write(text[copied:])
	return b.String()
}

// is reports whether token i exists and is one of texts.
func (t *translator) is(i int, texts ...string) bool {
	return t.step(i) && slices.Contains(texts, t.tokens[i].text)
}

func (t *translator) isKind(i int, kind tokenKind) bool {
	return t.step(i) && t.tokens[i].kind == kind
}

// step reports whether token i exists and may be looked at.
func (t *translator) step(i int) bool {
	if i < 0 || i >= len(t.tokens) || t.steps < 0 {
		return false
	}
	t.steps, t.spentAt = t.steps-1, i
	return true
}

// next steps over token i, or over the whole group that it opens.
func (t *translator) next(i int) int {
	if t.is(i, "(", "[", "{") {
		return t.tokens[i].partner + 1
	}
	return i + 1
}

// find returns the first of texts in [from, to) that is outside all brackets, or -1.
func (t *translator) find(from, to int, texts ...string) int {
	for i := from; i < to; i = t.next(i) {
		if t.is(i, texts...) {
			return i
		}
	}
	return -1
}

// nextOverAngles is next, but also steps over template arguments that close before limit.
func (t *translator) nextOverAngles(i, limit int) int {
	if !t.is(i, "<") || !t.isKind(i-1, word) {
		return t.next(i)
	}
	depth := 0
	for j := i; j < limit; j = t.next(j) {
		if t.is(j, "<") && t.isKind(j-1, word) {
			depth++
		} else if t.is(j, ">") {
			if depth--; depth == 0 {
				return j + 1
			}
		}
	}
	return i + 1
}

func (t *translator) erase(from, to int) {
	for i := from; i < to && t.step(i); i++ {
		t.replaced[i] = ""
	}
}

// spell copies the tokens in [from, to) onto one line.
func (t *translator) spell(from, to int) string {
	var b strings.Builder
	for i := from; i < to && t.step(i); i++ {
		if i > from && t.tokens[i].offset > t.tokens[i-1].offset+len(t.tokens[i-1].text) {
			b.WriteByte(' ')
		}
		b.WriteString(strings.ReplaceAll(t.tokens[i].text, "\n", " "))
	}
	return b.String()
}

func (t *translator) inLibrary(i int) bool {
	return t.IsLibrary != nil && t.IsLibrary(t.tokens[i].File)
}

func (t *translator) errorAt(i int, message string) error {
	return &Error{Position: t.tokens[i].Position, Message: message}
}
