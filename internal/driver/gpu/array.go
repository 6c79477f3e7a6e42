//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"fmt"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

var texelFormats = map[scalar]C.int{
	{ctype.Uint, 1}: C.CU_AD_FORMAT_UNSIGNED_INT8, {ctype.Int, 1}: C.CU_AD_FORMAT_SIGNED_INT8,
	{ctype.Uint, 2}: C.CU_AD_FORMAT_UNSIGNED_INT16, {ctype.Int, 2}: C.CU_AD_FORMAT_SIGNED_INT16,
	{ctype.Uint, 4}: C.CU_AD_FORMAT_UNSIGNED_INT32, {ctype.Int, 4}: C.CU_AD_FORMAT_SIGNED_INT32,
	{ctype.Half, 2}: C.CU_AD_FORMAT_HALF, {ctype.Float, 4}: C.CU_AD_FORMAT_FLOAT,
}

func formatOf(t driver.Texel) C.int { return texelFormats[scalar{t.Kind, t.Size}] }

type array struct {
	c      *Context
	shape  driver.ArrayShape
	levels []C.CUarray
	// mipmap owns the levels, if there are several.
	mipmap C.CUmipmappedArray
}

// NewArray implements driver.Texturer.
func (c *Context) NewArray(shape driver.ArrayShape) (driver.Array, error) {
	if a, ok := c.gate.Reuse(arrayKey(shape)).(*array); ok {
		return a, nil
	}
	described := &C.CUDA_ARRAY3D_DESCRIPTOR{
		Width: C.size_t(shape.Width), Height: C.size_t(shape.Height), Depth: C.size_t(shape.Depth),
		Format: formatOf(shape.Texel), NumChannels: C.uint(shape.Texel.Channels),
		Flags: C.uint(flag(shape.Layered)*C.CUDA_ARRAY3D_LAYERED | flag(shape.Cubemap)*C.CUDA_ARRAY3D_CUBEMAP |
			flag(shape.Surface)*C.CUDA_ARRAY3D_SURFACE_LDST | flag(shape.Gather)*C.CUDA_ARRAY3D_TEXTURE_GATHER),
	}
	a := &array{c: c, shape: shape, levels: make([]C.CUarray, shape.Levels)}
	if shape.Levels == 1 {
		return a, c.checkLimits("cuArray3DCreate", C.gc_cuArray3DCreate(c.handle, &a.levels[0], described))
	}
	var mipmap C.CUmipmappedArray
	if err := c.checkLimits("cuMipmappedArrayCreate", C.gc_cuMipmappedArrayCreate(c.handle, &mipmap, described, C.uint(shape.Levels))); err != nil {
		return nil, err
	}
	a.mipmap = mipmap
	for i := range a.levels {
		if err := c.check("cuMipmappedArrayGetLevel", C.gc_cuMipmappedArrayGetLevel(c.handle, &a.levels[i], mipmap, C.uint(i))); err != nil {
			c.gate.Later(driver.Release{Object: a})
			return nil, err
		}
	}
	return a, nil
}

// checkLimits is check for a call whose arguments were checked for all but their size.
func (c *Context) checkLimits(call string, status C.CUresult) error {
	err := c.check(call, status)
	if status == C.CUDA_ERROR_INVALID_VALUE {
		return fmt.Errorf("%w: compare the shape with the device's maximum_texture and maximum_surface attributes", err)
	}
	return err
}

func (a *array) Copy(on driver.Stream, level int, dense driver.Ptr, toArray bool) error {
	width, height, depth := a.shape.Level(level)
	row, rows := C.size_t(width*a.shape.Texel.Bytes()), C.size_t(max(height, 1))
	job := C.CUDA_MEMCPY3D{WidthInBytes: row, Height: rows, Depth: C.size_t(max(depth, 1))}
	if toArray {
		job.dstMemoryType, job.dstArray = C.CU_MEMORYTYPE_ARRAY, a.levels[level]
		job.srcMemoryType, job.srcDevice, job.srcPitch, job.srcHeight = C.CU_MEMORYTYPE_UNIFIED, C.CUdeviceptr(dense), row, rows
	} else {
		job.srcMemoryType, job.srcArray = C.CU_MEMORYTYPE_ARRAY, a.levels[level]
		job.dstMemoryType, job.dstDevice, job.dstPitch, job.dstHeight = C.CU_MEMORYTYPE_UNIFIED, C.CUdeviceptr(dense), row, rows
	}
	return enqueueOn(on, "cuMemcpy3DAsync", func(stream C.CUstream) C.CUresult { return C.gc_cuMemcpy3DAsync(a.c.handle, &job, stream) })
}

func arrayKey(shape driver.ArrayShape) driver.ReuseKey {
	return driver.ReuseKey{Kind: fmt.Sprint("array ", shape)}
}

func (a *array) Destroy() error {
	width, height, depth := a.shape.Level(0)
	a.c.gate.Later(driver.Release{Object: a, Key: arrayKey(a.shape), Bytes: width * max(height, 1) * max(depth, 1) * a.shape.Texel.Bytes()})
	return nil
}

// Release implements driver.Releaser.
func (a *array) Release() error {
	c := a.c
	if a.mipmap != 0 {
		return c.released("cuMipmappedArrayDestroy", C.gc_cuMipmappedArrayDestroy(c.handle, a.mipmap))
	}
	return c.released("cuArrayDestroy", C.gc_cuArrayDestroy(c.handle, a.levels[0]))
}
