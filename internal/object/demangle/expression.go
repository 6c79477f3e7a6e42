package demangle

import "strconv"

// expression reads a value, or a computation such as the condition of an enable_if. Nothing is evaluated:
// what matters is where it ends, and which substitutions it adds for the parameters that follow.
func (p *parser) expression() *Node {
	defer p.leave()
	switch {
	case !p.enter():
		return p.fail()
	case p.at("T"):
		return p.templateParam()
	case p.eat("L_Z"):
		return p.constant(p.spell(p.enclosed()))
	case p.eat("adL_Z"):
		return p.constant("&" + p.spell(p.enclosed()))
	case p.eat("L"):
		return p.literal(p.typ())
	case p.eat("fp"):
		return p.constant("{parm#" + strconv.Itoa(p.index(10)+1) + "}")
	case p.eat("sr"):
		return p.member()
	case p.eat("st"):
		return p.operation("sizeof", p.typ())
	case p.eat("at"):
		return p.operation("alignof", p.typ())
	case p.eat("sZ"):
		return p.operation("sizeof...", p.node(Node{Kind: expansion, Elem: p.expression()}))
	case p.eat("sp"):
		return p.node(Node{Kind: expansion, Elem: p.expression()})
	case p.eat("fl"), p.eat("fr"):
		return p.operation(p.operator().name+"...", p.node(Node{Kind: expansion, Elem: p.expression()}))
	case p.eat("cv"), p.eat("sc"):
		return p.operation("cast", p.typ(), p.expression())
	case p.eat("cl"):
		return p.operation("call", p.until(p.expression)...)
	case p.atDigit():
		return p.unresolved(nil)
	}
	op := p.operator()
	operands := make([]*Node, op.operands)
	for i := range operands {
		operands[i] = p.expression()
	}
	return p.operation(op.name, operands...)
}

func (p *parser) literal(t *Node) *Node {
	sign := ""
	if p.eat("n") {
		sign = "-"
	}
	value := sign + p.digits()
	p.expect("E")
	switch {
	case t.Kind != Builtin:
		value = "(" + p.spell(t) + ")" + value
	case t.Name == "bool":
		value = strconv.FormatBool(value != "0")
	case t.Name == "nullptr_t":
		value = "nullptr"
	case t.Name == "float" || t.Name == "double": // written as their bits
		return p.fail()
	}
	return p.constant(value)
}

// member reads a name such as is_integral<T>::value. The ABI lists its scopes, and adds none of them to the
// substitutions. g++ writes them as one type, which adds them all.
func (p *parser) member() *Node {
	var scope *Node
	if p.atDigit() && !p.gcc {
		for !p.failed && !p.eat("E") {
			scope = p.unresolved(scope)
		}
		return p.unresolved(scope)
	}
	nested := p.at("N")
	scope = p.typ()
	// Both write T::a::b alike, so the substitutions after it cannot be numbered.
	if nested && scope.outermost().Kind == parameter {
		return p.fail()
	}
	return p.unresolved(scope)
}

// unresolved reads a name that adds no substitution of its own.
func (p *parser) unresolved(scope *Node) *Node {
	n := p.unqualified(scope)
	if p.at("I") {
		return p.instance(n)
	}
	return n
}

func (p *parser) constant(value string) *Node { return p.node(Node{Kind: Literal, Name: value}) }

func (p *parser) operation(name string, operands ...*Node) *Node {
	return p.node(Node{Kind: operation, Name: name, Args: operands})
}

type operator struct {
	name     string
	operands int
}

func (p *parser) operator() operator {
	code := p.rest[:min(len(p.rest), 2)]
	op, ok := operators[code]
	if p.expect(code); !ok {
		p.fail()
	}
	return op
}

var operators = map[string]operator{
	"nt": {"!", 1}, "ng": {"-", 1}, "co": {"~", 1}, "de": {"*", 1}, "sz": {"sizeof", 1}, "qu": {"?:", 3},
	"pl": {"+", 2}, "mi": {"-", 2}, "ml": {"*", 2}, "dv": {"/", 2}, "rm": {"%", 2},
	"an": {"&", 2}, "or": {"|", 2}, "eo": {"^", 2}, "ls": {"<<", 2}, "rs": {">>", 2}, "aa": {"&&", 2}, "oo": {"||", 2},
	"eq": {"==", 2}, "ne": {"!=", 2}, "lt": {"<", 2}, "gt": {">", 2}, "le": {"<=", 2}, "ge": {">=", 2},
}
