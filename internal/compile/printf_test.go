package compile

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/driver/printlimit"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/signature"
	"github.com/gocudacore/cuda/internal/object/usage"
)

func TestCodeThatPrintsCountsItsCalls(t *testing.T) {
	const text = `
#include <cstdio>
enum Colour { red };
static __device__ int calls;
namespace { __global__ void hidden(float x) { std::printf("%f %d\n", x, calls++); } }
static __global__ void printf_all_lines() { ::printf("bare\n"); }
__global__ void shown(char *s, size_t n) { printf("%s %p %llu %d\n", s, s, (unsigned long long)n, red); }`
	eachToolkit(t, func(t *testing.T, _ *nvrtc.Compiler) {
		for name, req := range map[string]object.Request{
			"cubin":        {},
			"PTX":          {Format: object.PTX},
			"relocatable":  {Source: object.Source{Relocatable: true}},
			"debug":        {Source: object.Source{Flags: []string{"-G"}}},
			"C++11":        {Source: object.Source{Flags: []string{"-std=c++11"}}},
			"with no seed": {Source: object.Source{Flags: []string{"--time=" + filepath.Join(t.TempDir(), "times")}}},
			"macros":       {Source: object.Source{Defines: map[string]string{"slots": "1", "most": "2", "counts": "3"}}},
		} {
			req.Text, req.Arch = text, "sm_90"
			if name == "C++11" {
				req.Text = `__global__ void shown(int n) { printf("%d\n", n); }`
			}
			code, err := Compile(t.Context(), req, 0)
			require.NoError(t, err, name)
			image := code.Images[0]
			assert.NotContains(t, code.Log, uncountedWarning, name)
			assert.True(t, bytes.Contains(image.Data, []byte(printlimit.Symbol)), name)
			assert.Equal(t, usage.Usage{Prints: true, NeedsPrintBuffer: true}, usage.Of(image.Format, image.Data, 90), name)

			kernels, globals, err := signature.FromImage(image.Format, image.Data)
			require.NoError(t, err)
			assert.ElementsMatch(t, symbols(image), symbols(object.Image{Kernels: kernels, Globals: globals}), name)
		}
	})
}

func symbols(image object.Image) (all []string) {
	for _, k := range image.Kernels {
		all = append(all, k.Symbol)
	}
	for _, g := range image.Globals {
		all = append(all, g.Symbol)
	}
	return all
}

func TestPrintfThatCannotBeCountedStillCompiles(t *testing.T) {
	const kernel = "\n" + `__global__ void k() { printf("bare\n"); }`
	eachToolkit(t, func(t *testing.T, _ *nvrtc.Compiler) {
		for text, warning := range map[string]string{
			saxpy: "",
			`extern "C" __device__ int printf(const char *, ...);` + kernel:          uncountedWarning,
			"#define printf(...) if (threadIdx.x == 0) printf(__VA_ARGS__)" + kernel: uncountedWarning,
			"#undef printf" + kernel: uncountedWarning,
			// Counting would rename these, which the host or another unit knows by their symbols.
			`namespace log1 { __global__ void printf(int) {} }` + kernel:                                      uncountedWarning,
			`namespace options { __device__ int printf; }` + kernel:                                           uncountedWarning,
			`struct Log { __device__ void printf(int); }; __global__ void j(Log l) { l.printf(1); }` + kernel: uncountedWarning,
		} {
			code, err := Compile(t.Context(), object.Request{Source: object.Source{Text: text, Relocatable: true}, Arch: "sm_90"}, 0)
			require.NoError(t, err)
			assert.Equal(t, warning, code.Log, text)
			assert.False(t, bytes.Contains(code.Images[0].Data, []byte(printlimit.Symbol)), text)
		}
	})
}
