package signature

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// fullKernels are the kernels of testdata/types.cu.
var fullKernels = []string{
	"large(Large l, short s)",
	"nothing()",
	"ns::scale<float, 3>(float* x, float a)",
	"plain(const float* x, index_t n, char c, bool b, void* v, int* r)",
	"records(ns::Particle p, ns::Mode mode, ns::Sign sign, Bits bits, Word w, Mixed* m, Block b)",
	"twice(double* x)",
	"twice(int* x)",
	"variadic<int, float>(int* p, float* p)",
	"vectors(float4 a, int3 b, const double2* c)",
	"views(gocuda::view<const float, 2> in, other::slice<int> out)",
}

var fullGlobals = []string{"ns::table float[4][2]", "origin Base", "primes const int[2]"}

// layouts has the parameters that every compiler must agree on, by kernel and name.
var layouts = map[[2]string]string{
	{"records", "p"}:    "struct48/16{id@0 int4/4, m@4 array24/4[array12/4[float4/4]], next@32 pointer8/8[struct0/0], tag@40 integer1/1}",
	{"records", "mode"}: "uint1/1",
	{"records", "sign"}: "int4/4",
	{"records", "bits"}: "union4/4{a@0 int4/4, b@0 int4/4}",
	{"records", "w"}:    "union4/4{i@0 int4/4, f@0 float4/4}",
	{"records", "m"}:    "pointer8/8[struct24/8{a@0 float4/4, b@8 vector8/8[float4/4], c@16 float8/8}]",
	{"records", "b"}:    "struct32/32{x@0 array32/4[float4/4]}",
	{"vectors", "a"}:    "vector16/16[float4/4]",
	{"vectors", "b"}:    "vector12/4[int4/4]",
	{"plain", "n"}:      "uint8/8",
	{"plain", "c"}:      "integer1/1",
	{"plain", "b"}:      "bool1/1",
	{"plain", "v"}:      "pointer8/8[void0/0]",
	{"views", "in"}:     "view40/8[float4/4]",
	{"views", "out"}:    "struct24/8{data@0 pointer8/8[int4/4], shape@8 array8/8[int8/8], strides@16 array8/8[int8/8]}",
	{"large", "l"}:      "struct5000/1{bytes@0 array5000/1[integer1/1]}",
}

// layout spells kind, size and alignment.
func layout(t *ctype.Type) string {
	s := fmt.Sprintf("%s%d/%d", t.Kind, t.Size, t.Align)
	if t.Elem != nil {
		s += "[" + layout(t.Elem) + "]"
	}
	var fields []string
	for _, f := range t.Fields {
		fields = append(fields, fmt.Sprintf("%s@%d %s", f.Name, f.Offset, layout(f.Type)))
	}
	if fields != nil {
		s += "{" + strings.Join(fields, ", ") + "}"
	}
	return s
}

func checkLayouts(t *testing.T, kernels []ctype.Kernel) {
	t.Helper()
	got := make(map[[2]string]string)
	for _, k := range kernels {
		for _, p := range k.Params {
			// Only the host's compilers record a field's own alignas.
			got[[2]string{k.Name, p.Name}] = strings.Replace(layout(p.Type), "integer1/8", "integer1/1", 1)
		}
	}
	for key, want := range layouts {
		assert.Equal(t, want, got[key], key)
	}
}

func fixture(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(append([]string{"testdata"}, path...)...))
	require.NoError(t, err)
	return data
}

func objectFixture(t testing.TB, name string) []byte {
	t.Helper()
	return fixture(t, "..", "..", "testdata", name)
}

func spellKernels(kernels []ctype.Kernel) (spelled []string) {
	for _, k := range kernels {
		spelled = append(spelled, k.String())
	}
	return spelled
}

func spellGlobals(globals []ctype.Global) (spelled []string) {
	for _, g := range globals {
		spelled = append(spelled, g.Name+" "+g.Type.String())
	}
	return spelled
}

func TestFromDebug(t *testing.T) {
	for _, name := range []string{"debug12.cubin", "debug13.cubin"} {
		kernels, globals, err := FromDebug(fixture(t, name))
		require.NoError(t, err)
		assert.Equal(t, fullKernels, spellKernels(kernels))
		assert.Equal(t, fullGlobals, spellGlobals(globals))
		checkLayouts(t, kernels)
	}
	_, _, err := FromDebug(fixture(t, "real.cubin"))
	require.ErrorIs(t, err, errclass.ErrInvalid)
	require.ErrorContains(t, err, "no debug information")
}

func TestFromImage(t *testing.T) {
	for name, plain := range map[string]string{
		"real.cubin": "plain(8-byte opaque, 8-byte opaque, 1-byte opaque, 1-byte opaque, 8-byte opaque, 8-byte opaque)",
		"real.ptx":   "plain(void*, 8-byte integer, 1-byte integer, 1-byte integer, void*, void*)",
	} {
		code, err := ParseCode(fixture(t, name))
		require.NoError(t, err)
		kernels := code.Images[0].Kernels
		assert.Equal(t, []string{
			"large(Large, short)", "nothing()", "ns::scale<float, 3>(float*, float)", plain,
			"records(ns::Particle, ns::Mode, ns::Sign, Bits, Word, Mixed*, Block)", "twice(double*)", "twice(int*)",
			"variadic<int, float>(int*, float*)", "vectors(float4, int3, const double2*)",
			"views(gocuda::view<const float, 2>, other::slice<int>)",
		}, spellKernels(kernels))
		var sizes []int
		for _, p := range slices.Concat(kernels[0].Params, kernels[4].Params) {
			sizes = append(sizes, p.Type.Size)
		}
		assert.Equal(t, []int{5000, 2, 48, 1, 4, 4, 4, 8, 32}, sizes)
		assert.Equal(t, []string{"ns::table 32-byte opaque", "origin 4-byte opaque", "primes 8-byte opaque"}, spellGlobals(code.Images[0].Globals))
	}
}

func TestFromFatbin(t *testing.T) {
	kernels, globals, err := FromImage(object.Fatbin, objectFixture(t, "fill.fatbin"))
	require.NoError(t, err)
	assert.Equal(t, []string{"count(int)", "fill(8-byte integer, float, 4-byte integer)"}, spellKernels(kernels))
	assert.Equal(t, []string{"calls 4-byte opaque"}, spellGlobals(globals))

	disagreeing := bytes.Replace(objectFixture(t, "fill.fatbin"), []byte(".f32 fill_param_1"), []byte(".f64 fill_param_1"), 1)
	kernels, _, err = FromImage(object.Fatbin, disagreeing)
	require.NoError(t, err)
	assert.Equal(t, "fill(8-byte integer, opaque, 4-byte integer)", kernels[1].String())

	kernels, _, err = FromImage(object.Fatbin, objectFixture(t, "packed.fatbin"))
	require.NoError(t, err)
	assert.Empty(t, kernels)
}

func TestMerge(t *testing.T) {
	// The symbols of anonymous namespaces can differ between compiles.
	debugKernels, debugGlobals, err := FromDebug(fixture(t, "debug12.cubin"))
	require.NoError(t, err)
	for i, k := range debugKernels {
		debugKernels[i].Symbol = strings.Replace(k.Symbol, "_GLOBAL__N__0", "_GLOBAL__N__1", 1)
	}
	for name, format := range map[string]object.Format{"real.cubin": object.Cubin, "real.ptx": object.PTX} {
		realKernels, realGlobals, err := FromImage(format, fixture(t, name))
		require.NoError(t, err)
		before := spellKernels(realKernels)
		kernels, globals := Merge(realKernels, realGlobals, debugKernels, debugGlobals)
		assert.Equal(t, fullKernels, spellKernels(kernels))
		assert.Equal(t, fullGlobals, spellGlobals(globals))
		checkLayouts(t, kernels)
		assert.Equal(t, realKernels[8].Symbol, kernels[8].Symbol)
		assert.NotEqual(t, debugKernels[8].Symbol, kernels[8].Symbol)
		assert.Equal(t, before, spellKernels(realKernels))
	}
}

func TestMergeTrustsTheRealImage(t *testing.T) {
	param := func(name, kind string) ctype.Param { return ctype.Param{Name: name, Type: builtin(kind)} }
	kernels, globals := Merge(
		[]ctype.Kernel{Reconcile(FromSymbol("wider"), []int{4, 4}), Reconcile(FromSymbol("longer"), []int{4}), FromSymbol("untyped")},
		[]ctype.Global{{Name: "g", Symbol: "g", Type: opaque("", 4)}},
		[]ctype.Kernel{
			{Symbol: "wider", Params: []ctype.Param{param("a", "double"), param("b", "int")}},
			{Symbol: "longer", Params: []ctype.Param{param("a", "int"), param("trace", "int")}},
			{Symbol: "untyped", Params: []ctype.Param{param("a", "int")}},
			{Symbol: "debugOnly"},
		},
		[]ctype.Global{{Name: "g", Symbol: "g", Type: builtin("double")}, {Name: "h", Symbol: "h", Type: builtin("int")}},
	)
	assert.Equal(t, []string{"wider(4-byte opaque a, int b)", "longer(4-byte opaque)", "untyped(int a)"}, spellKernels(kernels))
	assert.Equal(t, []string{"g 4-byte opaque"}, spellGlobals(globals))
}

func TestReconcile(t *testing.T) {
	k := FromSymbol("_Z1k1Sif")
	got := Reconcile(k, []int{24, 4, 8})
	assert.Equal(t, "k(S, int, 8-byte opaque)", got.String())
	assert.Equal(t, 24, got.Params[0].Type.Size)
	assert.Equal(t, "k(4-byte opaque)", Reconcile(k, []int{4}).String())
	assert.Equal(t, FromSymbol("_Z1k1Sif"), k)
	assert.Equal(t, "k(...)", FromSymbol("k").String())
	assert.Equal(t, "k()", Reconcile(FromSymbol("k"), nil).String())
}

func TestSourceName(t *testing.T) {
	assert.Equal(t, "ns::k", SourceName("__nv_static_7_a1_b_cu__ZN2ns1kEi"))
	assert.Equal(t, "__nv_static_99_x", SourceName("__nv_static_99_x"))
}
