package signature

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

const hostPrelude = `
#define __global__ __attribute__((used))
#define __device__ __attribute__((used))
#define __constant__
#define __noinline__
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) double2 { double x, y; };
struct int3 { int x, y, z; };
#include "types.cu"
struct Empty {};
struct Holder : Empty { static int shared; struct Inner { short s; } inner; };
struct Virtual : virtual Base { int v; };
struct __attribute__((packed)) Packed { char c; int i; };
Virtual instance;
void extras(Holder holder, Virtual *derived, Packed packed, _Complex float z) {}
`

func TestHostCompilers(t *testing.T) {
	for _, compiler := range []string{"g++", "clang++"} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(compiler); err != nil || runtime.GOOS != "linux" {
				t.Skip("needs Linux and", compiler)
			}
			dir := t.TempDir()
			source, output := filepath.Join(dir, "host.cc"), filepath.Join(dir, "host.o")
			require.NoError(t, os.WriteFile(source, []byte(hostPrelude), 0o600))
			log, err := exec.Command(compiler, "-std=c++17", "-g", "-O1", "-w", "-Itestdata", "-c", source, "-o", output).CombinedOutput()
			require.NoError(t, err, "%s", log)
			file, err := elf.Open(output)
			require.NoError(t, err)
			defer file.Close()
			data, err := file.DWARF()
			require.NoError(t, err)

			r := NewReader(data, 1<<16)
			found := make(map[string]ctype.Kernel)
			var table *ctype.Type
			require.NoError(t, r.walk(func(e *dwarf.Entry, _ int) bool {
				name := text(r.holder(e, dwarf.AttrName), dwarf.AttrName)
				if e.Tag == dwarf.TagSubprogram && !flag(e, dwarf.AttrDeclaration) {
					params, err := r.Params(e)
					require.NoError(t, err)
					found[name] = ctype.Kernel{Name: name, Params: params}
				} else if e.Tag == dwarf.TagVariable && name == "table" {
					table, err = r.Variable(e)
					require.NoError(t, err)
				}
				return true
			}))
			checkLayouts(t, slices.Collect(maps.Values(found)))
			assert.Equal(t, "float[4][2]", table.String())
			assert.Equal(t, fullKernels[4], found["records"].String())
			assert.Len(t, found["variadic<int, float>"].Params, 2)
			assert.Equal(t, []string{
				"struct2/2{inner@0 struct2/2{s@0 int2/2}}", "pointer8/8[opaque16/0]", "struct5/1{c@0 integer1/1, i@1 int4/4}", "vector8/8[float4/4]",
			}, paramLayouts(found["extras"]))
			assert.Equal(t, "Holder::Inner", found["extras"].Params[0].Type.Fields[0].Type.Name)
		})
	}
}

// The static assertions hold the expected sizes and alignments against NVIDIA's headers.
func TestLibraryTypesAgreeWithHeaders(t *testing.T) {
	compiler, err := nvrtc.Open(0)
	if err != nil {
		t.Skip(err)
	}
	dirs := locate.Headers(compiler.Path, compiler.Version/1000)
	if len(dirs) == 0 {
		t.Skip("needs CUDA's headers")
	}
	source := `
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#include <cuComplex.h>
#include <cuda/std/complex>
struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; };
typedef CUtensorMap_st CUtensorMap;
__managed__ int counter;
extern "C" __global__ void k(__half h, __nv_bfloat162 b, cuFloatComplex c, cuda::std::complex<double> z,
                             const __grid_constant__ CUtensorMap map, double4 *unused) {}
`
	names := []string{"dim3", "__half", "__half2", "__nv_bfloat16", "__nv_bfloat162", "cuda::std::complex<float>", "cuda::std::complex<double>"}
	for stem := range laneTypes {
		names = append(names, stem+"1", stem+"2", stem+"3", stem+"4")
	}
	if compiler.Version >= 13000 {
		names = append(names, "double4_16a", "longlong4_32a")
	}
	for _, name := range names {
		known := libraryType(name)
		source += fmt.Sprintf("static_assert(sizeof(%[1]s) == %[2]d && alignof(%[1]s) == %[3]d, %[1]q);\n", name, known.Size, known.Align)
	}
	options := []string{"-arch=sm_90", "-G", "-w"}
	for _, dir := range dirs {
		options = append(options, "-I"+dir)
	}
	out, err := compiler.Compile(t.Context(), nvrtc.Job{Name: "library.cu", Text: source, Options: options, Format: object.Cubin})
	require.NoError(t, err)

	kernels, globals, err := FromDebug(out.Data)
	require.NoError(t, err)
	require.Len(t, kernels, 1)
	assert.Equal(t, []string{
		"half2/2", "vector4/4[bfloat162/2]", "vector8/8[float4/4]", "vector16/16[float8/8]",
		"struct128/64{opaque@0 array128/8[uint8/8]}", "pointer8/8[vector32/16[float8/8]]",
	}, paramLayouts(kernels[0]))
	assert.Equal(t, []string{"counter int"}, spellGlobals(globals), "the headers' own constants are left out")
}

func paramLayouts(k ctype.Kernel) (all []string) {
	for _, p := range k.Params {
		all = append(all, layout(p.Type))
	}
	return all
}
