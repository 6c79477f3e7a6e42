// Package demangle reads the part of the Itanium C++ ABI's symbol names that kernels and device variables use.
// It gives up on operators, on lambdas, and on expressions beyond literals and template parameters.
package demangle

import (
	"strconv"
	"strings"
)

// A Symbol is what a mangled name says.
type Symbol struct {
	Name *Node
	// Params are a function's parameters, if HasParams. A name can be readable when they are not.
	Params    []*Node
	HasParams bool
}

const (
	maxDepth  = 128
	maxWeight = 1 << 16
	// maxGrowth bounds the weight that substitutions and expansions add, for each byte of the symbol.
	maxGrowth = 256
)

// Parse reports false for a name that is not mangled, or that it cannot read.
func Parse(symbol string) (Symbol, bool) {
	rest, ok := strings.CutPrefix(symbol, "_Z")
	if !ok {
		return Symbol{}, false
	}
	p := parser{rest: rest, room: maxGrowth * len(symbol)}
	name := p.name()
	if p.failed {
		return Symbol{}, false
	}
	s := Symbol{Name: name}
	if p.rest != "" {
		if params := p.signature(name); !p.failed && p.rest == "" {
			s.Params, s.HasParams = params, true
		}
	}
	return s, true
}

// Once a parser has failed it has no input left, so that every loop ends, and its results mean nothing.
type parser struct {
	rest          string
	substitutions []*Node
	templateArgs  []*Node
	depth, room   int
	failed        bool
}

// signature reads what follows a function's name.
func (p *parser) signature(name *Node) []*Node {
	if name.Kind == Instance {
		p.templateArgs = name.Args
		p.typ() // only templates have their result in the name
	}
	return p.params()
}

func (p *parser) params() []*Node {
	var params []*Node
	for first := true; first || p.rest != "" && p.rest[0] != 'E'; first = false {
		switch t := p.typ(); {
		case t.Kind == pack:
			params = append(params, t.Args...)
		case t.Kind != Builtin || t.Name != "void":
			params = append(params, t)
		}
	}
	return params
}

// name leaves the whole name out of the substitutions: it belongs there only when it is a type.
func (p *parser) name() *Node {
	defer p.leave()
	if !p.enter() {
		return p.fail()
	}
	var n *Node
	switch {
	case p.eat("N"):
		return p.nested()
	case p.eat("Z"):
		return p.local()
	case p.eat("St"):
		n = p.unqualified(std)
	case p.at("S"):
		return p.instance(p.substitution())
	default:
		n = p.unqualified(nil)
	}
	if p.at("I") {
		return p.instance(p.remember(n))
	}
	return n
}

func (p *parser) nested() *Node {
	p.eat("K")
	var n *Node
	for !p.failed {
		switch {
		case n == nil && p.eat("St"):
			n = std
			continue
		case n == nil && p.at("S"):
			n = p.substitution()
			continue
		case n == nil && p.at("T"):
			n = p.templateParam()
		case n != nil && p.at("I"):
			n = p.instance(n)
		default:
			n = p.unqualified(n)
		}
		if p.eat("E") {
			return n
		}
		p.remember(n)
	}
	return p.fail()
}

// local reads the name of something declared within a function.
func (p *parser) local() *Node {
	outer := p.templateArgs
	function := p.name()
	if !p.at("E") {
		p.signature(function)
	}
	p.expect("E")
	p.templateArgs = outer
	n := p.unqualified(function)
	if p.eat("__") {
		p.digits()
		p.expect("_")
	} else if len(p.rest) > 1 && p.eat("_") {
		p.rest = p.rest[1:]
	}
	return n
}

func (p *parser) unqualified(scope *Node) *Node {
	p.eat("L") // internal linkage
	name := p.identifier()
	for p.eat("B") { // ABI tags
		p.identifier()
	}
	return p.node(Node{Kind: Named, Name: name, Scope: scope})
}

func (p *parser) instance(template *Node) *Node {
	p.expect("I")
	return p.node(Node{Kind: Instance, Elem: template, Args: p.args()})
}

func (p *parser) args() []*Node {
	var args []*Node
	for !p.failed && !p.eat("E") {
		args = append(args, p.arg())
	}
	return args
}

func (p *parser) arg() *Node {
	defer p.leave()
	switch {
	case !p.enter():
		return p.fail()
	case p.at("L"):
		return p.expression()
	case p.eat("X"):
		n := p.expression()
		p.expect("E")
		return n
	case p.eat("J"), p.eat("I"):
		return p.node(Node{Kind: pack, Args: p.args()})
	}
	return p.typ()
}

func (p *parser) expression() *Node {
	if p.at("T") {
		return p.templateParam()
	}
	address := p.eat("ad")
	p.expect("L")
	var value string
	if p.eat("_Z") {
		outer := p.templateArgs
		name := p.name()
		if !p.at("E") {
			p.signature(name)
		}
		if p.templateArgs, value = outer, name.String(); address {
			value = "&" + value
		}
	} else {
		value = p.literal(p.typ())
	}
	p.expect("E")
	return p.node(Node{Kind: Literal, Name: value})
}

func (p *parser) literal(t *Node) string {
	sign := ""
	if p.eat("n") {
		sign = "-"
	}
	value := sign + p.digits()
	switch {
	case t.Kind != Builtin:
		return "(" + t.String() + ")" + value
	case t.Name == "bool":
		return strconv.FormatBool(value != "0")
	case t.Name == "nullptr_t":
		return "nullptr"
	case t.Name == "float" || t.Name == "double": // written as their bits
		p.fail()
	}
	return value
}

func (p *parser) typ() *Node {
	defer p.leave()
	if !p.enter() {
		return p.fail()
	}
	for width := 1; width <= min(len(p.rest), len("DF16_")); width++ {
		if name, ok := builtins[p.rest[:width]]; ok {
			p.rest = p.rest[width:]
			return p.node(Node{Kind: Builtin, Name: name})
		}
	}
	if p.at("S") && !p.at("St") {
		n := p.substitution()
		if !p.at("I") {
			return n
		}
		return p.remember(p.instance(n))
	}
	return p.remember(p.compound())
}

func (p *parser) compound() *Node {
	switch {
	case p.at("r"), p.at("V"), p.at("K"):
		p.eat("r")
		p.eat("V")
		if !p.eat("K") {
			return p.typ()
		}
		return p.node(Node{Kind: Const, Elem: p.typ()})
	case p.eat("P"):
		return p.node(Node{Kind: Pointer, Elem: p.typ()})
	case p.eat("R"), p.eat("O"):
		return p.node(Node{Kind: Reference, Elem: p.typ()})
	case p.eat("A"):
		extent := p.digits()
		if extent == "" && !p.at("_") {
			extent = p.expression().Name
		}
		p.expect("_")
		return p.node(Node{Kind: Array, Name: extent, Elem: p.typ()})
	case p.eat("F"):
		p.eat("Y")
		n := p.node(Node{Kind: Function, Elem: p.typ(), Args: p.params()})
		p.expect("E")
		return n
	case p.eat("Dp"):
		return p.expansion(p.typ())
	case p.at("T"):
		n := p.templateParam()
		if p.at("I") {
			return p.instance(p.remember(n))
		}
		return n
	}
	return p.name()
}

func (p *parser) expansion(pattern *Node) *Node {
	over := pattern.findPack()
	if over == nil {
		return p.fail()
	}
	members := make([]*Node, len(over.Args))
	for i := range members {
		if members[i] = p.pick(pattern, i); p.failed {
			return p.fail()
		}
	}
	return p.node(Node{Kind: pack, Args: members})
}

// pick returns n with every pack replaced by its i'th member.
func (p *parser) pick(n *Node, i int) *Node {
	switch {
	case n == nil || p.failed:
		return n
	case n.Kind == pack && i < len(n.Args):
		return p.repeat(n.Args[i])
	}
	c := Node{Kind: n.Kind, Name: n.Name, Scope: p.pick(n.Scope, i), Elem: p.pick(n.Elem, i)}
	for _, arg := range n.Args {
		c.Args = append(c.Args, p.pick(arg, i))
	}
	return p.repeat(p.node(c))
}

// repeat pays for one more use of n.
func (p *parser) repeat(n *Node) *Node {
	if p.room -= n.weight; p.room < 0 {
		return p.fail()
	}
	return n
}

func (p *parser) substitution() *Node {
	p.expect("S")
	for code, name := range abbreviations {
		if p.eat(code) {
			return p.node(Node{Kind: Named, Name: name, Scope: std})
		}
	}
	return p.lookUp(p.substitutions, 36)
}

func (p *parser) templateParam() *Node {
	p.expect("T")
	return p.lookUp(p.templateArgs, 10)
}

// lookUp reads an index: "_" is the first entry, "0_" the second.
func (p *parser) lookUp(table []*Node, base int) *Node {
	text, rest, ok := strings.Cut(p.rest, "_")
	var i uint64
	if text != "" {
		n, err := strconv.ParseUint(text, base, 31)
		i, ok = n+1, ok && err == nil && text == strings.ToUpper(text)
	}
	if !ok || i >= uint64(len(table)) {
		return p.fail()
	}
	p.rest = rest
	return p.repeat(table[i])
}

func (p *parser) identifier() string {
	n, err := strconv.Atoi(p.digits())
	if err != nil || n == 0 || n > len(p.rest) {
		p.fail()
		return ""
	}
	name := p.rest[:n]
	p.rest = p.rest[n:]
	return name
}

func (p *parser) digits() string {
	all := p.rest
	p.rest = strings.TrimLeft(all, "0123456789")
	return all[:len(all)-len(p.rest)]
}

func (p *parser) node(n Node) *Node {
	n.weight = len(n.Name) + len("const ")
	for _, part := range append([]*Node{n.Scope, n.Elem}, n.Args...) {
		if part != nil {
			n.weight, n.height = min(n.weight+part.weight, maxWeight+1), max(n.height, part.height+1)
		}
	}
	if n.weight > maxWeight || n.height >= maxDepth {
		return p.fail()
	}
	return &n
}

func (p *parser) remember(n *Node) *Node {
	p.substitutions = append(p.substitutions, n)
	return n
}

func (p *parser) at(prefix string) bool { return strings.HasPrefix(p.rest, prefix) }

func (p *parser) eat(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, prefix)
	return ok
}

func (p *parser) expect(prefix string) {
	if !p.eat(prefix) {
		p.fail()
	}
}

func (p *parser) enter() bool {
	p.depth++
	return p.depth <= maxDepth && p.rest != ""
}

func (p *parser) leave() { p.depth-- }

func (p *parser) fail() *Node {
	p.rest, p.failed = "", true
	return &Node{}
}

var std = &Node{Kind: Named, Name: "std"}

var abbreviations = map[string]string{
	"a": "allocator", "b": "basic_string", "s": "string", "i": "istream", "o": "ostream", "d": "iostream",
}

var builtins = map[string]string{
	"v": "void", "b": "bool", "c": "char", "a": "signed char", "h": "unsigned char", "w": "wchar_t",
	"s": "short", "t": "unsigned short", "i": "int", "j": "unsigned int", "l": "long", "m": "unsigned long",
	"x": "long long", "y": "unsigned long long", "n": "__int128", "o": "unsigned __int128",
	"f": "float", "d": "double", "e": "long double", "g": "__float128",
	"Du": "char8_t", "Ds": "char16_t", "Di": "char32_t", "Dn": "nullptr_t",
	"Dh": "_Float16", "DF16_": "_Float16", "DF16b": "__bf16",
}
