package expr

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/expr/testdata/float16"
)

// format writes a node with all its parentheses.
func format(e *Expr, index int) string {
	n := e.nodes[index]
	switch {
	case n.function != nil:
		parts := []string{n.spelling}
		for _, arg := range n.args {
			parts = append(parts, format(e, arg))
		}
		return "(" + strings.Join(parts, " ") + ")"
	case n.variable != noVariable:
		return e.Names[n.variable]
	}
	value, _ := n.literal.As(n.literal.Type.strong())
	return fmt.Sprint(value)
}

var parsed = map[string]string{
	"a + b * c - d":          "(- (+ a (* b c)) d)",
	"a / b // c % d":         "(% (// (/ a b) c) d)",
	"-a ** -b ** c":          "(- (** a (- (** b c))))",
	"-2 ** 3":                "(- (** 2 3))",
	"a ** 2 + 1":             "(+ (** a) 1)",
	"a < b & 1 || !c && d":   "(|| (< a (& b 1)) (&& (! c) d))",
	"a | b ^ c << 1 + d":     "(| a (^ b (<< c (+ 1 d))))",
	"where(a,\n(b), -(-.5))": "(where a b 0.5)",
	"0xe+1e+2-2j":            "(- (+ 14 100) (0+2i))",
	"-9223372036854775808":   "-9223372036854775808",
	"18446744073709551615":   "18446744073709551615",
	"exp + exp(exp)":         "(+ exp (exp exp))",
}

func TestPrecedence(t *testing.T) {
	for text, want := range parsed {
		e, err := Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, format(e, len(e.nodes)-1))
	}
}

func TestTheSpellingOfANumberDecidesItsType(t *testing.T) {
	for text, want := range map[string]any{
		"1_000": int64(1_000), "9_007_199_254_740_993": int64(9_007_199_254_740_993), "0": int64(0), "00": int64(0),
		"18_446_744_073_709_551_615": uint64(math.MaxUint64), "-9_223_372_036_854_775_808": int64(math.MinInt64),
		"0xff_ff": int64(0xff_ff), "0X1E3": int64(0x1e3), "0o17": int64(0o17), "0b1_01": int64(0b1_01),
		"1_000.5": 1_000.5, "2.": 2., "1E3": 1e3, "1_0e-1": 1_0e-1, "010.5": 10.5, "010e1": 100.0,
		"0x1p-4": 0x1p-4, "0x1.eP+1": 0x1.ep+1, "100000000000000000000.5": 100000000000000000000.5,
		"1_0i": 1_0i, "010j": 10i, "0x1p1i": 0x1p1i,
	} {
		e, err := Parse(text)
		require.NoError(t, err, text)
		require.Len(t, e.nodes, 1, text)
		got, err := e.nodes[0].literal.As(e.nodes[0].literal.Type.strong())
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for words, texts := range map[string][]string{
		"decimal or octal": {"010", "09", "0_1", "007"},
		"not a number":     {"18_446_744_073_709_551_616", "0x1_0000_0000_0000_0000", "1_", "1__0", "1_.5", "0x", "0b2", "0o8", "0x1.8", "0b1e1", "1f"},
	} {
		for _, text := range texts {
			_, err := Parse(text)
			require.ErrorIs(t, err, cuda.ErrInvalid, text)
			assert.ErrorContains(t, err, words)
		}
	}
}

var refused = map[string]string{
	"":                     "found the end",
	"a +":                  "column 4",
	"a b":                  `found "b"`,
	"(a":                   `expected ")"`,
	"a < b < c":            "do not chain",
	"a = 1":                `found "="`,
	"a); }":                `found ")"`,
	"system(a)":            `no function "system"`,
	"max(a)":               "takes 2 arguments, not 1",
	"max(a,)":              `found ")"`,
	"1.2.3":                "not a number",
	"1e999":                "not a number",
	"18446744073709551616": "not a number",
	"é":                    "column 1",

	strings.Repeat("(", MaxNesting+1) + "a":     "more than 64 deep",
	strings.Repeat("-", MaxNesting+1) + "a":     "more than 64 deep",
	strings.Repeat("a+", MaxOperations+1) + "a": "more than 256 operations",
	strings.Repeat(" ", MaxBytes) + "a":         "the most is 4096",
}

func TestMistakes(t *testing.T) {
	for text, want := range refused {
		_, err := Parse(text)
		require.ErrorIs(t, err, cuda.ErrInvalid, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestScalarsOf16Bits(t *testing.T) {
	for arg, want := range map[any]Scalar{
		cuda.NewHalf(1.5): float(1.5), cuda.NewBHalf(1.5): float(1.5), float16.Float16(0x3e00): float(1.5), uint16(0x3e00): integer(0x3e00),
	} {
		got, ok := ScalarOf(arg)
		assert.True(t, ok)
		assert.Equal(t, want, got, "%T", arg)
	}
}

func TestTextAtTheLimits(t *testing.T) {
	for _, text := range []string{
		strings.Repeat("(", MaxNesting) + "a" + strings.Repeat(")", MaxNesting),
		strings.Repeat("-", MaxNesting) + "a",
		strings.Repeat("a+", MaxOperations) + "a",
		strings.Repeat(" ", MaxBytes-1) + "a",
		"a" + strings.Repeat("+1", MaxScalars),
	} {
		_, err := translate(text, Float32)
		require.NoError(t, err)
	}
}

func translate(text string, types ...Type) (*Code, error) {
	e, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return e.Translate(types)
}

func TestParameterLimits(t *testing.T) {
	sum := func(count int) error {
		text := "x"
		for i := 1; i < count; i++ {
			text += fmt.Sprint("+x", i)
		}
		_, err := translate(text, slices.Repeat([]Type{Float32}, count)...)
		return err
	}
	require.NoError(t, sum(MaxArrays))
	_, scalarsErr := translate("x"+strings.Repeat("+1", MaxScalars+1), Float32)
	for want, err := range map[string]error{"17 arrays": sum(MaxArrays + 1), "65 scalars": scalarsErr} {
		require.ErrorIs(t, err, cuda.ErrInvalid)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "16 and 64")
	}
}

func TestSourceHasNoNamesOrNumbers(t *testing.T) {
	first, err := translate("speed * 12345 + asm - 12345", Float32, Float64|weak)
	require.NoError(t, err)
	second, err := translate("x * 7 + y - 8", Float32, Float64|weak)
	require.NoError(t, err)
	assert.Equal(t, first.Source, second.Source)
}

func TestResultTypes(t *testing.T) {
	for _, c := range []struct {
		text       string
		a, b, want Type
	}{
		{"a + b", Uint8, Int8, Int16}, {"a + b", Uint32, Int8, Int64}, {"a + b", Uint16, Int32, Int32}, {"a + b", Uint64, Int8, Float64},
		{"a + b", Int8, Float16, Float16}, {"a + b", Int16, Float16, Float32}, {"a + b", Int32, Complex64, Complex128},
		{"a + b", Float16, BFloat16, Float32}, {"a + b", Float64, Complex64, Complex128}, {"a + b", Bool, Bool, Bool},
		{"a + b + 1", Bool, Bool, Int64}, {"a + b * 0.5", Int8, Int8, Float64}, {"a + sqrt(b) * 1i", Float32, Int64 | weak, Complex64},
		{"a / b", Int8, Int8, Float64}, {"abs(a) * b", Complex64, Float64 | weak, Float32}, {"a < b", Int8, Float32, Bool},
		{"a * where(b, 1, 0.5)", Float16, Float64, Float16}, {"a * float64(b)", Float32, Float64 | weak, Float64},
	} {
		code, err := translate(c.text, c.a, c.b)
		require.NoError(t, err)
		assert.Equal(t, c.want.String(), code.Result.String(), "%s of %v and %v", c.text, c.a, c.b)
	}
}

func TestScalarRanges(t *testing.T) {
	for typ, bounds := range map[Type][2]int64{Int8: {-128, 127}, Uint16: {0, 65535}, Int32: {math.MinInt32, math.MaxInt32}} {
		for n, fits := range map[int64]bool{bounds[0] - 1: false, bounds[0]: true, bounds[1]: true, bounds[1] + 1: false} {
			_, err := integer(n).As(typ)
			assert.Equal(t, fits, err == nil, "%d as %v", n, typ)
		}
	}
	_, err := integer(-1).As(Uint64)
	require.Error(t, err)
	_, err = unsigned(1 << 63).As(Int64)
	require.Error(t, err)
}

func TestIntegerScalarsAreExact(t *testing.T) {
	arguments := func(text string, x Type) (values []any, err error) {
		code, err := translate("x * 0 + n * 0 + "+text, x, Int64|weak)
		require.NoError(t, err)
		for _, p := range code.Scalars[2:] {
			value, err := p.Argument([]any{nil, 100000})
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
		return values, nil
	}
	for text, want := range map[string]float64{
		"10**-3": 1e-3, "10**20": 1e20, "(1 - n**4 * 2)": -2e20, "2**-(n - 99998)": 0.25, "(1 << 70)": 1 << 70, "(n**2)**2": 1e20,
	} {
		got, err := arguments(text, Float64)
		require.NoError(t, err)
		assert.Equal(t, []any{want}, got, text)
	}
	for _, text := range []string{"n * n", "10**-3", "where(x > 1, 5, where(x > 0, 1 << 31, 0))", "0**-1", "2**n", "2**2**-1", "(1 << -1)"} {
		_, err := arguments(text, Int32)
		require.ErrorIs(t, err, sci.ErrType, text)
	}
}

// Whatever the text, the result is an error, or source whose statements are ours: at most one for each operation and array.
func FuzzTranslate(f *testing.F) {
	for text := range parsed {
		f.Add(text, uint64(0x0c8d0c))
	}
	for text := range refused {
		f.Add(text, uint64(0))
	}
	f.Add("a * (9**9**9**9 << n << n)", uint64(0x85))
	choices := []Type{Bool, Uint8, Int32, Uint64, Float16, Float32, Complex64, Bool | weak, Int64 | weak, Float64 | weak, Complex128 | weak}
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		e, err := Parse(text)
		if err != nil {
			require.ErrorIs(t, err, cuda.ErrInvalid)
			return
		}
		types, statements := make([]Type, len(e.Names)), 0
		for i := range types {
			if types[i] = choices[seed>>(i%16*4)&15%uint64(len(choices))]; !types[i].isWeak() {
				statements++
			}
		}
		code, err := e.Translate(types)
		if err != nil {
			require.ErrorIs(t, err, cuda.ErrInvalid)
			return
		}
		for i, n := range e.nodes {
			if n.function != nil {
				statements++
			} else if n.variable != noVariable {
				e.Names[n.variable] = fmt.Sprint("renamed", i)
			}
		}
		require.NotEmpty(t, code.Result.C())
		require.NotContains(t, code.Source, "$")
		require.LessOrEqual(t, strings.Count(code.Source, "    const "), statements)
		for _, p := range code.Scalars {
			if fuzztest.Bounded(t, len(text), func() { _, err = p.Argument(slices.Repeat([]any{int(seed)}, len(types))) }); err != nil {
				require.ErrorIs(t, err, cuda.ErrInvalid)
			}
		}
		renamed, err := e.Translate(types)
		require.NoError(t, err)
		require.Equal(t, code.Source, renamed.Source)
	})
}
