// Package demangle reads the symbols of kernels and device variables with github.com/ianlancetaylor/demangle.
// It bounds the work and the output, and reduces the result to the few kinds of Node that signatures need.
package demangle

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	itanium "github.com/ianlancetaylor/demangle"
)

// A Symbol is what a mangled name says.
type Symbol struct {
	Name *Node
	// Params are a function's parameters, if HasParams. A name can be readable when they are not.
	Params    []*Node
	HasParams bool
}

// Parse reports false for a name that is not mangled, that it cannot read, or that exceeds the limits.
func Parse(symbol string) (Symbol, bool) {
	// _ZG and _ZT start the compiler's own objects, such as guard variables and virtual tables.
	if !strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_ZG") || strings.HasPrefix(symbol, "_ZT") {
		return Symbol{}, false
	}
	head := affordable(symbol)
	if head == symbol {
		if function, ok := read(symbol).(*itanium.Typed); ok {
			var c converter
			if instance, ok := function.Name.(*itanium.Template); ok {
				c.templateArgs = instance.Args
			}
			if t := c.node(function.Type); t.Kind == Function {
				return Symbol{Name: c.node(function.Name), Params: t.Args, HasParams: true}, true
			}
		}
	}
	if name := read(head, itanium.NoParams); name != nil {
		return Symbol{Name: converter{}.node(name)}, true
	}
	return Symbol{}, false
}

// read returns nil if symbol is malformed, or if its tree is too deep or too large.
func read(symbol string, options ...itanium.Option) itanium.AST {
	tree, err := parse(symbol, options...)
	if room := maxGrowth * len(symbol); err != nil || !fits(tree, maxDepth, &room) {
		return nil
	}
	return tree
}

func parse(symbol string, options ...itanium.Option) (tree itanium.AST, err error) {
	defer func() {
		if r := recover(); r != nil { // The library recovers from its syntax errors, but not from its internal ones.
			err = fmt.Errorf("%v", r)
		}
	}()
	// As an operator, "sp" expands a pack in an expression. It is too common in identifiers for cost to count, so the
	// p is hidden here and put back by the converter.
	return itanium.ToAST(strings.ReplaceAll(symbol, "sp", "s\x00"), append(options, itanium.NoABITags)...)
}

// A converter turns the library's trees into Nodes.
type converter struct {
	templateArgs []itanium.AST // the function's
	// member counts from 1 within the expansion of a pack, and is 0 elsewhere.
	member int
}

func (c converter) node(tree itanium.AST) *Node {
	switch t := tree.(type) {
	case *itanium.BuiltinType:
		return &Node{Kind: Builtin, Name: cmp.Or(builtinNames[t.Name], t.Name)}
	case *itanium.BinaryFP:
		return &Node{Kind: Builtin, Name: itanium.ASTToString(t)}
	case *itanium.Qualified:
		name := c.node(t.Name)
		outermost(name).Scope = c.node(t.Scope)
		return name
	case *itanium.Template:
		return &Node{Kind: Instance, Elem: c.node(t.Name), Args: c.list(t.Args)}
	case *itanium.TemplateParam:
		return c.node(t.Template.Args[t.Index])
	case *itanium.TemplateParamQualifiedArg:
		return c.node(t.Arg)
	case *itanium.Constraint:
		return c.node(t.Name)
	case *itanium.Typed: // a function, as a scope or as a template's argument
		return c.node(t.Name)
	case *itanium.MethodWithQualifiers:
		return c.node(t.Method)
	case *itanium.TypeWithQualifiers:
		if strings.Contains(itanium.ASTToString(t.Qualifiers), "const") {
			return &Node{Kind: Const, Elem: c.node(t.Base)}
		}
		return c.node(t.Base)
	case *itanium.PointerType:
		return &Node{Kind: Pointer, Elem: c.node(t.Base)}
	case *itanium.ReferenceType:
		return &Node{Kind: Reference, Elem: c.node(t.Base)}
	case *itanium.RvalueReferenceType:
		return &Node{Kind: Reference, Elem: c.node(t.Base)}
	case *itanium.ArrayType:
		return &Node{Kind: Array, Name: c.node(t.Dimension).String(), Elem: c.node(t.Element)}
	case *itanium.FunctionType:
		n := &Node{Kind: Function, Elem: &Node{}, Args: c.list(t.Args)}
		if t.Return != nil {
			n.Elem = c.node(t.Return)
		}
		return n
	case *itanium.Literal:
		return &Node{Kind: Literal, Name: c.literal(t)}
	case *itanium.Unary:
		if op, ok := t.Op.(*itanium.Operator); ok && op.Name == "&" {
			return &Node{Kind: Literal, Name: "&" + c.node(t.Expr).String()}
		}
	case *itanium.ArgumentPack:
		// The library expands only the first use of a pack in a pattern such as pair<T, T>...
		if 0 < c.member && c.member <= len(t.Args) && slices.Contains(c.templateArgs, tree) {
			return converter{}.node(t.Args[c.member-1])
		}
		return &Node{Kind: pack, Args: c.list(t.Args)}
	case *itanium.ExprList: // an expanded pack
		n := &Node{Kind: pack}
		for i, member := range t.Exprs {
			n.Args = append(n.Args, converter{c.templateArgs, i + 1}.node(member))
		}
		return n
	}
	// Identifiers, lambdas, operators and expressions keep the library's spelling.
	return &Node{Kind: Named, Name: strings.ReplaceAll(itanium.ASTToString(tree), "\x00", "p")}
}

// list converts arguments or parameters, and puts the members of each pack in its place.
func (c converter) list(trees []itanium.AST) (nodes []*Node) {
	for _, tree := range trees {
		nodes = appendFlat(nodes, c.node(tree))
	}
	return nodes
}

func appendFlat(nodes []*Node, n *Node) []*Node {
	if n.Kind != pack {
		return append(nodes, n)
	}
	for _, member := range n.Args {
		nodes = appendFlat(nodes, member)
	}
	return nodes
}

// outermost returns the first part of a name, such as the a of a<int>::b.
func outermost(n *Node) *Node {
	switch {
	case n.Kind == Instance:
		return outermost(n.Elem)
	case n.Scope != nil:
		return outermost(n.Scope)
	}
	return n
}

func (c converter) literal(l *itanium.Literal) string {
	value := l.Val
	if l.Neg {
		value = "-" + value
	}
	switch t := c.node(l.Type); {
	case t.Kind != Builtin:
		return "(" + t.String() + ")" + value
	case t.Name == "bool":
		return strconv.FormatBool(value != "0")
	case t.Name == "nullptr_t":
		return "nullptr"
	case t.Name == "float" || t.Name == "double": // written as their bits
		return itanium.ASTToString(l)
	}
	return value
}

// builtinNames are the types that CUDA's compilers spell otherwise than the library does.
var builtinNames = map[string]string{"half": "_Float16", "std::bfloat16_t": "__bf16", "decltype(nullptr)": "nullptr_t"}
