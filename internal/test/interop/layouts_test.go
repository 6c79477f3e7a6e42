package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// Each kernel spells out its first argument as doubles, so the compiler's own layout is the reference.
const layoutSource = `
#include <cuda_fp16.h>
#include <gocuda/view.h>
enum Mode { Slow, Fast };
struct Mixed { float a; float2 b; double c; };
struct Span { const float *p; Mode mode; int pad; union { int i; float f; } u; bool on; };
struct Empty {};
__global__ void mixed(Mixed m, double *o) { o[0] = m.a; o[1] = m.b.x; o[2] = m.b.y; o[3] = m.c; }
__global__ void mixeds(const Mixed *m, double *o) { o[0] = m[1].a; o[1] = m[1].b.x; o[2] = m[1].b.y; o[3] = m[1].c; }
__global__ void span(Span s, double *o) { o[0] = (double)(size_t)s.p; o[1] = s.mode; o[2] = s.u.f; o[3] = s.on; }
__global__ void empty(Empty, double *o) { o[0] = 1; }
__global__ void pair(float2 z, double *o) { o[0] = z.x; o[1] = z.y; }
__global__ void narrow(__half h, double *o) { o[0] = __half2float(h); }
__global__ void modes(const Mode *m, double *o) { o[0] = m[1]; }
__global__ void text(const char *s, double *o) { o[0] = s[1]; }
__global__ void quads(const float4 *q, double *o) { o[0] = q[1].x; o[1] = q[1].w; }
__global__ void rows(const float (*r)[4], double *o) { o[0] = r[1][0]; o[1] = r[1][3]; }
__global__ void quadView(gocuda::view<const float4, 1> q, double *o) { o[0] = q(1).x; o[1] = q(1).w; }
__global__ void gridView(gocuda::view<const float, 2> q, double *o) { o[0] = q(1, 0); o[1] = q(1, 3); }`

func TestGoValuesArriveAsTheCompilerLaysThemOut(t *testing.T) {
	type mixed struct {
		A, _ float32
		B    complex64
		C    float64
	}
	type unpadded struct {
		A float32
		B complex64
		C float64
	}
	type span struct {
		P       cuda.Ptr
		Mode, _ int32
		U       float32
		On      bool
	}
	quads := [][4]float32{{}, {1, 2, 3, 4}}
	nested := [][]float32{quads[0][:], quads[1][:]}
	prog, err := stream.Device().Compile(layoutSource, nil)
	require.NoError(t, err)
	defer prog.Close()

	for _, c := range []struct {
		kernel           string
		want             [4]float64
		accepts, refuses []any
	}{
		{"mixed", [4]float64{1, 2, 3, 4}, []any{mixed{A: 1, B: 2 + 3i, C: 4}}, []any{unpadded{}}},
		{"mixeds", [4]float64{1, 2, 3, 4}, []any{[]mixed{{}, {A: 1, B: 2 + 3i, C: 4}}}, []any{make([]unpadded, 2), make([]float32, 12)}},
		{"span", [4]float64{64, 1, 2.5, 1}, []any{span{P: 64, Mode: 1, U: 2.5, On: true}}, []any{[3]uint64{}}},
		{"empty", [4]float64{1}, []any{struct{}{}}, []any{0}},
		{"pair", [4]float64{1, 2}, []any{1 + 2i, [2]float32{1, 2}}, []any{1, [2]float64{}}},
		{"narrow", [4]float64{1.5}, []any{1.5, cuda.NewHalf(1.5)}, []any{1e6}},
		{"modes", [4]float64{1}, []any{[]int32{0, 1}, []uint32{0, 1}}, []any{[]int{0, 1}}},
		{"text", [4]float64{'b'}, []any{[]byte("ab"), []int8{'a', 'b'}}, []any{"ab"}},
		{"quads", [4]float64{1, 4}, []any{quads, nested}, []any{make([][3]float32, 4)}},
		{"rows", [4]float64{1, 4}, []any{quads, nested}, []any{make([]int32, 8)}},
		{"quadView", [4]float64{1, 4}, []any{quads, nested}, []any{make([]float32, 8)}},
		{"gridView", [4]float64{1, 4}, []any{quads, nested}, []any{make([]float32, 8)}},
	} {
		t.Run(c.kernel, func(t *testing.T) {
			k, err := prog.Kernel(c.kernel)
			require.NoError(t, err)
			one := cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 1}}
			for _, v := range c.accepts {
				var got [4]float64
				require.NoError(t, stream.Launch(k, one, v, &got), "%T", v)
				assert.Equal(t, c.want, got, "%T", v)
			}
			for _, v := range c.refuses {
				var refusal *cuda.ArgError
				require.ErrorAs(t, stream.Launch(k, one, v, new([4]float64)), &refusal, "%T", v)
			}
		})
	}
}
