package compile

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/signature"
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/internal/test/abitest"
)

const saxpy = `__global__ void saxpy(float a, const float *x, float *y, size_t n) {
	size_t i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n) y[i] += a * x[i];
}
`

func TestSignaturesInEveryFormat(t *testing.T) {
	const text = `
namespace ns { template <typename T, int N> __global__ void scale(T *data, T by) { data[N] *= by; } }
template <typename T> __device__ T table[4];
extern "C" __global__ void plain(gocuda::view<const float, 2> in, gocuda::view<float, 1> out) { out[in.size()] = in(1, in.extent(0)); }
namespace { __global__ void hidden(short *s) { *s = 1; } }
#ifdef __CUDACC_DEBUG__
__global__ void tellsApart(float *f) {}
#else
extern "C" __global__ void tellsApart(int *i) { *i = 1; }
#endif`
	eachToolkit(t, func(t *testing.T, _ *nvrtc.Compiler) {
		for format, arch := range map[object.Format]string{object.Cubin: "sm_90a", object.PTX: "compute_90a", object.LTOIR: "sm_90a"} {
			src := object.Source{Text: text, Instantiate: []string{"ns::scale<double, 1 + 2>", "&table<int>"}}
			code, err := Compile(t.Context(), object.Request{Source: src, Arch: "sm_90a", Format: format}, 0)
			require.NoError(t, err, format)
			image := code.Images[0]
			assert.Equal(t, format, image.Format)
			assert.Equal(t, arch, image.Arch)
			require.NoError(t, object.Validate(image))

			scale := kernel(t, code, "ns::scale<double, 1 + 2>")
			assert.Equal(t, "by", scale.Params[1].Name, format)
			assert.Equal(t, 8, scale.Params[1].Type.Size)
			assert.Equal(t, ctype.View, kernel(t, code, "plain").Params[0].Type.Kind)
			assert.Equal(t, "s", kernel(t, code, "hidden").Params[0].Name)
			assert.Equal(t, ctype.Int, kernel(t, code, "tellsApart").Params[0].Type.Elem.Kind)
			table, err := signature.FindGlobal(image.Globals, "&table<int>")
			require.NoError(t, err, format)
			assert.Equal(t, 16, table.Type.Size)
		}
	})
}

func TestSignaturesWithoutDebugBuild(t *testing.T) {
	needNVRTC(t)
	// PTX may call a function that is defined nowhere; the debug cubin cannot.
	text := "extern __device__ float elsewhere();\n__global__ void k(const float *x, float *y) { *y = *x + elsewhere(); }"
	code, err := Compile(t.Context(), object.Request{Source: object.Source{Text: text}, Arch: "compute_80"}, 0)
	require.NoError(t, err)
	params := kernel(t, code, "k").Params
	require.Len(t, params, 2)
	assert.True(t, params[0].Type.Elem.Const)
}

func TestTargets(t *testing.T) {
	eachToolkit(t, func(t *testing.T, c *nvrtc.Compiler) {
		code, err := Compile(t.Context(), object.Request{Source: object.Source{Text: saxpy}}, 0)
		require.NoError(t, err)
		assert.Equal(t, target{arch: c.Archs[0], virtual: true}.name(), code.Images[0].Arch)
		assert.Empty(t, code.Log)

		code, err = Compile(t.Context(), object.Request{Source: object.Source{Text: saxpy}, Arch: "sm_500"}, 0)
		require.NoError(t, err)
		assert.Equal(t, object.PTX, code.Images[0].Format)
		assert.Contains(t, code.Log, "does not know sm_500")

		for _, arch := range []string{"sm_35", "sm_500a"} {
			_, err = Compile(t.Context(), object.Request{Source: object.Source{Text: saxpy}, Arch: arch}, 0)
			require.ErrorIs(t, err, errclass.ErrNotSupported)
			assert.Contains(t, err.Error(), arch)
		}
	})
	for _, arch := range []string{"90", "sm90", "sm_", "sm_090", "sm_90aa", "sm_90 -G", "SM_90", "sm_-90", "lto_90"} {
		require.ErrorIs(t, CheckTarget(arch, ""), errclass.ErrInvalid, arch)
	}
	require.ErrorIs(t, CheckTarget("compute_90", object.Cubin), errclass.ErrInvalid)
	require.ErrorIs(t, CheckTarget("sm_90", object.Fatbin), errclass.ErrInvalid)
}

func TestCompilerSuitsDriverAndGPU(t *testing.T) {
	prefixes := map[int]string{}
	eachToolkit(t, func(_ *testing.T, c *nvrtc.Compiler) { prefixes[c.Version/1000] = os.Getenv("GOCUDA_PATH") })
	if prefixes[12] == "" || prefixes[13] == "" {
		t.Skip("needs CUDA 12 and 13 in GOCUDA_TEST_TOOLKITS")
	}
	t.Setenv("GOCUDA_CACHE", t.TempDir())
	t.Setenv("GOCUDA_PATH", prefixes[13]+":"+prefixes[12])
	req := object.Request{Source: object.Source{Text: saxpy}, Arch: "compute_80"}
	code, err := Compile(t.Context(), req, 13000)
	require.NoError(t, err)
	assert.Contains(t, string(code.Images[0].Data), "release 13.")
	code, err = Compile(t.Context(), req, 12040)
	require.NoError(t, err)
	assert.Contains(t, string(code.Images[0].Data), "release 12.")
	assert.Contains(t, code.Log, "supports only CUDA 12.4")

	req.Arch = "compute_70"
	code, err = Compile(t.Context(), req, 13000)
	require.NoError(t, err)
	assert.Contains(t, string(code.Images[0].Data), "release 12.")

	library, _, err := locate.Find(locate.NVRTC, 0)
	require.NoError(t, err)
	t.Setenv("GOCUDA_NVRTC", library)
	_, err = Compile(t.Context(), req, 12040)
	require.ErrorIs(t, err, errclass.ErrNotSupported)
	assert.Contains(t, err.Error(), "CUDA 13, but the driver supports only CUDA 12.4")
}

func TestDiagnostics(t *testing.T) {
	eachToolkit(t, func(t *testing.T, _ *nvrtc.Compiler) {
		refusal := refusalOf(t, object.Source{Name: "déjà (1).cu", Text: "__global__ void k(gocuda::view<int, 1> v) {\n v[0] = nope; // caf\xe9\n}"})
		assert.Equal(t, []errclass.Diagnostic{{
			File: "déjà (1).cu", Line: 2, Column: 9, Severity: "error",
			Message: `identifier "nope" is undefined`, SourceLine: " v[0] = nope; // caf\ufffd",
		}}, refusal.Diagnostics)

		refusal = refusalOf(t, object.Source{Text: "#include \"a/b.h\"", Headers: map[string]string{"a/b.h": "\n\n#error stop"}})
		assert.Equal(t, "a/b.h", refusal.Diagnostics[0].File)
		assert.Equal(t, 3, refusal.Diagnostics[0].Line)

		refusal = refusalOf(t, object.Source{Text: "extern __device__ int f();\n__global__ void k(int *p) { *p = f(); }"})
		assert.Contains(t, refusal.Diagnostics[0].Message, "Unresolved extern")
		assert.Contains(t, refusal.Hint, "Link")

		for text, hint := range map[string]string{
			"#include <vector>":           "host code",
			"int main() { return 0; }":    "__device__",
			"#include \"mine.h\"":         "IncludeDirs",
			"#include <cub/absent.cuh>":   "cuda-cccl",
			"__device__\u00a0int\u00a0x;": "ASCII",
		} {
			assert.Contains(t, refusalOf(t, object.Source{Text: text}).Hint, hint, text)
		}
		assert.Contains(t, refusalOf(t, object.Source{Text: saxpy, Instantiate: []string{"absent<int>"}}).Log, "absent")
	})
}

func TestOptions(t *testing.T) {
	eachToolkit(t, func(t *testing.T, _ *nvrtc.Compiler) {
		ptx := func(src object.Source) (string, error) {
			src.Text = "__global__ void k(float *x) { int unused; *x = sinf(*x) + TWICE(N) EMPTY; }"
			src.Defines = map[string]string{"N": "1 + 1", "TWICE(x)": "(2 * (x))", "EMPTY": ""}
			code, err := Compile(t.Context(), object.Request{Source: src, Arch: "compute_80"}, 0)
			if err != nil {
				return "", err
			}
			assert.Contains(t, code.Log, `"unused" was declared but never referenced`)
			assert.Equal(t, "x", kernel(t, code, "k").Params[0].Name)
			return string(code.Images[0].Data), nil
		}
		text, err := ptx(object.Source{FastMath: true, Flags: []string{"-lineinfo", "-Xptxas", "-O3", "--maxrregcount=32"}})
		require.NoError(t, err)
		assert.Contains(t, text, "sin.approx")
		assert.Contains(t, text, "0f40800000", "4.0")
		for _, flag := range []string{"--no-such-option", "-arch=sm_75", "-I", "-G\x00"} {
			_, err = ptx(object.Source{Flags: []string{flag}})
			require.ErrorIs(t, err, errclass.ErrInvalid, flag)
		}
	})
}

func TestStandInHeaders(t *testing.T) {
	var includes string
	for name := range standIns() {
		if isStandIn(name) {
			includes += "#include <" + name + ">\n"
		}
	}
	const uses = `
struct Pair { char c; int64_t i; };
static_assert(offsetof(Pair, i) == 8 && sizeof(std::uintptr_t) == 8 && sizeof(CUtensorMap) == 128, "");
static_assert(INT64_MIN + INT64_MAX == -1 && UINT32_MAX == 0xffffffffu && UINT64_C(1) << 63 > 0 && INT_MAX == 0x7fffffff && CHAR_BIT == 8, "");
static_assert(FLT_MAX == 0x1.fffffep127f && FLT_MIN == 0x1p-126f && FLT_EPSILON == 0x1p-23f, "");
static_assert(DBL_MAX == 0x1.fffffffffffffp1023 && DBL_MIN == 0x1p-1022 && DBL_EPSILON == 0x1p-52, "");
static_assert(M_PI == 0x1.921fb54442d18p1 && INFINITY > FLT_MAX && HUGE_VAL > DBL_MAX && CUDART_VERSION >= 12000, "");
__global__ void k(float *x, std::size_t n, uint8_t *p) {
	assert(p != NULL);
	printf("%f", std::isnan(*x) ? NAN : std::max(std::sqrt(*x), std::abs(*x)));
	std::memset(new (p) Pair, 0, n);
}`
	eachToolkit(t, func(t *testing.T, _ *nvrtc.Compiler) {
		code, err := Compile(t.Context(), object.Request{Source: object.Source{Text: includes + uses}, Arch: "sm_80"}, 0)
		require.NoError(t, err)
		assert.Empty(t, code.Log)
	})
}

func TestNVIDIAHeaders(t *testing.T) {
	const ours = "#include <stdint.h>\n#include <limits.h>\n#include <float.h>\n#include <math.h>\n#include <cuda.h>\n#include <cuda_runtime.h>\n#include <algorithm>\n"
	const theirs = "#include <cuda/std/cstdint>\n#include <cuda/std/climits>\n#include <cuda/std/cfloat>\n#include <limits>\n#include <type_traits>\n"
	const limits = "static_assert(std::numeric_limits<int64_t>::max() == INT64_MAX && std::is_same<uint64_t, cuda::std::uint64_t>::value, \"\");\n"
	const libraries = `
#include <cuda_fp16.h>
#include <cooperative_groups.h>
#include <cooperative_groups/scan.h>
#include <cub/cub.cuh>
__global__ void k(__half *h) {
	__shared__ cub::WarpReduce<float>::TempStorage storage;
	float sum = cub::WarpReduce<float>(storage).Sum(__half2float(h[cooperative_groups::this_thread_block().thread_rank()]));
	*h = __float2half(std::min(sum, FLT_MAX));
}`
	eachToolkit(t, func(t *testing.T, c *nvrtc.Compiler) {
		hasCUB := func(dir string) bool { _, err := os.Stat(filepath.Join(dir, "cub")); return err == nil }
		if !slices.ContainsFunc(locate.Headers(c.Path, c.Version/1000), hasCUB) {
			t.Skip("CCCL is not installed")
		}
		code, err := Compile(t.Context(), object.Request{Source: object.Source{Text: ours + theirs + limits}}, 0)
		require.NoError(t, err)
		assert.Empty(t, code.Log)
		// Only the front end runs: it is what headers concern, and much the quickest.
		_, _, err = run(t.Context(), object.Source{Text: theirs + ours + limits + libraries}, job{target: target{arch: 90, virtual: true}, checkOnly: true})
		require.NoError(t, err)
	})
}

func TestCheck(t *testing.T) {
	needNVRTC(t)
	require.NoError(t, checkError(t, object.Source{Text: saxpy}, false))
	require.NoError(t, checkError(t, object.Source{Text: "#include <cub/absent.cuh>"}, false), "the CPU device may have its own")
	var refusal *errclass.CompileError
	require.ErrorAs(t, checkError(t, object.Source{Text: "int host() { return 1; }\n__global__ void k() { host(); }"}, false), &refusal)
	require.ErrorAs(t, checkError(t, object.Source{Text: saxpy, Instantiate: []string{"saxpy<int>"}}, false), &refusal)

	t.Setenv("GOCUDA_NVRTC", filepath.Join(t.TempDir(), "absent.so"))
	require.NoError(t, checkError(t, object.Source{Text: "not C++"}, false))
}

func TestDeepNestingDoesNotCrash(t *testing.T) {
	needNVRTC(t)
	const depth = 1 << 15 // the most that package source lets through
	text := "__device__ int x = " + strings.Repeat("(", depth) + "1" + strings.Repeat(")", depth) + ";"
	require.NoError(t, checkError(t, object.Source{Text: text}, false))
}

func TestIdenticalCompilesRunOnce(t *testing.T) {
	needNVRTC(t)
	t.Setenv("GOCUDA_CACHE", "off")
	release := holdSlots(t)
	codes := make([]*object.Code, 8)
	req := object.Request{Source: object.Source{Text: saxpy}, Arch: "sm_80"}
	var wg sync.WaitGroup
	for i := range codes {
		wg.Add(1)
		go func() {
			defer wg.Done()
			var err error
			codes[i], err = Compile(t.Context(), req, 0)
			assert.NoError(t, err)
		}()
	}
	// One caller giving up leaves the others their result.
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := Compile(ctx, req, 0)
	release()
	wg.Wait()
	require.ErrorIs(t, err, context.DeadlineExceeded)
	for _, code := range codes {
		assert.Same(t, &codes[0].Images[0], &code.Images[0])
	}
}

// holdSlots keeps NVRTC from running.
func holdSlots(t *testing.T) (release func()) {
	var held []func()
	for range max(2, runtime.NumCPU()) {
		release, err := nvrtcSlots.Acquire(t.Context())
		require.NoError(t, err)
		held = append(held, release)
	}
	return func() {
		for _, release := range held {
			release()
		}
	}
}

func eachToolkit(t *testing.T, test func(*testing.T, *nvrtc.Compiler)) {
	prefixes := abitest.Toolkits()
	if len(prefixes) == 0 {
		prefixes = []string{os.Getenv("GOCUDA_PATH")}
	}
	for _, prefix := range prefixes {
		t.Run(filepath.Base(prefix), func(t *testing.T) {
			t.Setenv("GOCUDA_PATH", prefix)
			test(t, needNVRTC(t))
		})
	}
}

// needNVRTC also gives the test an empty cache.
func needNVRTC(t testing.TB) *nvrtc.Compiler {
	c, err := nvrtc.Open(0)
	if err != nil {
		t.Skip(err)
	}
	t.Setenv("GOCUDA_CACHE", t.TempDir())
	return c
}

func checkError(t *testing.T, src object.Source, noCache bool) error {
	_, err := Check(t.Context(), src, noCache)
	return err
}

func refusalOf(t *testing.T, src object.Source) *errclass.CompileError {
	t.Helper()
	_, err := Compile(t.Context(), object.Request{Source: src, Arch: "sm_80"}, 0)
	var refusal *errclass.CompileError
	require.ErrorAs(t, err, &refusal)
	return refusal
}

func kernel(t *testing.T, code *object.Code, name string) ctype.Kernel {
	t.Helper()
	k, err := signature.FindKernel(code.Images[0].Kernels, name)
	require.NoError(t, err)
	return k
}
