//go:build cgo

package nvrtc

/*
#include "abi.h"

#define FIELD(result, name, params) result (*name) params;
typedef struct { RTC_FUNCTIONS(FIELD) } rtc_table;

#define NAME(result, name, params) #name " "
static const char *rtc_names(void) { return RTC_FUNCTIONS(NAME); }

static const char *rtc_error(rtc_table *t, int status) { return t->nvrtcGetErrorString(status); }
static int rtc_version(rtc_table *t, int *major, int *minor) { return t->nvrtcVersion(major, minor); }
static int rtc_arch_count(rtc_table *t, int *count) { return t->nvrtcGetNumSupportedArchs(count); }
static int rtc_archs(rtc_table *t, int *archs) { return t->nvrtcGetSupportedArchs(archs); }
static int rtc_destroy(rtc_table *t, void *program) { return t->nvrtcDestroyProgram(&program); }
static int rtc_add_name(rtc_table *t, void *program, const char *name) { return t->nvrtcAddNameExpression(program, name); }
static int rtc_size(int (*get)(void *, size_t *), void *program, size_t *size) { return get(program, size); }
static int rtc_read(int (*get)(void *, char *), void *program, void *data) { return get(program, data); }

static int rtc_create(rtc_table *t, void **program, const char *text, const char *name, int count, char **texts, char **names) {
	return t->nvrtcCreateProgram(program, text, name, count, (const char *const *)texts, (const char *const *)names);
}

static int rtc_lowered(rtc_table *t, void *program, const char *name, const char **symbol) {
	return t->nvrtcGetLoweredName(program, name, symbol);
}
*/
import "C"

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/sys/dynlib"
)

type functions = C.rtc_table

func (c *Compiler) bind(lib *dynlib.Library) error {
	c.api = new(functions)
	if err := lib.Bind(unsafe.Pointer(c.api), strings.Fields(C.GoString(C.rtc_names()))); err != nil {
		return err
	}
	// Its first compile would take over SIGINT, SIGTERM and SIGXFSZ, and then put Go's handlers back without SA_ONSTACK.
	if err := lib.WithholdSignals(); err != nil {
		return err
	}
	c.setFlowCallback, _ = lib.Symbol("nvrtcSetFlowCallback") // It is optional.
	var major, minor, count C.int
	if err := errors.Join(c.check(C.rtc_version(c.api, &major, &minor)), c.check(C.rtc_arch_count(c.api, &count))); err != nil {
		return err
	}
	if count <= 0 {
		return errors.New("it supports no architecture")
	}
	archs := make([]C.int, count)
	err := c.check(C.rtc_archs(c.api, &archs[0]))
	c.Version = int(major*1000 + minor*10)
	for _, arch := range archs {
		c.Archs = append(c.Archs, int(arch))
	}
	return err
}

// Compile runs a Job. A refusal of the source is a *errclass.CompileError that holds only the log, and a refusal of an
// option is ErrInvalid. No string may hold a NUL. When ctx ends, NVRTC stops after its current pass if it is a version
// that can, and Compile returns only then.
func (c *Compiler) Compile(ctx context.Context, job Job) (_ *Output, err error) {
	// NVIDIA's linkers keep state in the thread between calls, and nothing says that NVRTC does not.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var arena dynlib.Strings
	defer arena.Free()
	names := slices.Sorted(maps.Keys(job.Headers))
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = job.Headers[name]
	}
	var program unsafe.Pointer
	if err := c.check(C.rtc_create(c.api, &program, (*C.char)(arena.One(job.Text)), (*C.char)(arena.One(job.Name)),
		C.int(len(names)), (**C.char)(arena.List(texts)), (**C.char)(arena.List(names)))); err != nil {
		return nil, err
	}
	defer func() { err = multierr.Append(err, c.check(C.rtc_destroy(c.api, program))) }()
	for _, expression := range job.Expressions {
		if err := c.check(C.rtc_add_name(c.api, program, (*C.char)(arena.One(expression)))); err != nil {
			return nil, fmt.Errorf("instantiate %s: %w", expression, err)
		}
	}

	status, err := c.run(ctx, program, job.Options)
	if err != nil {
		return nil, err
	}
	log, err := c.read(program, c.api.nvrtcGetProgramLogSize, c.api.nvrtcGetProgramLog)
	if err != nil {
		return nil, err
	}
	out := &Output{Log: strings.ToValidUTF8(strings.TrimRight(string(log), "\x00"), "\ufffd")}
	switch status {
	case 0:
	case C.RTC_COMPILATION:
		return nil, &errclass.CompileError{Log: out.Log}
	case C.RTC_INVALID_OPTION:
		return nil, errclass.Invalid("%s refuses an option: %s", c, strings.TrimSpace(out.Log))
	default:
		return nil, fmt.Errorf("%w: %s", c.check(status), strings.TrimSpace(out.Log))
	}
	if job.Format == "" {
		return out, nil
	}
	for _, expression := range job.Expressions {
		var symbol *C.char
		if err := c.check(C.rtc_lowered(c.api, program, (*C.char)(arena.One(expression)), &symbol)); err != nil {
			return nil, errclass.Invalid("cannot instantiate %q, which must name a kernel or a device variable: %w", expression, err)
		}
		out.Symbols = append(out.Symbols, C.GoString(symbol))
	}
	out.Data, err = c.readImage(program, job.Format)
	return out, err
}

func (c *Compiler) readImage(program unsafe.Pointer, format object.Format) ([]byte, error) {
	switch format {
	case object.PTX:
		text, err := c.read(program, c.api.nvrtcGetPTXSize, c.api.nvrtcGetPTX)
		return bytes.TrimRight(text, "\x00"), err
	case object.LTOIR:
		return c.read(program, c.api.nvrtcGetLTOIRSize, c.api.nvrtcGetLTOIR)
	default:
		return c.read(program, c.api.nvrtcGetCUBINSize, c.api.nvrtcGetCUBIN)
	}
}

func (c *Compiler) read(program unsafe.Pointer, getSize, getData *[0]byte) ([]byte, error) {
	var size C.size_t
	if err := c.check(C.rtc_size(getSize, program, &size)); err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	return data, c.check(C.rtc_read(getData, program, unsafe.Pointer(&data[0])))
}

func (c *Compiler) check(status C.int) error {
	if status == 0 {
		return nil
	}
	err := fmt.Errorf("%s: %s", c.Path, C.GoString(C.rtc_error(c.api, status)))
	if status == C.RTC_OUT_OF_MEMORY {
		return errclass.Errorf(errclass.ErrOutOfMemory, "%w", err)
	}
	return err
}
