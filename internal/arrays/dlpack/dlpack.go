// Package dlpack reads and makes the C structs of DLPack 1.x.
package dlpack

import (
	"math"
	"unsafe"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// An Array is what a tensor describes.
type Array struct {
	// Address is that of the first element.
	Address  uintptr
	Type     *dtype.Type
	Layout   strides.Layout
	Device   Device
	ReadOnly bool
}

// Device is a DLDevice.
type Device struct{ Type, ID int32 }

// The types of Device.
const (
	CPU         = 1
	CUDA        = 2
	CUDAHost    = 3
	CUDAManaged = 13
)

const (
	majorVersion = 1
	readOnlyFlag = 1
)

// The structs hold C's pointers as integers, since a device address is no pointer to Go.
type (
	dataType struct {
		code, bits uint8
		lanes      uint16
	}
	tensor struct {
		data           uintptr
		device         Device
		ndim           int32
		dtype          dataType
		shape, strides uintptr
		byteOffset     uint64
	}
	versioned struct {
		major, minor     uint32
		context, deleter uintptr
		flags            uint64
		tensor           tensor
	}
	legacy struct {
		tensor           tensor
		context, deleter uintptr
	}
)

// The codes of a dataType.
const (
	codeInt, codeUint, codeFloat      = 0, 1, 2
	codeBfloat, codeComplex, codeBool = 4, 5, 6
)

var codes = map[*dtype.Type]uint8{
	dtype.Int8: codeInt, dtype.Int16: codeInt, dtype.Int32: codeInt, dtype.Int64: codeInt,
	dtype.Uint8: codeUint, dtype.Uint16: codeUint, dtype.Uint32: codeUint, dtype.Uint64: codeUint,
	dtype.Float16: codeFloat, dtype.Float32: codeFloat, dtype.Float64: codeFloat, dtype.BFloat16: codeBfloat,
	dtype.Complex64: codeComplex, dtype.Complex128: codeComplex, dtype.Bool: codeBool,
}

// Read copies what a DLManagedTensorVersioned, or a DLManagedTensor if isLegacy, says. Lanes become a last axis.
func Read(p unsafe.Pointer, isLegacy bool) (a Array, err error) {
	var t *tensor
	if isLegacy {
		t = &(*legacy)(p).tensor
	} else {
		v := (*versioned)(p)
		if v.major != majorVersion {
			return a, errclass.Unsupported("the tensor is of DLPack %d.%d, and only 1.x is known; a DLManagedTensor needs Legacy", v.major, v.minor)
		}
		t, a.ReadOnly = &v.tensor, v.flags&readOnlyFlag != 0
	}
	a.Address, a.Device = t.data+uintptr(t.byteOffset), t.device
	if kind := t.device.Type; kind != CPU && kind != CUDA && kind != CUDAHost && kind != CUDAManaged {
		return a, errclass.Unsupported("the tensor is on a device of DLPack type %d, which is neither CUDA nor the CPU", kind)
	}
	for candidate, code := range codes {
		if code == t.dtype.code && 8*candidate.Size() == int(t.dtype.bits) {
			a.Type = candidate
		}
	}
	if a.Type == nil || t.dtype.lanes == 0 {
		return a, errclass.Unsupported("there is no DType for DLPack's type code %d with %d bits and %d lanes; view the tensor as bytes",
			t.dtype.code, t.dtype.bits, t.dtype.lanes)
	}
	a.Layout, err = t.layout(a.Type.Size())
	return a, err
}

func (t *tensor) layout(scalar int) (strides.Layout, error) {
	if t.ndim < 0 || t.ndim > driver.MaxRank || t.ndim > 0 && t.shape == 0 {
		return strides.Layout{}, errclass.Invalid("the tensor has %d axes or no shape; it may have up to %d", t.ndim, driver.MaxRank)
	}
	elem := scalar * int(t.dtype.lanes)
	var shape, steps []int
	for _, extent := range int64s(t.shape, t.ndim) {
		shape = append(shape, int(extent))
	}
	for _, step := range int64s(t.strides, t.ndim) {
		if limit := int64(math.MaxInt / elem); step > limit || step < -limit {
			return strides.Layout{}, errclass.Invalid("the tensor has a stride of %d elements", step)
		}
		steps = append(steps, int(step)*elem)
	}
	layout, err := strides.New(elem, shape, steps)
	if err != nil || t.dtype.lanes == 1 {
		return layout, err
	}
	return layout.Split(scalar)
}

// Check says whether a tensor can describe a.
func Check(a Array) error {
	if _, known := codes[a.Type]; !known {
		return errclass.Unsupported("DLPack has no type for %v; use Buffer.View", a.Type)
	}
	for _, step := range a.Layout.Strides {
		if step%a.Type.Size() != 0 {
			return errclass.Unsupported("DLPack counts strides in elements, and %v bytes are not whole elements of %v", a.Layout.Strides, a.Type)
		}
	}
	return nil
}

// fill describes a, with its shape and strides in the C memory at dims.
func (t *tensor) fill(a Array, dims uintptr) {
	rank := int32(len(a.Layout.Shape))
	*t = tensor{
		data: a.Address, device: a.Device, ndim: rank, dtype: dataType{codes[a.Type], uint8(8 * a.Type.Size()), 1},
		shape: dims, strides: dims + 8*uintptr(rank),
	}
	for i := range a.Layout.Shape {
		int64s(t.shape, rank)[i] = int64(a.Layout.Shape[i])
		int64s(t.strides, rank)[i] = int64(a.Layout.Strides[i] / a.Type.Size())
	}
}

func int64s(address uintptr, n int32) []int64 {
	if address == 0 {
		return nil
	}
	return unsafe.Slice(*(**int64)(unsafe.Pointer(&address)), n)
}

// deleterOf works for every version, as DLPack promises.
func deleterOf(p unsafe.Pointer, isLegacy bool) uintptr {
	if isLegacy {
		return (*legacy)(p).deleter
	}
	return (*versioned)(p).deleter
}
