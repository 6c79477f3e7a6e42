package pack

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

type (
	half  uint16
	ptr   uint64
	meter float32
	color int8
)

func init() {
	dtype.Register(reflect.TypeFor[half](), dtype.Float16)
	dtype.RegisterPointer(reflect.TypeFor[ptr]())
}

func scalar(kind ctype.Kind, name string, size int) *ctype.Type {
	return &ctype.Type{Kind: kind, Name: name, Size: size, Align: size}
}

func vector(name string, lane *ctype.Type, n, align int) *ctype.Type {
	return &ctype.Type{Kind: ctype.Vector, Name: name, Elem: lane, Len: n, Size: n * lane.Size, Align: align}
}

func record(name string, size, align int, fields ...ctype.Field) *ctype.Type {
	return &ctype.Type{Kind: ctype.Struct, Name: name, Size: size, Align: align, Fields: fields}
}

func field(name string, offset int, t *ctype.Type) ctype.Field {
	return ctype.Field{Name: name, Offset: offset, Type: t}
}

var (
	cBool, cChar    = scalar(ctype.Bool, "bool", 1), scalar(ctype.Integer, "char", 1)
	cInt, cSize     = scalar(ctype.Int, "int", 4), scalar(ctype.Uint, "size_t", 8)
	cFloat, cDouble = scalar(ctype.Float, "float", 4), scalar(ctype.Float, "double", 8)
	cHalf, cBHalf   = scalar(ctype.Half, "__half", 2), scalar(ctype.BFloat16, "__nv_bfloat16", 2)
	cEnum, ptxWord  = scalar(ctype.Integer, "Mode", 4), scalar(ctype.Integer, "", 8)
	cPointer        = &ctype.Type{Kind: ctype.Pointer, Size: 8, Align: 8, Elem: cFloat}
	opaque4         = &ctype.Type{Kind: ctype.Opaque, Size: 4}
	union8          = &ctype.Type{Kind: ctype.Union, Name: "Bits", Size: 8, Align: 8}

	float2, float3, float4 = vector("float2", cFloat, 2, 8), vector("float3", cFloat, 3, 4), vector("float4", cFloat, 4, 16)
	stdComplex             = record("cuda::std::complex<double>", 16, 16, field("re", 0, cDouble), field("im", 8, cDouble))
	point                  = record("Point", 12, 4, field("x", 0, cFloat), field("y", 4, cFloat), field("z", 8, cFloat))
	body                   = record("Body", 32, 16, field("id", 0, cInt), field("pos", 16, float4))
	tail                   = record("Tail", 32, 16, field("pos", 0, float4), field("id", 16, cInt))
	mixed                  = record("Mixed", 24, 8, field("a", 0, cFloat), field("b", 8, float2), field("c", 16, cDouble))
	span                   = record("Span", 24, 8, field("p", 0, cPointer), field("mode", 8, cEnum), field("_pad0", 12, cInt), field("u", 16, union8))
)

type (
	goBody struct {
		ID  int32
		_   [12]byte
		Pos [4]float32
	}
	goSpan struct {
		p    ptr
		mode uint32
		u    float64
	}
)

func encode(t *testing.T, values ...any) (out []byte) {
	t.Helper()
	for _, v := range values {
		var err error
		out, err = binary.Append(out, binary.LittleEndian, v)
		require.NoError(t, err)
	}
	return out
}

func TestValue(t *testing.T) {
	for _, c := range []struct {
		t       *ctype.Type
		v, want any
	}{
		{cFloat, 2, float32(2)}, {cFloat, 0.1, float32(0.1)}, {cFloat, meter(1.5), float32(1.5)}, {cFloat, half(0x3e00), float32(1.5)},
		{cFloat, math.Inf(-1), float32(math.Inf(-1))}, {cFloat, 3.4028235e38, float32(math.MaxFloat32)}, {cFloat, 3 + 0i, float32(3)},
		{cFloat, math.NaN(), float32(math.NaN())}, {cFloat, math.Copysign(0, -1), uint32(1 << 31)},
		{cFloat, uint64(1<<60 + 1<<36 + 1), float32(1<<60 + 1<<37)}, {cDouble, float32(0.1), float64(float32(0.1))},
		{cInt, 2.0, int32(2)}, {cInt, color(-3), int32(-3)}, {cInt, math.Copysign(0, -1), int32(0)}, {cSize, 1 << 40, uint64(1 << 40)},
		{cChar, 'a', byte('a')}, {cChar, 200, byte(200)}, {cChar, -1, byte(255)}, {cChar, true, true},
		{cBool, true, true}, {cBool, 0, false}, {cBool, 1.0, true},
		{cHalf, 1, uint16(0x3c00)}, {cHalf, uint16(1), uint16(0x3c00)}, {cHalf, half(0x7e01), uint16(0x7e01)}, {cBHalf, -2.0, uint16(0xc000)},
		{cPointer, ptr(64), uint64(64)}, {cPointer, nil, uint64(0)}, {ptxWord, ptr(64), uint64(64)}, {ptxWord, nil, uint64(0)},
		{opaque4, float32(1), float32(1)}, {opaque4, [2]int16{1, 2}, [2]int16{1, 2}}, {union8, 1.5, 1.5},
		{float2, 1 + 2i, complex64(1 + 2i)}, {float2, struct{ X, Y float32 }{1, 2}, complex64(1 + 2i)},
		{stdComplex, complex64(1 + 2i), 1 + 2i}, {stdComplex, 3, 3 + 0i}, {dtype.Complex64.C(), 2.5, complex64(2.5)},
		{point, [3]float32{1, 2, 3}, [3]float32{1, 2, 3}},
		{body, goBody{ID: 7, Pos: [4]float32{1, 2, 3, 4}}, goBody{ID: 7, Pos: [4]float32{1, 2, 3, 4}}},
		{record("Empty", 1, 1), struct{}{}, byte(0)},
	} {
		dst := make([]byte, c.t.Size)
		for i := range dst {
			dst[i] = 0xaa
		}
		require.NoError(t, Value(dst, c.t, c.v), "%v for %s", c.v, c.t)
		assert.Equal(t, encode(t, c.want), dst, "%v for %s", c.v, c.t)
	}
	dst := make([]byte, 24)
	require.NoError(t, Value(dst, span, goSpan{64, 2, 1.5}))
	assert.Equal(t, encode(t, uint64(64), uint32(2), 1.5), append(dst[:12:12], dst[16:]...))
}

func TestValueRefuses(t *testing.T) {
	for _, c := range []struct {
		t    *ctype.Type
		v    any
		want string
	}{
		{cInt, 2.5, "2.5 is not a whole number"}, {cInt, math.NaN(), "NaN is not a whole"}, {cInt, math.Inf(1), "out of range"},
		{cInt, 1 << 31, "2147483648 is out of range: int holds -2147483648 to 2147483647"}, {cSize, -1, "size_t holds 0 to"},
		{cSize, 0x1p64, "out of range"}, {cFloat, 1e39, "infinite"}, {cHalf, 65520, "infinite"}, {cBool, 2, "0 to 1"},
		{cInt, true, "got bool; pass a number"}, {cInt, nil, "got nil"}, {cInt, "1", "got string"}, {cFloat, []float32{1}, "by value"},
		{cFloat, [1]float32{}, "pass a number"}, {cFloat, 1i, "not a real number"}, {cInt, ptr(1), "pass a number"},
		{cPointer, 64, "cuda.Ptr"}, {cPointer, uintptr(64), "cuda.Ptr"},
		{opaque4, 1, "int has 8; pass whichever of int32, uint32 and float32"}, {union8, int32(1), "Bits has 8"},
		{float2, 2, "pass a [2]float32"}, {float2, complex(1e39, 0), "infinite"}, {float4, [4]float64{}, "This would fit: [4]float32"},
		{point, &[3]float32{}, "by value"}, {point, struct{ S []int }{}, "field S"}, {point, struct{}{}, "no bytes"},
		{point, struct{ X, Y float32 }{}, "Go has nothing at byte 8, for the device's field z (float)"},
		{point, struct{ X, Y, Z, W float32 }{}, "nothing at byte 12, for Go's field W"}, {point, struct{ X, _, Z float32 }{}, "where Go has padding"},
		{point, struct{ X, Y, Z, _ float32 }{}, "take 4 bytes"}, {point, [3]int32{}, "at byte 0 Go has [3]int32, and the device field x (float)"},
		{body, struct {
			ID  int32
			Pos [4]float32
		}{}, "field Pos ([4]float32) is at byte 4 in Go and 16 on the device; add the padding `_ [12]byte` before it"},
		{tail, struct {
			Pos [4]float32
			ID  int32
		}{}, "`_ [12]byte` at its end"},
		{mixed, struct { // as large as the device's, so only offsets tell
			A float32
			B complex64
			C float64
		}{}, "This would fit: struct { A float32; _ [4]uint8; B [2]float32; C float64 }"},
		{span, struct{ P, Mode, U uint64 }{}, "the device field p (float*)"},
	} {
		err := Value(make([]byte, c.t.Size), c.t, c.v)
		require.ErrorIs(t, err, errclass.ErrInvalid, "%#v for %s", c.v, c.t)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestNumbersAgreeWithBigArithmetic(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 20000 {
		bits := uint64(1)<<rng.IntN(65) + uint64(1)<<rng.IntN(64)*rng.Uint64N(2) + rng.Uint64N(3) - 1
		var v any = bits
		exact := new(big.Int).SetUint64(bits)
		if rng.IntN(2) == 0 {
			v, exact = -int(bits), big.NewInt(-int64(bits))
		}
		size, kind := 1<<rng.IntN(4), []ctype.Kind{ctype.Int, ctype.Uint, ctype.Integer}[rng.IntN(3)]
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
		twice := new(big.Int).Lsh(exact, 1)
		fitsSigned := twice.Cmp(modulus) < 0 && twice.CmpAbs(modulus) <= 0
		fitsUnsigned := exact.Sign() >= 0 && exact.Cmp(modulus) < 0
		dst := make([]byte, 8)
		err := Value(dst[:size], scalar(kind, "", size), v)
		require.Equal(t, fitsSigned && kind != ctype.Uint || fitsUnsigned && kind != ctype.Int, err == nil, "%v as %d-byte %s", v, size, kind)
		if err == nil {
			require.Equal(t, new(big.Int).Mod(exact, modulus).Uint64(), binary.LittleEndian.Uint64(dst))
		}
		for c, precision := range map[*ctype.Type]uint{cBHalf: 8, cFloat: 24, cDouble: 53} {
			want, _ := new(big.Float).SetPrec(precision).SetInt(exact).Float64()
			require.NoError(t, Value(dst[:c.Size], c, v))
			require.Equal(t, want, loadFloat(c.Kind, dst[:c.Size]), "%v as %s", v, c)
		}
	}
}

func TestElements(t *testing.T) {
	row := &ctype.Type{Kind: ctype.Array, Elem: float4, Len: 2, Size: 32}
	for _, c := range []struct {
		pointee          *ctype.Type
		align            int
		accepts, refuses []any
	}{
		{&ctype.Type{Kind: ctype.Void}, 1, []any{1.0, goBody{}}, nil},
		{opaque4, 1, []any{1.0}, nil},
		{cFloat, 4, []any{float32(0), [3]float32{}, [2][2]meter{}}, []any{1.0, int32(0), complex64(0), struct{ X, Y float32 }{}}},
		{cInt, 4, []any{int32(0)}, []any{0, uint32(0)}},
		{cChar, 1, []any{int8(0), uint8(0)}, []any{true, int16(0)}},
		{cEnum, 4, []any{int32(0), uint32(0)}, []any{float32(0), 0}},
		{cHalf, 2, []any{half(0)}, []any{uint16(0)}},
		{cPointer, 8, []any{ptr(0)}, []any{uint64(0), uintptr(0), float32(0)}},
		{float2, 8, []any{float32(0), complex64(0), [4]float32{}}, []any{1i, 1.0}},
		{float3, 4, []any{float32(0), [3]float32{}}, []any{[4]float32{}}},
		{float4, 16, []any{float32(0), [4]float32{}, struct{ X, Y, Z, W float32 }{}}, []any{[3]float32{}, complex64(0)}},
		{row, 16, []any{float32(0), [4]float32{}, [8]float32{}}, []any{int32(0)}},
		{stdComplex, 16, []any{1i}, []any{complex64(0), 1.0}},
		{point, 4, []any{[3]float32{}}, []any{float32(0)}},
		{body, 16, []any{goBody{}, [2]goBody{}}, []any{[8]int32{}}},
		{span, 8, []any{goSpan{}}, []any{[3]uint64{}}},
		{record("Undescribed", 0, 0), 1, []any{goBody{}}, []any{1.0, 1i}},
		{record("complex<float>", 0, 0), 1, []any{complex64(0)}, []any{float32(0)}},
		{union8, 8, []any{1.0, uint8(0), [2]int32{}}, []any{int32(0)}},
	} {
		align, err := Elements(c.pointee, nil)
		require.NoError(t, err)
		assert.Equal(t, c.align, align, c.pointee)
		for i, v := range append(c.accepts, c.refuses...) {
			elem, err := dtype.Of(reflect.TypeOf(v))
			require.NoError(t, err)
			if align, err = Elements(c.pointee, elem); i >= len(c.accepts) {
				require.ErrorIs(t, err, errclass.ErrInvalid, "%T for %s", v, c.pointee)
				continue
			}
			require.NoError(t, err, "%T for %s", v, c.pointee)
			assert.Equal(t, c.align, align, c.pointee)
		}
	}
	_, err := Elements(cFloat, dtype.Float64)
	assert.EqualError(t, err, "got an array of float64; pass one of float32")
}

// Whatever the struct, packed or not, the Go type that an error suggests is taken.
func TestTheSuggestedTypeFits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []*ctype.Type{cBool, cChar, cHalf, cInt, cDouble, cPointer, float3, float4, union8}
	for i := range 500 {
		s := record("S", 0, 1)
		for j := range 1 + random.IntN(4) {
			part := parts[random.IntN(len(parts))]
			if s.Size += random.IntN(3); i%2 == 0 {
				s.Size = (s.Size + 7) &^ 7
			}
			s.Fields, s.Size = append(s.Fields, field(string(rune('a'+j)), s.Size, part)), s.Size+part.Size
		}
		elem, _ := dtype.FromC(s)
		require.NoError(t, sameLayout(s, elem))
		if s.Size < 64 {
			parts = append(parts, s)
		}
	}
}

func TestLargePointees(t *testing.T) {
	holding := func(elem *ctype.Type, n int) *ctype.Type {
		return record("Grid", n*elem.Size, elem.Align, field("cells", 0, &ctype.Type{Kind: ctype.Array, Elem: elem, Len: n, Size: n * elem.Size}))
	}
	dense, err := dtype.Of(reflect.TypeFor[struct{ Cells [1 << 26][4]float32 }]())
	require.NoError(t, err)
	fuzztest.Bounded(t, 0, func() {
		_, err = Elements(holding(float4, 1<<26), dense)
		require.NoError(t, err)
		_, err = Elements(holding(body, 1<<25), dense)
		require.ErrorContains(t, err, "more than 1048576 fields")
		_, err = Elements(holding(body, 1<<25), dtype.Complex64)
		require.ErrorIs(t, err, errclass.ErrInvalid)
	})
}

func TestLimitOnFields(t *testing.T) {
	// The cells are packed, so they count towards the limit but are compared as one run of bytes.
	compare := func(fields int) error {
		cell := record("Cell", 2, 2, field("v", 0, cHalf))
		cells := &ctype.Type{Kind: ctype.Array, Elem: cell, Len: fields - 1, Size: 2 * (fields - 1)}
		elem, err := dtype.Of(reflect.StructOf([]reflect.StructField{
			{Name: "Tag", Type: reflect.TypeFor[int8]()}, {Name: "Cells", Type: reflect.ArrayOf(cells.Size, reflect.TypeFor[byte]())},
		}))
		require.NoError(t, err)
		_, err = Elements(record("Grid", 1+cells.Size, 1, field("tag", 0, cChar), field("cells", 1, cells)), elem)
		return err
	}
	require.NoError(t, compare(1<<20))
	err := compare(1<<20 + 1)
	require.ErrorIs(t, err, errclass.ErrInvalid)
	require.ErrorContains(t, err, "more than 1048576 fields")
}

func TestNothingAllocatesOrEscapes(t *testing.T) {
	dst, n := make([]byte, 32), 1000
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		n++
		_ = Value(dst[:4], cInt, n)
		_ = Value(dst[:2], cHalf, meter(n))
		_ = Value(dst[:8], float2, complex(float64(n), 1))
		_ = Value(dst, body, goBody{ID: int32(n)})
		_, _ = Elements(float4, dtype.Float32)
	}))
}

func BenchmarkValue(b *testing.B) {
	for name, c := range map[string]struct {
		t *ctype.Type
		v any
	}{"int": {cSize, 1000}, "float": {cFloat, 2.5}, "named": {cFloat, meter(2)}, "struct": {body, goBody{}}} {
		b.Run(name, func(b *testing.B) {
			dst := make([]byte, c.t.Size)
			for b.Loop() {
				_ = Value(dst, c.t, c.v)
			}
		})
	}
}

func BenchmarkElements(b *testing.B) {
	for b.Loop() {
		_, _ = Elements(cFloat, dtype.Float32)
	}
}
