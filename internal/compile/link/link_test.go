package link

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/signature"
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/internal/test/abitest"
)

const (
	caller = `
extern __device__ float twice(float);
struct Pair { float a; int b; };
__device__ Pair setting;
__constant__ int unread[3];
extern "C" __global__ void apply(const float *in, float *out, Pair p) { *out = twice(*in) + p.a + setting.b; }
template <typename T> __global__ void generic(T *x) { *x = twice(*x); }`
	callee = `__device__ __noinline__ float twice(float x) { return 2 * x; }`
)

func TestSignaturesSurvive(t *testing.T) {
	eachToolkit(t, func(t *testing.T) {
		for _, c := range []struct{ first, second, out object.Format }{
			{object.Cubin, object.PTX, object.Cubin}, {object.LTOIR, object.Cubin, object.Cubin},
			{object.LTOIR, object.LTOIR, object.Cubin}, {object.LTOIR, object.LTOIR, object.PTX},
		} {
			req := Request{Settings: Settings{Format: c.out, MaxRegisters: 32}, Name: "all"}
			req.Codes = []*object.Code{build(t, caller, "sm_90", c.first), build(t, callee, "sm_90", c.second)}
			code, err := Link(t.Context(), req)
			require.NoError(t, err, c)
			require.Len(t, code.Images, 1)
			image := code.Images[0]
			require.NoError(t, object.Validate(image))
			assert.Equal(t, map[object.Format]string{object.Cubin: "sm_90", object.PTX: "compute_90"}[c.out], image.Arch)

			apply, err := signature.FindKernel(image.Kernels, "apply")
			require.NoError(t, err, c)
			assert.True(t, apply.Params[0].Type.Elem.Const, c)
			assert.Equal(t, "b", apply.Params[2].Type.Fields[1].Name, c)
			_, err = signature.FindKernel(image.Kernels, "generic<decltype(1.0)>")
			require.NoError(t, err, c)
			setting, err := signature.FindGlobal(image.Globals, "setting")
			require.NoError(t, err, c)
			assert.Len(t, setting.Type.Fields, 2, c)

			again, err := Link(t.Context(), req)
			require.NoError(t, err)
			assert.Equal(t, code, again, "from the cache")
		}
	})
}

func TestRefusals(t *testing.T) {
	eachToolkit(t, func(t *testing.T) {
		cubin := Settings{Format: object.Cubin}
		for _, format := range []object.Format{object.Cubin, object.LTOIR} {
			var refusal *errclass.CompileError
			_, err := Link(t.Context(), Request{Settings: cubin, Codes: []*object.Code{build(t, caller, "sm_90", format)}})
			require.ErrorAs(t, err, &refusal, format)
			assert.Contains(t, refusal.Log, "twice")
			assert.Contains(t, refusal.Hint, "defines it")
			assert.NotEmpty(t, refusal.Diagnostics)

			twice, again := build(t, callee, "sm_90", format), build(t, callee, "sm_90", format)
			if format == object.Cubin {
				again = build(t, callee, "sm_90", object.PTX)
			}
			_, err = Link(t.Context(), Request{Settings: cubin, Codes: []*object.Code{build(t, caller, "sm_90", format), twice, again}})
			require.ErrorAs(t, err, &refusal, format)
			assert.Contains(t, refusal.Log, "twice")
		}
		_, err := Link(t.Context(), Request{Settings: Settings{Format: object.Cubin, Flags: []string{"-nonsense"}}, Codes: []*object.Code{build(t, callee, "sm_90", object.Cubin)}})
		require.ErrorIs(t, err, errclass.ErrInvalid)
		assert.Contains(t, err.Error(), "-nonsense")
	})
}

// A failed link leaves state in its thread that would crash a later one.
func TestConcurrentLinksAmongFailures(t *testing.T) {
	eachToolkit(t, func(t *testing.T) {
		var wg sync.WaitGroup
		for i := range 16 {
			format := []object.Format{object.Cubin, object.LTOIR}[i/2%2]
			codes := []*object.Code{build(t, caller, "sm_90", format), build(t, callee, "sm_90", format)}
			wg.Add(1)
			go func() {
				defer wg.Done()
				_, err := Link(t.Context(), Request{Settings: Settings{Format: object.Cubin}, Codes: codes[:1+i%2], NoCache: true})
				assert.Equal(t, i%2 == 1, err == nil, err)
			}()
		}
		wg.Wait()
	})
}

func TestPlan(t *testing.T) {
	code := func(format object.Format, archs ...string) *object.Code {
		c := &object.Code{}
		for _, arch := range archs {
			c.Images = append(c.Images, object.Image{Format: format, Arch: arch})
		}
		return c
	}
	for name, c := range map[string]struct {
		arch  string
		codes []*object.Code
		want  []string
	}{
		"common cubins":     {"", []*object.Code{code(object.Cubin, "sm_75", "sm_80", "sm_90"), code(object.Cubin, "sm_80", "sm_90")}, []string{"sm_80", "sm_90"}},
		"older LTO-IR":      {"", []*object.Code{code(object.LTOIR, "sm_80"), code(object.LTOIR, "sm_90")}, []string{"sm_90"}},
		"specific features": {"sm_90", []*object.Code{code(object.Cubin, "sm_90a"), code(object.PTX, "compute_75")}, []string{"sm_90a"}},
		"nothing in common": {"", []*object.Code{code(object.Cubin, "sm_80"), code(object.Cubin, "sm_90")}, nil},
		"only virtual":      {"", []*object.Code{code(object.PTX, "compute_75")}, nil},
		"too new":           {"sm_80", []*object.Code{code(object.LTOIR, "sm_90")}, nil},
		"misspelt":          {"sm90", []*object.Code{code(object.Cubin, "sm_90")}, nil},
	} {
		jobs, err := Request{Settings: Settings{Arch: c.arch, Format: object.Cubin}, Codes: c.codes}.plan()
		var archs []string
		for _, job := range jobs {
			archs = append(archs, job.Arch)
		}
		assert.Equal(t, c.want, archs, name)
		assert.Equal(t, c.want == nil, err != nil, name)
	}
}

func TestFallbackDropsNoOption(t *testing.T) {
	req := Request{Fallback: func(Job) ([]byte, string, error) { return nil, "", errclass.ErrNoDriver }}
	for want, job := range map[string]Job{
		"link-time optimisation": {Inputs: []Input{{Image: object.Image{Format: object.LTOIR}}}},
		"-O1":                    {Settings: Settings{Flags: []string{"-O1"}}},
		"without a GPU":          {},
	} {
		_, _, err := req.fallBack(job, errclass.ErrNotSupported)
		require.ErrorIs(t, err, errclass.ErrNotSupported)
		assert.Contains(t, err.Error(), want)
	}
}

func eachToolkit(t *testing.T, test func(*testing.T)) {
	t.Setenv("GOCUDA_CACHE", t.TempDir())
	prefixes := abitest.Toolkits()
	if len(prefixes) == 0 {
		prefixes = []string{os.Getenv("GOCUDA_PATH")}
	}
	for _, prefix := range prefixes {
		t.Run(filepath.Base(prefix), func(t *testing.T) {
			t.Setenv("GOCUDA_PATH", prefix)
			for _, c := range []*locate.Component{locate.NVRTC, locate.NVJitLink} {
				if _, err := locate.OpenFor(c, 0); err != nil {
					t.Skip(err)
				}
			}
			test(t)
		})
	}
}

func build(t *testing.T, text, arch string, format object.Format) *object.Code {
	t.Helper()
	src := object.Source{Text: text, Relocatable: true}
	if text == caller {
		src.Instantiate = []string{"generic<decltype(1.0)>"}
	}
	code, err := compile.Compile(t.Context(), object.Request{Source: src, Arch: arch, Format: format}, 0)
	require.NoError(t, err)
	return code
}
