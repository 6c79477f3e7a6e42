// Package expr parses array expressions, gives them types by NumPy's rules, and translates them to CUDA C++.
// Nothing that a user wrote reaches that source: names are numbered, and numbers become parameters.
package expr

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda/internal/errclass"
)

// The limits of an expression. They bound the compiler's time and a kernel's parameters.
const (
	MaxBytes      = 4096
	MaxNesting    = 64
	MaxOperations = 256
	MaxArrays     = 16
	MaxScalars    = 64
)

// An Expr is a parsed expression. It never changes.
type Expr struct {
	// Names are its variables, in order of first use.
	Names []string
	// UsesIndex reports whether it calls index().
	UsesIndex bool

	// nodes come after their arguments, so the last is the whole.
	nodes []node
}

// A node is a call of function, or else the variable Names[variable], or else a literal.
type node struct {
	function *function
	args     []int
	variable int
	literal  Scalar
	// spelling is the operator or function as written.
	spelling string
}

const noVariable = -1

// Parse reads an expression. Its errors match cuda.ErrInvalid.
func Parse(text string) (*Expr, error) {
	if len(text) > MaxBytes {
		return nil, errclass.Invalid("the expression has %d bytes, and the most is %d; split it", len(text), MaxBytes)
	}
	p := parser{text: text}
	p.advance()
	p.binary(0)
	if p.token != "" {
		p.fail("expected an operator or the end, found %q", p.token)
	}
	if p.err != nil {
		return nil, p.err
	}
	return &p.expr, nil
}

// A parser keeps its first error, and from then on sees only the end of the text.
type parser struct {
	text  string
	token string // "" at the end
	start int    // of token
	err   error

	nesting, operations int
	expr                Expr
}

const comparisonLevel = 3

// levels rank the binary operators as Python does. ** binds tighter than a sign, and is parsed apart.
var levels = map[string]int{
	"||": 1, "&&": 2,
	"==": comparisonLevel, "!=": comparisonLevel, "<": comparisonLevel, "<=": comparisonLevel, ">": comparisonLevel, ">=": comparisonLevel,
	"|": 4, "^": 5, "&": 6, "<<": 7, ">>": 7, "+": 8, "-": 8, "*": 9, "/": 9, "//": 9, "%": 9,
}

// binary parses operators that rank above level. Like the methods below, it returns the index of a node.
func (p *parser) binary(level int) int {
	left := p.unary()
	for levels[p.token] > level {
		operator := p.token
		p.advance()
		left = p.call(operator, operators[operator], left, p.binary(levels[operator]))
		if levels[operator] == comparisonLevel && levels[p.token] == comparisonLevel {
			p.fail("comparisons do not chain; join them with &&")
		}
	}
	return left
}

func (p *parser) unary() int {
	if p.nesting > MaxNesting {
		return p.fail("it nests more than %d deep; split it", MaxNesting)
	}
	p.nesting++
	defer func() { p.nesting-- }()
	operator := p.token
	if prefixes[operator] == nil {
		return p.power()
	}
	p.advance()
	arg := p.unary()
	if literal := p.literalAt(arg); literal != nil && operator == "-" && literal.negate() {
		return arg
	}
	return p.call(operator, prefixes[operator], arg)
}

func (p *parser) power() int {
	base := p.primary()
	if !p.accept("**") {
		return base
	}
	exponent := p.unary()
	if literal := p.literalAt(exponent); literal != nil && *literal == integer(2) {
		p.expr.nodes = p.expr.nodes[:exponent]
		return p.call("**", functions["square"], base)
	}
	return p.call("**", functions["pow"], base, exponent)
}

func (p *parser) primary() int {
	switch token := p.token; {
	case p.accept("("):
		inner := p.binary(0)
		p.expect(")")
		return inner
	case token == "":
		return p.fail("expected a value, found the end")
	case hasLeadingZero(token):
		return p.fail("%q could be decimal or octal; drop the leading zeros, or start it with 0o", token)
	case startsNumber(token):
		literal, ok := parseNumber(token)
		if !ok {
			return p.fail("%q is not a number that 64 bits can hold", token)
		}
		p.advance()
		return p.add(node{variable: noVariable, literal: literal})
	case isLetter(token[0]):
		return p.named()
	}
	return p.fail("expected a value, found %q", p.token)
}

// named parses a variable or a call.
func (p *parser) named() int {
	name, start := p.token, p.start
	p.advance()
	if !p.accept("(") {
		if !slices.Contains(p.expr.Names, name) {
			p.expr.Names = append(p.expr.Names, name)
		}
		return p.add(node{variable: slices.Index(p.expr.Names, name)})
	}
	f := functions[name]
	if f == nil {
		return p.failAt(start, "there is no function %q", name)
	}
	var args []int
	for more := p.token != ")"; more; more = p.accept(",") {
		args = append(args, p.binary(0))
	}
	p.expect(")")
	if len(args) != f.arity {
		return p.failAt(start, "%s takes %d arguments, not %d", name, f.arity, len(args))
	}
	p.expr.UsesIndex = p.expr.UsesIndex || f.rule == position
	return p.call(name, f, args...)
}

func (p *parser) call(spelling string, f *function, args ...int) int {
	if p.operations++; p.operations > MaxOperations {
		return p.fail("it has more than %d operations; split it", MaxOperations)
	}
	return p.add(node{function: f, args: args, variable: noVariable, spelling: spelling})
}

func (p *parser) add(n node) int {
	p.expr.nodes = append(p.expr.nodes, n)
	return len(p.expr.nodes) - 1
}

// literalAt returns nil unless that node is a literal.
func (p *parser) literalAt(index int) *Scalar {
	if p.err != nil || p.expr.nodes[index].literal.Type == invalid {
		return nil
	}
	return &p.expr.nodes[index].literal
}

func (p *parser) accept(token string) bool {
	if p.token != token {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail("expected %q", token)
	}
}

func (p *parser) advance() {
	if p.err != nil {
		return
	}
	rest := strings.TrimLeft(p.text[p.start+len(p.token):], " \t\r\n")
	p.start, p.token = len(p.text)-len(rest), rest[:tokenLength(rest)]
}

func (p *parser) fail(format string, args ...any) int { return p.failAt(p.start, format, args...) }

func (p *parser) failAt(offset int, format string, args ...any) int {
	if p.err == nil {
		p.err = errclass.Invalid("column %d of the expression %.80q: %s", offset+1, p.text, fmt.Sprintf(format, args...))
	}
	p.token = ""
	return 0
}

func tokenLength(text string) int {
	switch {
	case text == "":
		return 0
	case len(text) >= 2 && (levels[text[:2]] > 0 || text[:2] == "**"):
		return 2
	case !isLetter(text[0]) && !startsNumber(text):
		return 1
	}
	number := startsNumber(text)
	for i := 1; i < len(text); i++ {
		c := text[i]
		exponentSign := (c == '+' || c == '-') && strings.IndexByte(exponentLetters(text), text[i-1]) >= 0
		if more := isLetter(c) || isDigit(c) || number && (c == '.' || exponentSign); !more {
			return i
		}
	}
	return len(text)
}

// parseNumber lets the spelling alone decide the type, so that no integer that fails to parse becomes a float.
func parseNumber(token string) (Scalar, bool) {
	switch last := len(token) - 1; {
	case token[last] == 'i' || token[last] == 'j':
		x, err := strconv.ParseFloat(token[:last], 64)
		return complexNumber(complex(0, x)), err == nil
	case strings.ContainsAny(token, "."+exponentLetters(token)):
		x, err := strconv.ParseFloat(token, 64)
		return float(x), err == nil
	}
	n, err := strconv.ParseUint(token, 0, 64)
	return unsigned(n), err == nil
}

func exponentLetters(number string) string {
	if isHex(number) {
		return "pP"
	}
	return "eE"
}

// hasLeadingZero is true of an integer such as 010, which is octal in Go and C, and an error in Python.
func hasLeadingZero(token string) bool {
	return token[0] == '0' && strings.Trim(token, "0123456789_") == "" && strings.Trim(token, "0_") != ""
}

// Constants are the values of names that the caller does not bind.
var Constants = map[string]any{"pi": math.Pi, "inf": math.Inf(1), "nan": math.NaN(), "true": true, "false": false}

func startsNumber(text string) bool {
	return isDigit(text[0]) || text[0] == '.' && len(text) > 1 && isDigit(text[1])
}

func isHex(text string) bool { return strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X") }
func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isLetter(c byte) bool   { return c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }
