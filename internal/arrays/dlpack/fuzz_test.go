package dlpack

import (
	"encoding/binary"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// The structs hold these arrays' addresses as integers, so they must not be on a stack, which can move.
var dims, writtenDims [2 * (driver.MaxRank + 1)]int64

func TestLimitOnAxes(t *testing.T) {
	clear(dims[:])
	in := legacy{tensor: tensor{data: 1 << 30, device: Device{Type: CUDA}, ndim: 16, dtype: dataType{codeFloat, 32, 1}, shape: uintptr(unsafe.Pointer(&dims))}}
	a, err := Read(unsafe.Pointer(&in), true)
	require.NoError(t, err)
	require.Len(t, a.Layout.Shape, 16)
	in.tensor.ndim++
	_, err = Read(unsafe.Pointer(&in), true)
	require.ErrorIs(t, err, errclass.ErrInvalid)
	require.ErrorContains(t, err, "up to 16")
}

// FuzzRead sets every field of a tensor but its pointers to the shape and strides, which are taken on trust.
func FuzzRead(f *testing.F) {
	seed, err := binary.Append(nil, binary.LittleEndian, []int64{3, 4, -4, 1})
	require.NoError(f, err)
	f.Add(uint32(1), int32(CUDA), int32(2), uint8(codeFloat), uint8(32), uint16(1), uint64(8), true, seed)
	f.Add(uint32(0), int32(CPU), int32(1), uint8(codeUint), uint8(8), uint16(4), uint64(0), false, seed)
	f.Fuzz(func(t *testing.T, major uint32, device, rank int32, code, bits uint8, lanes uint16, offset uint64, strided bool, numbers []byte) {
		padded := make([]byte, 8*len(dims))
		copy(padded, numbers)
		_, err := binary.Decode(padded, binary.LittleEndian, &dims)
		require.NoError(t, err)
		in := tensor{data: 1 << 30, device: Device{Type: device}, ndim: rank, dtype: dataType{code, bits, lanes}, byteOffset: offset}
		if in.shape = uintptr(unsafe.Pointer(&dims)); strided {
			in.strides = in.shape + 8*uintptr(rank)
		}
		a, err := Read(unsafe.Pointer(&versioned{major: major, tensor: in}), false)
		if major == 0 {
			a, err = Read(unsafe.Pointer(&legacy{tensor: in}), true)
		}
		if err != nil {
			fuzztest.Refused(t, err)
			return
		}
		require.Equal(t, int(bits), 8*a.Layout.Elem)
		_, _, _, _, err = strides.Check(a.Layout.Elem, a.Layout.Shape, a.Layout.Strides)
		require.NoError(t, err)

		require.NoError(t, Check(a))
		var out legacy
		out.tensor.fill(a, uintptr(unsafe.Pointer(&writtenDims)))
		again, err := Read(unsafe.Pointer(&out), true)
		require.NoError(t, err)
		require.Equal(t, a, again)
	})
}
