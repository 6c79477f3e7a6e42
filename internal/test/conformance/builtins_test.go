package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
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
				require.Len(t, onGPU, len(results))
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
	always := func(v float64) func(float64) float64 { return func(float64) float64 { return v } }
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
		// Edge cases. d1 is 1 and d2 is NaN, which the compilers cannot know.
		{"(double)__float2int_rn(d2)", always(0), 0},
		{"(double)__double2int_rn(d2)", always(math.MinInt32), 0},
		{"(double)__float2uint_rz(-d1)", always(0), 0},
		{"(double)fmaxf(d2, d1)", always(1), 0},
		{"1 / fmin(d1 - 1, -(d1 - 1))", always(math.Inf(-1)), 0},
		{"pow(float(0x1p64 * d1), -2 * int(d1)) * 0x1p128", always(0), 0},
		{"rnorm4d(0x1p1023 * d1, 0x1p1023, 0x1p1023, 0x1p1023) * 0x1p1023", always(0.5), 1e-14},
	}
	rng := rand.New(rand.NewPCG(3, 4))
	inputs := tabulate(256, func(int) operands { return operands{D: [3]float64{4*rng.Float64() - 2, 1, math.NaN()}} })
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
