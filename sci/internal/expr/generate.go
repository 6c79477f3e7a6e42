package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci"
)

// Code is an expression translated for one set of argument types.
type Code struct {
	// Source defines the type Value, the lists ARRAYS and SCALARS of a kernel's parameters, and the function
	// evaluate, which takes an index, an element of each array, and the scalars.
	Source string
	// Result is the expression's type. Value is its working type.
	Result Type
	// Scalars follow the arrays, which are in the order of the expression's names.
	Scalars []Parameter
}

// A Parameter is a scalar, as the kernel takes it.
type Parameter struct {
	Type Type

	expr *Expr
	node int
}

// Argument returns the parameter's value, given the values of the expression's variables.
func (p *Parameter) Argument(variables []any) (any, error) {
	scalar, err := p.expr.scalarAt(p.node, variables)
	if err != nil {
		return nil, err
	}
	return scalar.As(p.Type)
}

// Translate takes the type of each variable: a Scalar's Type, or else that of an array's elements.
func (e *Expr) Translate(variables []Type) (*Code, error) {
	g := generator{headers: []string{"sci/math.h"}, parameters: map[parameterKey]int{}, expr: e}
	var arrays []string
	loaded := make([]value, len(variables))
	for i, t := range variables {
		if loaded[i].typ = t; !t.isWeak() {
			if t != t.Working() {
				g.include(halfHeader)
			}
			loaded[i] = g.define(t, fmt.Sprintf("load(a%d)", len(arrays)))
			arrays = append(arrays, fmt.Sprintf(" X(%s, a%d)", t.C(), len(arrays)))
		}
	}
	values := make([]value, len(e.nodes))
	for i, n := range e.nodes {
		switch {
		case n.function != nil:
			args := make([]value, len(n.args))
			for j, arg := range n.args {
				args[j] = values[arg]
			}
			var err error
			if values[i], err = g.call(i, args); err != nil {
				return nil, err
			}
		case n.variable != noVariable:
			values[i] = loaded[n.variable]
			values[i].node = i
		default:
			values[i] = value{typ: n.literal.Type, node: i}
		}
	}
	whole := values[len(values)-1]
	result := g.convert(whole, whole.typ)
	if len(arrays) > MaxArrays || len(g.scalars) > MaxScalars {
		return nil, errclass.Invalid("the expression uses %d arrays and %d scalars, and the most is %d and %d; split it",
			len(arrays), len(g.scalars), MaxArrays, MaxScalars)
	}
	return &Code{Source: g.source(arrays, whole.typ, result), Result: whole.typ.strong(), Scalars: g.scalars}, nil
}

type generator struct {
	expr       *Expr
	headers    []string
	statements []string
	scalars    []Parameter
	parameters map[parameterKey]int
}

// A parameterKey lets the uses of one variable as one type share a parameter. Any other scalar has its own, so that
// the source does not depend on their values.
type parameterKey struct {
	variable, node int
	typ            Type
}

// A value is a local variable of the device code. One with no name is the scalar at node, which becomes a
// parameter once its type is settled.
type value struct {
	typ  Type
	name string
	node int
	// choices are the integer scalars that where picked this value from. Each must fit the type that it takes.
	choices []int
}

func (v value) isIntegerScalar() bool { return v.name == "" && v.typ.Kind() == Integer }

func (g *generator) call(index int, args []value) (value, error) {
	n := g.expr.nodes[index]
	f := n.function
	if exactForms[f] != nil && !slices.ContainsFunc(args, func(v value) bool { return !v.isIntegerScalar() }) {
		return value{typ: Int64 | weak, node: index}, nil
	}
	operands := args
	if f.rule == choosing {
		operands = args[1:]
	}
	common := Bool | weak
	for _, v := range operands {
		common = Promote(common, v.typ)
	}
	in, out := f.types(common)
	code := f.code[in.Kind()]
	switch {
	case code == "":
		return value{}, errclass.Errorf(sci.ErrType, "%s does not take %v; cast its arguments to a type that it does", n.spelling, common)
	case common.Kind() == Complex && in.Kind() != Complex && in.Kind() != Boolean:
		return value{}, errclass.Errorf(sci.ErrType, "a cast from %v to %v would drop the imaginary part; take the real part first", common, in)
	}
	g.include(f.header)

	names := make([]string, len(args))
	switch {
	case f.rule == comparison && mixedIntegers(args[0].typ, args[1].typ):
		names[0], names[1] = fmt.Sprintf("integer_order(%s, %s)", g.convert(args[0], args[0].typ.Wide()), g.convert(args[1], args[1].typ.Wide())), "0"
	case f.rule == casting && in != in.Working():
		names[0] = fmt.Sprintf("load(to_%s(%s))", in.C(), g.convert(args[0], Promote(Float32, common.strong())))
	default:
		for i, v := range args {
			if f.rule == choosing && i == 0 {
				names[i] = g.convert(v, Bool)
			} else {
				names[i] = g.convert(v, in)
			}
		}
	}
	for i, name := range names {
		code = strings.ReplaceAll(code, fmt.Sprint("$", i), name)
	}
	result := g.define(out, code)
	for _, v := range operands {
		if f.rule == choosing && out.isWeak() && out.Kind() == Integer {
			if result.choices = append(result.choices, v.choices...); v.isIntegerScalar() {
				result.choices = append(result.choices, v.node)
			}
		}
	}
	return result, nil
}

// types applies f's rule to the common type of its arguments.
func (f *function) types(common Type) (in, out Type) {
	switch f.rule {
	case floating:
		return common.Floating(), common.Floating()
	case realPart:
		return common, common.Real()
	case angle:
		return common.Floating(), common.Floating().Real()
	case pairing:
		return common.Floating(), common.Floating().complex()
	case predicate, comparison:
		return common, Bool | common&weak
	case logical:
		return Bool, Bool | common&weak
	case casting:
		return f.target, f.target
	case position:
		return Int64, Int64
	}
	return common, common
}

// mixedIntegers reports whether the common type of a and b might not hold both values.
func mixedIntegers(a, b Type) bool {
	return a.Kind() == Integer && b.Kind() == Integer && (a.isWeak() || b.isWeak() || Promote(a, b).Kind() != Integer)
}

// convert returns C++ for v as t's working type.
func (g *generator) convert(v value, t Type) string {
	t = t.Working()
	if v.name == "" {
		if v.typ.Kind() <= t.Kind() {
			return g.parameter(v.node, t)
		}
		v.name = g.parameter(v.node, v.typ.strong())
	}
	if v.typ.Working() == t {
		return v.name
	}
	for _, choice := range v.choices {
		if t.Kind() == Integer {
			g.parameter(choice, t) // only to have its range checked
		}
	}
	return fmt.Sprintf("convert<%s>(%s)", t.C(), v.name)
}

func (g *generator) parameter(index int, t Type) string {
	n := g.expr.nodes[index]
	key := parameterKey{variable: n.variable, typ: t}
	if n.variable == noVariable {
		key.node = index
	}
	if _, ok := g.parameters[key]; !ok {
		g.parameters[key] = len(g.scalars)
		g.scalars = append(g.scalars, Parameter{Type: t, expr: g.expr, node: index})
	}
	return fmt.Sprint("s", g.parameters[key])
}

func (g *generator) define(t Type, code string) value {
	name, c := fmt.Sprint("v", len(g.statements)), t.Working().C()
	g.statements = append(g.statements, fmt.Sprintf("    const %s %s = %s(%s);\n", c, name, c, code))
	return value{typ: t, name: name}
}

func (g *generator) include(header string) {
	if header != "" && !slices.Contains(g.headers, header) {
		g.headers = append(g.headers, header)
	}
}

func (g *generator) source(arrays []string, t Type, result string) string {
	var b strings.Builder
	for _, header := range g.headers {
		fmt.Fprintf(&b, "#include <%s>\n", header)
	}
	fmt.Fprintf(&b, "#define ARRAYS(X)%s\n#define SCALARS(X)", strings.Join(arrays, ""))
	for i, p := range g.scalars {
		fmt.Fprintf(&b, " X(%s, s%d)", p.Type.C(), i)
	}
	fmt.Fprintf(&b, "\ntypedef %s Value;\n", t.Working().C())
	fmt.Fprintf(&b, "SCI_FN Value evaluate(i64 index ARRAYS(PARAMETER) SCALARS(PARAMETER)) {\n%s    return %s;\n}\n", strings.Join(g.statements, ""), result)
	return b.String()
}
