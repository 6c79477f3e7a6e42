package dtype

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"structs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

func of(t *testing.T, v any) *Type {
	t.Helper()
	elem, err := Of(reflect.TypeOf(v))
	require.NoError(t, err)
	return elem
}

func TestOf(t *testing.T) {
	type celsius float32
	type pair struct {
		_ structs.HostLayout
		a int8
		_ [3]byte
		B complex64
	}
	for v, want := range map[any]*Type{
		1: Int64, uint(1): Uint64, uintptr(1): Uint64, celsius(1): Float32, true: Bool, 1i: Complex128,
		uint16(1): Uint16, half(1): Float16, bhalf(1): BFloat16, address(1): Pointer,
	} {
		assert.Same(t, want, of(t, v), "%T", v)
	}
	assert.Equal(t, []int{8, 16}, []int{Complex64.Align(), Complex128.Align()})

	p := of(t, pair{a: 1})
	assert.Same(t, p, of(t, pair{}))
	assert.Equal(t, reflect.TypeFor[pair](), p.GoType())
	assert.Equal(t, "dtype.pair", p.String())
	assert.Equal(t, []Run{{ctype.Int, 1, 0, 1}, {ctype.Float, 4, 4, 2}}, p.Runs())

	for _, v := range []any{nil, "", struct{}{}, [0]int{}, []int{}, new(int), struct{ S []int }{}, [2]struct{ _ *int }{}} {
		_, err := Of(reflect.TypeOf(v))
		assert.ErrorIs(t, err, errclass.ErrInvalid, "%T", v)
	}
}

func TestNotebookStructs(t *testing.T) {
	cell, err := Of(reflect.StructOf([]reflect.StructField{
		{Name: "A", Type: Int32.goType}, {Name: "B", Type: Int32.goType},
	}))
	require.NoError(t, err)
	assert.True(t, Equivalent(cell, of(t, [2]int32{})))

	padded := of(t, struct{ 𒀸a, 𒀸_ int32 }{}) //nolint:revive // gophernotes spells the fields a and _ so
	assert.Equal(t, "struct { a int32; _ int32 }", padded.String())
	assert.Equal(t, []Run{{ctype.Int, 4, 0, 1}}, padded.Runs())
}

func TestEquivalent(t *testing.T) {
	xyz := of(t, struct{ X, Y, Z float32 }{})
	assert.True(t, Equivalent(xyz, of(t, [3]float32{})))
	assert.True(t, Equivalent(xyz, of(t, struct {
		C complex64
		Z [1]float32
	}{})))
	for _, other := range []any{[3]int32{}, [4]float32{}, struct{ X, _, Z float32 }{}, struct{ X, Y, Z, _ float32 }{}} {
		assert.False(t, Equivalent(xyz, of(t, other)), "%T", other)
	}
	assert.False(t, Equivalent(Uint16, Float16))
	assert.False(t, Equivalent(Uint64, Pointer))
	assert.False(t, Equivalent(nil, Uint8))
}

// randomC lays out a type by the device's rules.
func randomC(rng *rand.Rand, depth int) *ctype.Type {
	scalar := []*Type{Bool, Int8, Uint16, Float16, Int32, Float32, Float64, Pointer}[rng.IntN(8)].C()
	switch kind := rng.IntN(5); {
	case depth == 0 || kind == 0:
		return scalar
	case kind == 1:
		n := 2 << rng.IntN(2)
		return &ctype.Type{Kind: ctype.Vector, Elem: scalar, Len: n, Size: n * scalar.Size, Align: min(n*scalar.Size, 16)}
	case kind == 2:
		elem, n := randomC(rng, depth-1), 1+rng.IntN(3)
		return &ctype.Type{Kind: ctype.Array, Elem: elem, Len: n, Size: n * elem.Size, Align: elem.Align}
	}
	s := &ctype.Type{Kind: ctype.Struct, Align: 1 << rng.IntN(5)}
	for range 1 + rng.IntN(4) {
		f := randomC(rng, depth-1)
		offset := (s.Size + f.Align - 1) / f.Align * f.Align
		s.Fields = append(s.Fields, ctype.Field{Name: []string{"x", "X", "_x", "", "a$b", "速"}[rng.IntN(6)], Offset: offset, Type: f})
		s.Size, s.Align = offset+f.Size, max(s.Align, f.Align)
	}
	s.Size = (s.Size + s.Align - 1) / s.Align * s.Align
	return s
}

func TestFromCKeepsTheDevicesLayout(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		c := randomC(rng, 3)
		mirror, err := Of(goTypeOf(c))
		require.NoError(t, err)
		require.Equal(t, c.Size, mirror.Size())
		require.Equal(t, RunsOf(c), mirror.Runs(), mirror)
	}
}

func TestFromC(t *testing.T) {
	float4 := &ctype.Type{Kind: ctype.Vector, Elem: Float32.C(), Len: 4, Size: 16}
	record := func(size, offset int, second *ctype.Type) *ctype.Type {
		return &ctype.Type{Kind: ctype.Struct, Size: size, Fields: []ctype.Field{{Name: "n", Type: Int8.C()}, {Name: "v", Offset: offset, Type: second}}}
	}
	for want, c := range map[string]*ctype.Type{
		"int32 []":      Int32.C(),
		"float32 [3 4]": {Kind: ctype.Array, Elem: float4, Len: 3, Size: 48},
		"uint8 [12]":    {Kind: ctype.Union, Size: 12},
		"uint8 [0]":     {Kind: ctype.Struct},
		"struct { N int8; _ [15]uint8; V [4]float32 } []": record(32, 16, float4),
		"struct { N int8; V [4]uint8 } []":                record(5, 1, Int32.C()),
	} {
		elem, shape := FromC(c)
		assert.Equal(t, want, fmt.Sprintf("%s %v", elem, shape))
	}
}

// Every finite value, and each side of every midpoint, is checked against the definition of the format.
func TestHalvesRoundCorrectly(t *testing.T) {
	for _, f := range []struct {
		bits           func(float64) uint16
		value          func(uint16) float32
		fraction, bias int
		infinity       uint16
	}{{HalfBits, HalfValue, 10, 15, 0x7c00}, {BHalfBits, BHalfValue, 7, 127, 0x7f80}} {
		exact := func(bits uint16) float64 {
			exponent, significand := int(bits>>f.fraction), int(bits)&(1<<f.fraction-1)
			return math.Ldexp(float64(significand+min(exponent, 1)<<f.fraction), max(exponent, 1)-f.bias-f.fraction)
		}
		for b := range f.infinity {
			x, middle := exact(b), (exact(b)+exact(b+1))/2
			want := [...]uint16{b, b | 0x8000, b, b + b&1, b + 1}
			got := [...]uint16{f.bits(x), f.bits(-x), f.bits(math.Nextafter(middle, 0)), f.bits(middle), f.bits(math.Nextafter(middle, 2*middle))}
			if want != got || float64(f.value(b)) != x || float64(f.value(b|0x8000)) != -x {
				require.Failf(t, "wrong conversion", "%#x is %v, not %v; its neighbourhood rounds to %x, not %x", b, x, f.value(b), want, got)
			}
		}
		assert.Equal(t, f.infinity, f.bits(math.MaxFloat64))
		assert.Equal(t, math.Inf(-1), float64(f.value(f.bits(math.Inf(-1)))))
		assert.True(t, math.IsNaN(float64(f.value(f.bits(math.NaN())))))
		assert.Zero(t, f.bits(math.SmallestNonzeroFloat64))
	}
}
