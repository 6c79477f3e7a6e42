//go:build linux && (amd64 || arm64)

package cpu_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/signature"
)

func openLanguage(t *testing.T, opts cpu.Options) *rig {
	return openWith(t, "language.cu", opts, "numbered<int, Pair<5, 6>::sum>", "&shared_forms<int>", "&per_type<short>")
}

func TestKernelForms(t *testing.T) {
	r := openLanguage(t, cpu.Options{})
	out := r.ints(1)
	for i, kernel := range []string{
		"from_macro", "qualifier_last", "trailing", "internal", "anonymous", "a::b::nested", "a::b::out_of_line", "c_in_namespace",
		"numbered<int, 9, false>", "numbered<int, 0, true>", "numbered<int, Pair<5, 6>::sum>", "literals", "shadowed",
		"shared_forms<int>", "classes", "overloaded(int*)", "lenient",
	} {
		l := r.prepare(kernel, 1, 1, out)
		l.SharedBytes = 4
		require.NoError(t, r.try(l), kernel)
		assert.Equal(t, []int32{int32(i + 1)}, download[int32](r, out, 1), kernel)
	}
	r.run("defaults", 1, 1, out, 4, true, driver.Ptr(0), driver.Ptr(0))
	assert.Equal(t, []int32{5}, download[int32](r, out, 1))
}

func TestArgumentsThatRunCode(t *testing.T) {
	for _, text := range []string{
		"__global__ void k(int &out) { out = 7; }",
		"struct S { int *p; __device__ S(const S &s) : p(s.p) { *(volatile int *)p = 7; } }; __global__ void k(S) {}",
	} {
		r := open(t, cpu.Options{})
		r.load(object.Source{Text: text})
		out := r.ints(1)
		r.run("k", 1, 1, out)
		assert.Equal(t, []int32{7}, download[int32](r, out, 1), text)
	}
}

func TestLimits(t *testing.T) {
	r := openLanguage(t, cpu.Options{})
	assert.Equal(t, driver.FunctionLimits{MaxThreads: 64}, r.function("literals").Limits())
	assert.Equal(t, driver.FunctionLimits{MaxThreads: 9 * 32}, r.function("numbered<int, 9, false>").Limits())
	assert.Equal(t, driver.FunctionLimits{MaxThreads: 1024, StaticShared: 4 + 24 + 8 + 16 + 4 + 4 + 4}, r.function("shared_forms<int>").Limits())

	for name, change := range map[string]func(*driver.Launch){
		"threads":     func(l *driver.Launch) { l.Block[1] = 2 },
		"no blocks":   func(l *driver.Launch) { l.Grid[2] = 0 },
		"shared":      func(l *driver.Launch) { l.SharedBytes = 1 << 20 },
		"cooperative": func(l *driver.Launch) { l.Cooperative, l.Grid[0] = true, 1000 },
	} {
		l := r.prepare("literals", 1, 64, r.ints(1))
		change(l)
		require.ErrorIs(t, r.stream.Launch(l), errclass.ErrInvalid, name)
	}
}

func TestSignatureAndLayout(t *testing.T) {
	r := openLanguage(t, cpu.Options{})
	k, err := signature.FindKernel(r.module.Kernels(), "layout")
	require.NoError(t, err)
	assert.Equal(t, "layout(double* out, char c, Mixed m, float4 v, bool b, Mode mode, size_t n)", string(bytes.ReplaceAll([]byte(k.String()), []byte("const "), nil)))
	assert.Equal(t, ctype.Vector, k.Params[3].Type.Kind)
	require.Len(t, k.Params[2].Type.Fields, 3)
	assert.Equal(t, 16, k.Params[2].Type.Fields[2].Offset)

	type mixed struct {
		C int8
		_ [7]byte
		D float64
		S [4]int16
	}
	out := r.ints(2)
	r.run("layout", 1, 1, out, int8(1), mixed{C: 2, D: 4, S: [4]int16{2: 8}}, [4]float32{3: 16}, true, int16(32), uint64(1<<40))
	assert.Equal(t, []float64{64 + 1<<40}, download[float64](r, out, 1))
}

func TestGlobals(t *testing.T) {
	r := openLanguage(t, cpu.Options{})
	var names []string
	for _, g := range r.module.Globals() {
		names = append(names, g.Name)
	}
	assert.Equal(t, []string{"chosen", "config::weights", "constructed", "counter", "only_host_writes", "per_type<short>", "pointer"}, names)
	assert.Equal(t, "float[2][3]", r.module.Globals()[1].Type.String())

	scalar, weights, counter := r.global("only_host_writes"), r.global("weights"), r.global("counter")
	require.NoError(t, r.stream.Upload(scalar, bytesOf([]int32{100})))
	require.NoError(t, r.stream.Fill(driver.StridedFill{Dst: weights, Pattern: bytesOf([]float32{20}), Shape: []int{6}, Strides: []int{4}}))
	out := r.ints(1)
	r.run("globals", 1, 1, out, scalar)
	assert.Equal(t, []int32{100 + 20 + 100 + 1 + 3}, download[int32](r, out, 1))
	assert.Equal(t, int32(1), *(*int32)(unsafe.Add(nil, counter)))

	at, err := r.device.Locate(weights + 23)
	require.NoError(t, err)
	assert.Equal(t, driver.Location{Kind: driver.Device, Base: weights, Bytes: 24, Ordinal: -1, Reachable: true}, at)
	at, err = r.device.Locate(counter)
	require.NoError(t, err)
	assert.Equal(t, driver.Managed, at.Kind)

	// A second load has variables of its own, and can use the first's.
	first := r.module
	r.load(r.source)
	r.run("globals", 1, 1, out, scalar)
	assert.Equal(t, []int32{1 + 100 + 3}, download[int32](r, out, 1))
	require.NoError(t, first.Unload())
}

func TestPrintf(t *testing.T) {
	var output bytes.Buffer
	openLanguage(t, cpu.Options{Output: &output}).run("prints", 1, 2, 40)
	assert.Equal(t, "0: text 1.5 1099511627776%\n1: text 1.5 1099511627776%\n", output.String())
}

func TestThreeDimensions(t *testing.T) {
	r := openLanguage(t, cpu.Options{})
	const n = 2 * 3 * 4 * 5 * 3 * 7
	out := r.ints(n)
	l := r.prepare("indices", 1, 1, out)
	l.Grid, l.Block = [3]uint32{2, 3, 4}, [3]uint32{5, 3, 7}
	require.NoError(t, r.try(l))
	assert.Equal(t, tabulate(n, func(i int) int32 { return int32(i) }), download[int32](r, out, n))
}

func TestOptionsAreOnlyText(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "-a b;$(c)")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "disk.h"), []byte("#define DISK 100\n"), 0o600))
	var output bytes.Buffer
	r := open(t, cpu.Options{Output: &output})
	r.load(object.Source{
		Name: `my\kernel -o $HOME.cu`, IncludeDirs: []string{dir}, Flags: []string{"-DFLAG=3", "--fmad=false"},
		Defines: map[string]string{"TEXT": `"$(echo a) ; 'b'"`},
		Headers: map[string]string{"sub/memory.h": "\n__device__ void fail(int *p) { *p = 1; }"},
		Text: `#include "disk.h"
			#include "sub/memory.h"
			__global__ void k(int *p) { printf("%s %s %d", TEXT, __FILE__, DISK + FLAG); fail(p); }`,
	})
	var fault *faultError
	require.ErrorAs(t, r.try(r.prepare("k", 1, 1, driver.Ptr(0))), &fault)
	assert.Equal(t, `$(echo a) ; 'b' my\kernel -o $HOME.cu 103`, output.String())
	assert.Equal(t, "sub/memory.h", fault.File)
	assert.Equal(t, 2, fault.Line)
}

func TestUnsupportedConstructsAreNamed(t *testing.T) {
	r := open(t, cpu.Options{})
	for name, text := range map[string]string{
		"kernel.cu:2: the CPU device cannot run inline PTX": "__device__ int lane() { int i;\n" +
			`asm("mov.u32 %0, %%laneid;" : "=r"(i)); return i; } __global__ void k(int *p) { *p = lane(); }`,
		"wmma":                "#include <mma.h>",
		"CUB":                 "#include <cub/cub.cuh>",
		"Thrust":              "#include <thrust/complex.h>",
		"textures":            "__global__ void k(cudaTextureObject_t t, float *p) { *p = tex2D<float>(t, 0, 0); }",
		"surfaces":            "__global__ void k(cudaSurfaceObject_t s) { surf2Dwrite(1, s, 0, 0,\ncudaBoundaryModeTrap); }",
		"clusters":            "__global__ void __cluster_dims__(2, 1, 1) k() {}",
		"dynamic parallelism": "__global__ void child() {} __global__ void k(int n) { if (n) child<<<1, 1>>>(); }",
	} {
		_, err := r.device.Compile(context.Background(), object.Request{Source: object.Source{Text: text}})
		require.ErrorIs(t, err, errclass.ErrNotSupported, name)
		require.ErrorContains(t, err, name)
	}
	_, err := r.device.Load(&object.Code{Images: []object.Image{{Format: object.Cubin}}})
	require.ErrorIs(t, err, errclass.ErrNotSupported)
	assert.ErrorContains(t, err, "cubin")
}

// The messages are NVRTC's where it is installed, so only what both compilers say is checked.
func TestCompileErrors(t *testing.T) {
	r := open(t, cpu.Options{})
	for _, c := range []struct {
		text, mentions string
		line           int
	}{
		{"__global__ void k(int *p) {\n  *p = missing;\n}", "missing", 2},
		{"__global__ void k() {}\nint main() { k<<<1, 1>>>(); }", "host functions are not allowed", 2},
		{"\n\n#include <iostream>", "iostream", 3},
		{"__global__ void k() { __shared__ int s[20000]; s[threadIdx.x] = 1; }", "too much shared data", 0},
		{"__device__ int f(); __global__ void k(int *p) { *p = f(); }", "not defined", 0},
		{"__device__ volatile int seed; __device__ int f() { return seed; } __device__ int x = f();", "initializ", 0},
	} {
		_, err := r.device.Compile(context.Background(), object.Request{Source: object.Source{Text: c.text}})
		var refusal *errclass.CompileError
		require.ErrorAs(t, err, &refusal, c.text)
		require.NotErrorIs(t, err, errclass.ErrNotSupported, c.text)
		assert.Contains(t, refusal.Log, c.mentions)
		require.NotEmpty(t, refusal.Diagnostics, c.text)
		if d := refusal.Diagnostics[0]; c.line > 0 {
			assert.Equal(t, []any{"kernel.cu", c.line, "error"}, []any{d.File, d.Line, d.Severity})
			assert.Contains(t, c.text, d.SourceLine)
			assert.NotEmpty(t, d.SourceLine)
		}
	}
}

func TestWhatOnlyNVRTCAcceptsIsNotSupported(t *testing.T) {
	const jump = "__global__ void k(int *p) { if (*p) goto end; auto a = 2; *p = a; end:; }"
	if accepted, _ := compile.Check(t.Context(), object.Source{Text: jump}, false); !accepted {
		t.Skip("needs NVRTC")
	}
	r := open(t, cpu.Options{})
	for text, unsupported := range map[string]bool{jump: true, "#ifdef __GOCUDA_CPU__\nmistake\n#endif\n;": false} {
		_, err := r.device.Compile(t.Context(), object.Request{Source: object.Source{Text: text}})
		var refusal *errclass.CompileError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, unsupported, errors.Is(err, errclass.ErrNotSupported), err)
	}
}

func TestBadInstantiationIsNamed(t *testing.T) {
	_, err := open(t, cpu.Options{}).device.Compile(context.Background(), object.Request{Source: object.Source{
		Text: "template <class T> __global__ void k() {}", Instantiate: []string{"k<int>", "missing<int>"},
	}})
	var refusal *errclass.CompileError
	require.ErrorAs(t, err, &refusal)
	assert.ErrorContains(t, err, "missing<int>")
}

func TestLoadCompilesKeptSource(t *testing.T) {
	r := open(t, cpu.Options{})
	m, err := r.device.Load(&object.Code{Source: &object.Source{Text: "__global__ void k() { int idle; }"}})
	require.NoError(t, err)
	assert.Len(t, m.Kernels(), 1)
	assert.Contains(t, m.Log(), "idle")

	r.load(object.Source{Text: "struct nothing;"})
	assert.Empty(t, r.module.Kernels())
}

func TestMissingCompiler(t *testing.T) {
	assert.Regexp(t, `^(g|clang)\+\+ \d+\.\d+ at /`, cpu.Describe())
	t.Setenv("PATH", t.TempDir())
	for _, chosen := range []string{"", "g++ -O3"} {
		t.Setenv("GOCUDA_CXX", chosen)
		_, err := cpu.Open(cpu.Options{})
		require.ErrorIs(t, err, errclass.ErrNotSupported)
		require.ErrorContains(t, err, "clang++")
		assert.Contains(t, cpu.Describe(), "GOCUDA_CXX")
	}
}
