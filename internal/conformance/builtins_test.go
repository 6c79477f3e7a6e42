package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/internal/dtype"
)

// Where NVRTC is installed it checks the same source, so the list also holds nothing that a GPU lacks.
func TestEveryBuiltinCompiles(t *testing.T) {
	t.Parallel()
	// The calls are checked and then dropped, as generating code for them all takes long.
	var body strings.Builder
	for _, e := range readExpressions(t) {
		fmt.Fprintf(&body, "(void)sizeof((put(out, %s), 0));\n", e.text)
	}
	source := readSource(t, "evaluate.cu") + "__global__ void evaluate(const Operands *operands, Result *out) {\nBEGIN(0)\n" + body.String() + "}\n"
	cudatest.EachDevice(t, func(t *testing.T, dev *cuda.Device) {
		_, err := dev.Compile(source, nil)
		require.NoError(t, err, "%+v", err)
	})
}

func TestBuiltinsAgreeWithTheGPU(t *testing.T) {
	cudatest.RequireGPU(t, cudatest.Device(t))
	inputs := randomOperands(1024)
	for batch := range slices.Chunk(readExpressions(t), 120) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			var onGPU []result
			cudatest.EachDevice(t, func(t *testing.T, dev *cuda.Device) {
				results := evaluate(t, dev, each(batch, func(e expression) string { return e.text }), inputs)
				if !dev.IsCPU() {
					onGPU = results
					return
				}
				for column, e := range batch {
					var differences []string
					for row, in := range inputs {
						if want, got := onGPU[row*len(batch)+column], results[row*len(batch)+column]; !e.agree(want, got) {
							differences = append(differences, fmt.Sprintf("GPU %v, CPU %v for %s", want, got, in.usedBy(e.text)))
						}
					}
					if len(differences) > 0 {
						t.Errorf("%s differs %d times:\n%s", e.text, len(differences), strings.Join(differences[:min(4, len(differences))], "\n"))
					}
				}
			})
		})
	}
}

func TestBuiltinsAgreeWithGo(t *testing.T) {
	t.Parallel()
	narrow := func(v float64) float64 { return float64(float32(v)) }
	references := []struct {
		text      string
		want      func(x float64) float64
		tolerance float64
	}{
		{"erfinv(d0)", math.Erfinv, 1e-14},
		{"erfcinv(d0)", math.Erfcinv, 1e-13},
		{"erfcx(5 * d0)", func(x float64) float64 { return math.Exp(25*x*x) * math.Erfc(5*x) }, 1e-13},
		{"normcdf(d0)", func(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }, 1e-15},
		{"sinpi(d0)", func(x float64) float64 { return math.Sin(math.Pi * x) }, 1e-14},
		{"cospi(d0)", func(x float64) float64 { return math.Cos(math.Pi * x) }, 1e-14},
		{"rcbrt(d0)", func(x float64) float64 { return 1 / math.Cbrt(x) }, 1e-15},
		{"cyl_bessel_i1(20 * d0)", func(x float64) float64 {
			// The trapezoid rule converges very fast on a periodic integrand.
			return sumOver(200, func(i int) float64 {
				c := math.Cos(2 * math.Pi * float64(i) / 200)
				return math.Exp(20*x*c) * c / 200
			})
		}, 1e-13},
		{"(double)__double2float_ru(d0)", func(x float64) float64 {
			if narrow(x) < x {
				return float64(math.Nextafter32(float32(x), 9))
			}
			return narrow(x)
		}, 0},
		{"(double)__double2int_rd(d0 * 2e9)", func(x float64) float64 { return min(max(math.Floor(x*2e9), math.MinInt32), math.MaxInt32) }, 0},
		{"(double)__half2float(__double2half(d0 * 1e-4))", func(x float64) float64 { return roundToHalf(x * 1e-4) }, 0},
		{"(double)__half2float(__double2half(d0 * 5e4))", func(x float64) float64 { return roundToHalf(x * 5e4) }, 0},
	}
	rng := rand.New(rand.NewPCG(3, 4))
	inputs := tabulate(256, func(int) operands { return operands{D: [3]float64{4*rng.Float64() - 2}} })
	cudatest.EachDevice(t, func(t *testing.T, dev *cuda.Device) {
		results := evaluate(t, dev, tabulate(len(references), func(i int) string { return references[i].text }), inputs)
		for column, ref := range references {
			t.Run(ref.text, func(t *testing.T) {
				got := tabulate(len(inputs), func(row int) float64 { return math.Float64frombits(results[row*len(references)+column].Bits) })
				cudatest.AllClose(t, dev.Stream(), each(inputs, func(in operands) float64 { return ref.want(in.D[0]) }), got, ref.tolerance)
			})
		}
	})
}

func TestStandardHeaders(t *testing.T) {
	runChecks(t, "standard.cu", nil, map[string]func(*run){"standard": func(r *run) {
		out := make([]float64, 9)
		r.launch("standard", grid(1, 1), out, 2)
		r.expect([]float64{32145, 0x3f800000, 4, 1024, 2, 1, -1, 11, 0.5}, out, 1e-15)
	}})
}

// evaluate returns a row of results for each input.
func evaluate(t *testing.T, dev *cuda.Device, expressions []string, inputs []operands) []result {
	source := fmt.Sprintf("%s__global__ void evaluate(const Operands *operands, Result *out) {\nBEGIN(%d)\nput(out, %s);\n}\n",
		readSource(t, "evaluate.cu"), len(expressions), strings.Join(expressions, ");\nput(out, "))
	prog, err := dev.Compile(source, nil)
	require.NoError(t, err, "%+v", err)
	kernel, err := prog.Kernel("evaluate")
	require.NoError(t, err)
	results := make([]result, len(inputs)*len(expressions))
	require.NoError(t, dev.Stream().Launch(kernel, grid(len(inputs)/32, 32), inputs, results))
	return results
}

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
