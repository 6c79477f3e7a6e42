//go:build linux && cgo

package gpu

/*
#include <stdlib.h>
#include "calls.h"

// The driver keeps all of this, and writes to it, until the link is destroyed.
typedef struct {
	CUjit_option options[8];
	uintptr_t values[8];
	char failures[16384], notes[16384];
} gc_link_settings;
*/
import "C"

import (
	"strings"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/compile/link"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/sys/dynlib"
	"github.com/gocudacore/cuda/internal/sys/thread"
)

var linkInputs = map[object.Format]C.CUjitInputType{
	object.Cubin: C.CU_JIT_INPUT_CUBIN, object.PTX: C.CU_JIT_INPUT_PTX, object.Fatbin: C.CU_JIT_INPUT_FATBINARY,
	link.HostObject: C.CU_JIT_INPUT_OBJECT, link.HostArchive: C.CU_JIT_INPUT_LIBRARY,
}

// Link runs the driver's linker, which takes no LTO-IR. It needs a context, and borrows one that is already in use,
// or else that of GPU 0.
func Link(job link.Job) (cubin []byte, log string, err error) {
	if strings.HasSuffix(job.Arch, "f") {
		return nil, "", errclass.Unsupported("linking for %s needs nvJitLink; Diagnose says how to install it", job.Arch)
	}
	if err := initialised(); err != nil {
		return nil, "", err
	}
	c, err := holdPrimary(startedOrdinal())
	if err != nil {
		return nil, "", err
	}
	// Driver 580 crashes if the calls of one link come from different threads.
	thread.Disposable(func() { cubin, log, err = c.link(job) })
	return cubin, log, multierr.Append(err, c.drop())
}

func (c *Context) link(job link.Job) (cubin []byte, log string, err error) {
	settings := (*C.gc_link_settings)(C.CBytes(make([]byte, C.sizeof_gc_link_settings)))
	defer C.free(unsafe.Pointer(settings))
	var arena dynlib.Strings
	defer arena.Free()

	var state C.CUlinkState
	count, values := fillLinkSettings(settings, job), (*unsafe.Pointer)(unsafe.Pointer(&settings.values[0]))
	if err := c.check("cuLinkCreate", C.gc_cuLinkCreate(c.handle, count, &settings.options[0], values, &state)); err != nil {
		return nil, "", err
	}
	defer func() { err = multierr.Append(err, c.check("cuLinkDestroy", C.gc_cuLinkDestroy(c.handle, state))) }()

	var data unsafe.Pointer
	var size C.size_t
	status := c.slow.do(func() C.CUresult {
		for _, in := range job.Inputs {
			image, name := arena.One(string(in.Data)), (*C.char)(arena.One(in.Name))
			if status := C.gc_cuLinkAddData(c.handle, state, linkInputs[in.Format], image, C.size_t(len(in.Data)), name, 0, nil, nil); status != C.CUDA_SUCCESS {
				return status
			}
		}
		return C.gc_cuLinkComplete(c.handle, state, &data, &size)
	})
	failures := strings.ToValidUTF8(C.GoString(&settings.failures[0]), "\ufffd")
	if status != C.CUDA_SUCCESS && failures != "" {
		return nil, "", &errclass.CompileError{Log: failures}
	} else if err := c.check("cuLinkComplete", status); err != nil {
		return nil, "", err
	}
	return C.GoBytes(data, C.int(size)), failures + strings.ToValidUTF8(C.GoString(&settings.notes[0]), "\ufffd"), nil
}

func fillLinkSettings(s *C.gc_link_settings, job link.Job) (count C.uint) {
	set := func(when bool, option C.CUjit_option, value uintptr) {
		if when {
			s.options[count], s.values[count] = option, C.uintptr_t(value)
			count++
		}
	}
	target := link.ArchNumber(job.Arch)
	if strings.HasSuffix(job.Arch, "a") {
		target += C.CU_COMPUTE_ACCELERATED_TARGET_BASE
	}
	set(true, C.CU_JIT_TARGET, uintptr(target))
	set(true, C.CU_JIT_ERROR_LOG_BUFFER, uintptr(unsafe.Pointer(&s.failures[0])))
	set(true, C.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, uintptr(len(s.failures)-1))
	set(true, C.CU_JIT_INFO_LOG_BUFFER, uintptr(unsafe.Pointer(&s.notes[0])))
	set(true, C.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, uintptr(len(s.notes)-1))
	set(job.MaxRegisters > 0, C.CU_JIT_MAX_REGISTERS, uintptr(job.MaxRegisters))
	set(job.Debug, C.CU_JIT_GENERATE_DEBUG_INFO, 1)
	set(job.LineInfo && !job.Debug, C.CU_JIT_GENERATE_LINE_INFO, 1)
	return count
}

// startedOrdinal returns a GPU whose context this process already holds, or 0.
func startedOrdinal() int {
	for ordinal, each := range gpuSlots.Range {
		gpu := each.(*gpuSlot)
		gpu.Lock()
		started := gpu.context != nil
		if gpu.Unlock(); started {
			return ordinal.(int)
		}
	}
	return 0
}
