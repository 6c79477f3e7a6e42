package expr

import "strings"

// A function is an operator or a named function.
type function struct {
	arity int
	rule  rule
	// code is C++ with $0, $1 and $2 for the arguments. It is "" for a kind that the function refuses.
	code forms
	// header declares what the code calls, if <sci/math.h> does not.
	header string
	// target is the result of a cast.
	target Type
}

// forms are indexed by the Kind of the arguments.
type forms [4]string

// A rule says what type a function's arguments are converted to, and what type results.
type rule uint8

const (
	promoting  rule = iota // both are the arguments' common type
	floating               // both are the common type, made a float
	realPart               // the result is the real type of the argument
	angle                  // the argument is made a float, and the result is its real type
	pairing                // the arguments are made floats, and the result is complex
	predicate              // the result is Bool
	comparison             // the result is Bool, and integers compare exactly whatever their types
	logical                // both are Bool
	choosing               // the first argument is Bool, and the rest are as for promoting
	casting                // both are the target
	position               // there are no arguments, and the result is Int64
)

var operators = map[string]*function{
	"+":  {arity: 2, code: forms{"$0 || $1", "u64($0) + u64($1)", "$0 + $1", "$0 + $1"}},
	"-":  {arity: 2, code: forms{"", "u64($0) - u64($1)", "$0 - $1", "$0 - $1"}},
	"*":  {arity: 2, code: forms{"$0 && $1", "u64($0) * u64($1)", "$0 * $1", "$0 * $1"}},
	"/":  {arity: 2, rule: floating, code: between(Float, Complex, "$0 / $1")},
	"//": {arity: 2, code: forms{Integer: "integer_quotient($0, $1)", Float: "float_quotient($0, $1)"}},
	"%":  {arity: 2, code: forms{Integer: "integer_modulus($0, $1)", Float: "float_modulus($0, $1)"}},
	"&":  {arity: 2, code: between(Boolean, Integer, "$0 & $1")},
	"|":  {arity: 2, code: between(Boolean, Integer, "$0 | $1")},
	"^":  {arity: 2, code: between(Boolean, Integer, "$0 ^ $1")},
	"<<": {arity: 2, code: forms{Integer: "shift_left($0, $1)"}},
	">>": {arity: 2, code: forms{Integer: "shift_right($0, $1)"}},
	"==": {arity: 2, rule: comparison, code: between(Boolean, Complex, "$0 == $1")},
	"!=": {arity: 2, rule: comparison, code: between(Boolean, Complex, "$0 != $1")},
	"<":  {arity: 2, rule: comparison, code: between(Boolean, Float, "$0 < $1")},
	"<=": {arity: 2, rule: comparison, code: between(Boolean, Float, "$0 <= $1")},
	">":  {arity: 2, rule: comparison, code: between(Boolean, Float, "$0 > $1")},
	">=": {arity: 2, rule: comparison, code: between(Boolean, Float, "$0 >= $1")},
	"&&": {arity: 2, rule: logical, code: forms{"$0 && $1"}},
	"||": {arity: 2, rule: logical, code: forms{"$0 || $1"}},
}

var prefixes = map[string]*function{
	"+": {arity: 1, code: between(Integer, Complex, "$0")},
	"-": {arity: 1, code: forms{"", "0 - u64($0)", "-$0", "-$0"}},
	"~": {arity: 1, code: forms{"!$0", "~$0"}},
	"!": {arity: 1, rule: logical, code: forms{"!$0"}},
}

var functions = namedFunctions()

func namedFunctions() map[string]*function {
	const specialHeader = "sci/special.h"
	table := map[string]*function{
		"index":    {rule: position, code: forms{Integer: "index"}},
		"where":    {arity: 3, rule: choosing, code: between(Boolean, Complex, "$0 ? $1 : $2")},
		"min":      {arity: 2, code: between(Boolean, Float, "sci_min($0, $1)")},
		"max":      {arity: 2, code: between(Boolean, Float, "sci_max($0, $1)")},
		"clip":     {arity: 3, code: between(Boolean, Float, "sci_min(sci_max($0, $1), $2)")},
		"square":   {arity: 1, code: forms{"$0", "u64($0) * u64($0)", "$0 * $0", "$0 * $0"}},
		"pow":      {arity: 2, code: forms{"", "integer_power($0, $1)", "pow($0, $1)", "complex_pow($0, $1)"}},
		"sign":     {arity: 1, code: between(Integer, Complex, "sci_sign($0)")},
		"conj":     {arity: 1, code: between(Boolean, Complex, "sci_conj($0)")},
		"abs":      {arity: 1, rule: realPart, code: forms{"$0", "sci_abs($0)", "sci_abs($0)", "sci_abs($0)"}},
		"abs2":     {arity: 1, rule: realPart, code: forms{"$0", "u64($0) * u64($0)", "$0 * $0", "sci_abs2($0)"}},
		"real":     {arity: 1, rule: realPart, code: between(Boolean, Complex, "sci_real($0)")},
		"imag":     {arity: 1, rule: realPart, code: between(Boolean, Complex, "sci_imag($0)")},
		"angle":    {arity: 1, rule: angle, code: between(Float, Complex, "atan2(sci_imag($0), sci_real($0))")},
		"complex":  {arity: 2, rule: pairing, code: forms{Float: "$0, $1"}},
		"isnan":    {arity: 1, rule: predicate, code: between(Boolean, Complex, "$0 != $0")},
		"isinf":    {arity: 1, rule: predicate, code: forms{"false", "false", "isinf($0)", "isinf($0.re) || isinf($0.im)"}},
		"isfinite": {arity: 1, rule: predicate, code: forms{"true", "true", "isfinite($0)", "isfinite($0.re) && isfinite($0.im)"}},
	}
	for name, c := range map[string]string{"floor": "floor", "ceil": "ceil", "trunc": "trunc", "round": "rint"} {
		table[name] = &function{arity: 1, code: forms{"$0", "$0", c + "($0)"}}
	}
	for _, name := range strings.Fields("sqrt exp log log2 log10 sin cos tan sinh cosh tanh") {
		table[name] = &function{arity: 1, rule: floating, code: forms{Float: name + "($0)", Complex: "complex_" + name + "($0)"}}
	}
	for _, name := range strings.Fields("cbrt exp2 expm1 log1p asin acos atan asinh acosh atanh erf erfc erfinv lgamma tgamma normcdf normcdfinv") {
		table[name] = &function{arity: 1, rule: floating, code: forms{Float: name + "($0)"}}
	}
	for _, name := range strings.Fields("atan2 hypot copysign fmod nextafter") {
		table[name] = &function{arity: 2, rule: floating, code: forms{Float: name + "($0, $1)"}}
	}
	for _, name := range strings.Fields("si ci exp1 expi") {
		table[name] = &function{arity: 1, rule: floating, header: specialHeader, code: between(Float, Complex, "narrow($0, special_"+name+"(widen($0)))")}
	}
	for t := Bool; t <= Complex128; t++ {
		table[t.String()] = &function{arity: 1, rule: casting, target: t, code: between(Boolean, Complex, "$0")}
	}
	for _, t := range []Type{Float16, BFloat16} {
		table[t.String()].header = halfHeader
	}
	return table
}

const halfHeader = "sci/half.h"

// between gives one form to the kinds from first to last.
func between(first, last Kind, code string) (f forms) {
	for kind := first; kind <= last; kind++ {
		f[kind] = code
	}
	return f
}
