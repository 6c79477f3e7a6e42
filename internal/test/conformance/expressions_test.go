package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
)

// An expression is a line of expressions.txt with its choices made.
type expression struct {
	text     string
	slack    float64
	absolute bool
}

func readExpressions(t *testing.T) []expression {
	var expressions []expression
	for line := range strings.Lines(readSource(t, "expressions.txt")) {
		slack, pattern, found := strings.Cut(strings.TrimSpace(line), "\t")
		if !found {
			continue
		}
		units, err := strconv.ParseFloat(strings.TrimPrefix(slack, "~"), 64)
		require.NoError(t, err)
		for _, text := range expand(pattern, -1) {
			expressions = append(expressions, expression{text, units, slack[0] == '~'})
		}
	}
	assert.Greater(t, len(expressions), 1000)
	return expressions
}

// expand makes every choice in pattern. first is the choice made at the first braces, or -1 before them.
func expand(pattern string, first int) []string {
	before, rest, found := strings.Cut(pattern, "{")
	if !found {
		return []string{pattern}
	}
	choices, after, _ := strings.Cut(rest, "}")
	choices, follows := strings.CutPrefix(choices, "=")
	var texts []string
	for i, choice := range strings.Split(choices, "|") {
		switch {
		case first < 0:
			texts = append(texts, expand(before+choice+after, i)...)
		case !follows || i == first:
			texts = append(texts, expand(before+choice+after, first)...)
		}
	}
	return texts
}

func (e expression) agree(want, got result) bool {
	format, floating := formats[want.kind()]
	if want == got || want.Type != got.Type || !floating {
		return want == got
	}
	for lane := range want.size() / format.size {
		w, g := format.decode(want.Bits>>(8*format.size*lane)), format.decode(got.Bits>>(8*format.size*lane))
		_, exponent := math.Frexp(w)
		unit := max(math.Ldexp(format.epsilon, exponent-1), format.smallest)
		if e.absolute {
			unit = format.epsilon * (1 + math.Abs(w))
		}
		same := w == g && math.Signbit(w) == math.Signbit(g) || math.IsNaN(w) && math.IsNaN(g)
		if w == 0 && !e.absolute {
			unit = format.smallest
		}
		if near := e.slack > 0 && !math.IsInf(w, 0) && math.Abs(w-g) <= e.slack*unit; !same && !near {
			return false
		}
	}
	return true
}

// A result mirrors evaluate.cu's.
type result struct{ Bits, Type uint64 }

func (r result) kind() byte { return byte(r.Type >> 8) }
func (r result) size() int  { return int(r.Type & 0xff) }

func (r result) String() string {
	text := fmt.Sprintf("%c%d %#x", r.kind(), r.size(), r.Bits)
	if format, floating := formats[r.kind()]; floating {
		text += fmt.Sprintf(" (%g)", format.decode(r.Bits))
	}
	return text
}

var formats = map[byte]struct {
	size              int
	epsilon, smallest float64
	decode            func(bits uint64) float64
}{
	'd': {8, 0x1p-52, 0x1p-1074, math.Float64frombits},
	'f': {4, 0x1p-23, 0x1p-149, func(bits uint64) float64 { return float64(math.Float32frombits(uint32(bits))) }},
	'h': {2, 0x1p-10, 0x1p-24, func(bits uint64) float64 { return float64(dtype.HalfValue(uint16(bits))) }},
	'b': {2, 0x1p-7, 0x1p-133, func(bits uint64) float64 { return float64(dtype.BHalfValue(uint16(bits))) }},
}

// operands mirrors evaluate.cu's.
type operands struct {
	Bits [3]uint64
	D    [3]float64
	F    [3]float32
	H, B [6]uint16
	_    int32
}

// randomOperands mixes edge cases, ordinary values and values of any magnitude.
func randomOperands(n int) []operands {
	rng := rand.New(rand.NewPCG(5, 6))
	floatEdges := []float64{0, 0.5, 1, 1.5, 2, 2.5, 3, 65504, 65520, 0x1p31, 0x1p32, 0x1p63, 0x1p64, 0x1p-24, 0x1p-149, 0x1p-1074,
		math.MaxFloat32, math.MaxFloat64, math.Inf(1), math.NaN()}
	integerEdges := []uint64{0, 1, 0x7f, 0x80, 0x7fff8000, 0x7f80ff00, 1 << 31, 1<<24 + 1, 1<<53 + 1, 1<<62 + 1<<54 + 1, 1 << 63}
	float := func() float64 {
		switch rng.IntN(4) {
		case 0:
			return math.Copysign(floatEdges[rng.IntN(len(floatEdges))], rng.NormFloat64())
		case 1:
			return math.Ldexp(rng.NormFloat64(), rng.IntN(280)-140)
		}
		return math.Ldexp(rng.NormFloat64(), rng.IntN(8)-2)
	}
	return tabulate(n, func(int) (in operands) {
		for k := range 3 {
			in.D[k], in.F[k], in.Bits[k] = float(), float32(float()), rng.Uint64()>>(rng.IntN(2)*rng.IntN(64))
			if rng.IntN(3) == 0 {
				in.Bits[k] = integerEdges[rng.IntN(len(integerEdges))] ^ -rng.Uint64N(2)
			}
		}
		for k := range 6 {
			in.H[k], in.B[k] = dtype.HalfBits(float()), dtype.BHalfBits(float())
		}
		return in
	})
}

var operandName = regexp.MustCompile(`\b(ul|[luin]|[dfhb]|hh|bb)([012])\b`)

// usedBy prints the operands that an expression names.
func (in operands) usedBy(text string) string {
	return strings.Join(each(operandName.FindAllStringSubmatch(text, -1), func(m []string) string {
		k := m[2][0] - '0'
		value, floating := map[string]any{
			"d": in.D[k], "f": in.F[k], "h": dtype.HalfValue(in.H[k]), "b": dtype.BHalfValue(in.B[k]),
			"hh": []float32{dtype.HalfValue(in.H[k]), dtype.HalfValue(in.H[k+3])},
			"bb": []float32{dtype.BHalfValue(in.B[k]), dtype.BHalfValue(in.B[k+3])},
		}[m[1]]
		if !floating {
			return fmt.Sprintf("%s=%#x", m[0], in.Bits[k])
		}
		return fmt.Sprintf("%s=%v", m[0], value)
	}), " ")
}
