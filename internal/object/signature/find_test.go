package signature

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

func TestFind(t *testing.T) {
	kernels, globals, err := FromDebug(fixture(t, "debug13.cubin"))
	require.NoError(t, err)
	kernels[2].Aliases = []string{"ns::scale<real, 1+2>"}
	for _, symbol := range []string{"_ZN1a4copyEv", "_ZN1b4copyEv", "_ZN1a5plainEv"} {
		kernels = append(kernels, FromSymbol(symbol))
	}

	const scale = "_ZN2ns5scaleIfLi3EEEvPT_S1_"
	for name, want := range map[string]string{
		"ns::scale<float,3>":        scale,
		"& ::ns::scale< float, 3 >": scale,
		"scale<float, 3>":           scale,
		"ns::scale<real, 1 + 2>":    scale,
		scale:                       scale,
		"twice(int *x)":             "_Z5twicePi",
		"twice(double*)":            "_Z5twicePd",
		"b::copy":                   "_ZN1b4copyEv",
		"plain":                     "plain",
	} {
		k, err := FindKernel(kernels, name)
		require.NoError(t, err, name)
		assert.Equal(t, want, k.Symbol)
	}
	for name, want := range map[string]string{
		"twice":            `2 kernels: "twice(double* x)" (symbol _Z5twicePd), "twice(int* x)" (symbol _Z5twicePi); pass one of these`,
		"copy":             `"a::copy()" (symbol _ZN1a4copyEv), "b::copy()"`,
		"scale":            "it has ns::scale<float, 3>, large,",
		"scale<double, 3>": "only the instances named in CompileOptions.Instantiate",
		"twice(float*)":    "it has twice(double* x), twice(int* x), large",
		"helper":           `no kernel "helper": it has large, nothing,`,
		"saxpy":            `"saxpy<float>" in CompileOptions.Instantiate`,
		"":                 `no kernel ""`,
	} {
		_, err := FindKernel(kernels, name)
		require.ErrorIs(t, err, errclass.ErrInvalid, name)
		require.ErrorContains(t, err, want)
	}

	g, err := FindGlobal(globals, "table")
	require.NoError(t, err)
	assert.Equal(t, "_ZN2ns5tableE", g.Symbol)
	_, err = FindGlobal(nil, "table")
	require.ErrorContains(t, err, "it has no variables")
}

func TestFindLambdaAndEnableIf(t *testing.T) {
	const each, ex = "_Z4eachIZ3runiEUlfE0_EvPfT_", "_Z2exILi2EENSt9enable_ifIXgtT_Li1EEvE4typeEPKfi"
	kernels := []ctype.Kernel{FromSymbol(each), FromSymbol(ex)}
	for name, symbol := range map[string]string{
		each: each, "each<run::{lambda(float)#2}>": each,
		ex: ex, "ex<2>": ex, "ex<2>(const float*, int)": ex,
	} {
		k, err := FindKernel(kernels, name)
		require.NoError(t, err)
		assert.Equal(t, symbol, k.Symbol)
		assert.Equal(t, ctype.Pointer, k.Params[0].Type.Kind)
	}
}
