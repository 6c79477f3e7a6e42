//go:build linux && cgo

package gpu

/*
#include <string.h>

#include "calls.h"

// Go cannot name the members of a union. The driver wants every unused byte zero.
static void gc_describe_resource(CUDA_RESOURCE_DESC *r, int type, uintptr_t source, int format, unsigned channels, size_t width,
                                 size_t height, size_t pitch) {
	memset(r, 0, sizeof *r);
	switch (r->resType = type) {
	case CU_RESOURCE_TYPE_ARRAY:
		r->res.array.hArray = source;
		break;
	case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
		r->res.mipmap.hMipmappedArray = source;
		break;
	case CU_RESOURCE_TYPE_LINEAR:
		r->res.linear = (__typeof__(r->res.linear)){source, format, channels, pitch};
		break;
	case CU_RESOURCE_TYPE_PITCH2D:
		r->res.pitch2D = (__typeof__(r->res.pitch2D)){source, format, channels, width, height, pitch};
		break;
	}
}
*/
import "C"

import (
	"math"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

var addressModes = [...]C.int{
	driver.Clamp: C.CU_TR_ADDRESS_MODE_CLAMP, driver.Wrap: C.CU_TR_ADDRESS_MODE_WRAP,
	driver.Mirror: C.CU_TR_ADDRESS_MODE_MIRROR, driver.Border: C.CU_TR_ADDRESS_MODE_BORDER,
}

type binding struct {
	c       *Context
	handle  C.ulonglong
	surface bool
}

// NewTexture implements driver.Texturer.
func (c *Context) NewTexture(source driver.TextureSource, s driver.Sampling) (driver.Binding, error) {
	if source.Array == nil {
		if err := c.alignRows(&source); err != nil {
			return nil, err
		}
	}
	sampling := C.CUDA_TEXTURE_DESC{
		filterMode: flag(s.Linear) * C.CU_TR_FILTER_MODE_LINEAR, mipmapFilterMode: flag(s.MipmapLinear) * C.CU_TR_FILTER_MODE_LINEAR,
		maxAnisotropy: C.uint(s.MaxAnisotropy), mipmapLevelBias: C.float(s.LevelBias),
		minMipmapLevelClamp: C.float(s.MinLevel), maxMipmapLevelClamp: C.float(s.MaxLevel),
		flags: C.uint(flag(s.AsInteger)*C.CU_TRSF_READ_AS_INTEGER | flag(s.NormalizedCoordinates)*C.CU_TRSF_NORMALIZED_COORDINATES |
			flag(s.SRGB)*C.CU_TRSF_SRGB | flag(s.ExactTrilinear)*C.CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION |
			flag(s.Seamless)*C.CU_TRSF_SEAMLESS_CUBEMAP),
	}
	for axis, mode := range s.Address {
		sampling.addressMode[axis] = addressModes[mode]
	}
	for channel, bits := range s.Border {
		sampling.borderColor[channel] = C.float(math.Float32frombits(bits))
	}
	var handle C.CUtexObject
	status := C.gc_cuTexObjectCreate(c.handle, &handle, describeResource(source), &sampling, nil)
	return &binding{c: c, handle: handle}, c.checkLimits("cuTexObjectCreate", status)
}

// alignRows checks ordinary memory, and gives a single row the pitch that the driver wants.
func (c *Context) alignRows(source *driver.TextureSource) error {
	start, err := c.Attribute(C.CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)
	if err != nil {
		return err
	}
	pitch, err := c.Attribute(C.CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)
	switch row := source.Width * source.Texel.Bytes(); {
	case err != nil:
		return err
	case uintptr(source.Ptr)%uintptr(start) != 0:
		return errclass.Invalid("the Buffer starts at %#x, and a texture must be aligned to %d bytes", source.Ptr, start)
	case source.Height == 0:
		source.Pitch = row
	case source.Height == 1:
		source.Pitch = (row + pitch - 1) / pitch * pitch
	case source.Pitch%pitch != 0:
		return errclass.Invalid("the rows are %d bytes apart, and must be a multiple of %d; allocate wider rows and slice them", source.Pitch, pitch)
	}
	return nil
}

// NewSurface implements driver.Texturer.
func (c *Context) NewSurface(a driver.Array, level int) (driver.Binding, error) {
	var handle C.CUsurfObject
	status := C.gc_cuSurfObjectCreate(c.handle, &handle, describeResource(driver.TextureSource{Array: a, Level: level}))
	return &binding{c: c, handle: handle, surface: true}, c.check("cuSurfObjectCreate", status)
}

func describeResource(s driver.TextureSource) *C.CUDA_RESOURCE_DESC {
	kind, source := C.int(C.CU_RESOURCE_TYPE_PITCH2D), C.uintptr_t(s.Ptr)
	switch a, opaque := s.Array.(*array); {
	case opaque && a.mipmap != 0 && s.Level == driver.AllLevels:
		kind, source = C.CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, a.mipmap
	case opaque:
		kind, source = C.CU_RESOURCE_TYPE_ARRAY, a.levels[max(s.Level, 0)]
	case s.Height == 0:
		kind = C.CU_RESOURCE_TYPE_LINEAR
	}
	described := new(C.CUDA_RESOURCE_DESC)
	C.gc_describe_resource(described, kind, source, formatOf(s.Texel), C.uint(s.Texel.Channels), C.size_t(s.Width), C.size_t(s.Height), C.size_t(s.Pitch))
	return described
}

func (b *binding) Handle() uint64 { return uint64(b.handle) }

func (b *binding) Destroy() error {
	if b.surface {
		return b.c.released("cuSurfObjectDestroy", C.gc_cuSurfObjectDestroy(b.c.handle, b.handle))
	}
	return b.c.released("cuTexObjectDestroy", C.gc_cuTexObjectDestroy(b.c.handle, b.handle))
}
