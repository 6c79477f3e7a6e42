//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/signature"
	"github.com/gocudacore/cuda/internal/object/usage"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

type module struct {
	c       *Context
	handle  C.CUmodule
	kernels []ctype.Kernel
	globals []ctype.Global
	log     string
	uses    usage.Usage
	// stackBytes is its Device's option.
	stackBytes int
	// output is set if the module prints.
	output *driver.Output
}

// Compile implements driver.Context.
func (c *Context) Compile(ctx context.Context, req object.Request) (driver.Module, error) {
	if req.Arch == "" {
		req.Arch = fmt.Sprintf("sm_%d%d", c.properties.Major, c.properties.Minor)
	}
	code, err := compile.Compile(ctx, req, c.properties.DriverVersion)
	if err != nil {
		return nil, err
	}
	if ctx.Done() == nil {
		return c.load(ctx, code)
	}
	return c.loadDetached(ctx, code)
}

// loadDetached leaves a load that has begun to finish by itself, if ctx ends first. From PTX it can take long.
func (c *Context) loadDetached(ctx context.Context, code *object.Code) (driver.Module, error) {
	type result struct {
		module driver.Module
		err    error
	}
	loaded := make(chan result)
	drop := c.holdInBackground()
	go func() {
		defer drop()
		m, err := c.load(ctx, code)
		select {
		case loaded <- result{m, err}:
		case <-ctx.Done():
			if err == nil {
				logFailure(m.Unload())
			}
		}
	}()
	select {
	case r := <-loaded:
		return r.module, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Load implements driver.Context.
func (c *Context) Load(code *object.Code) (driver.Module, error) {
	return c.load(context.Background(), code)
}

func (c *Context) load(ctx context.Context, code *object.Code) (driver.Module, error) {
	image, err := code.Select(c.properties.Major, c.properties.Minor)
	if err != nil {
		return nil, err
	}
	uses := usage.Of(image.Format, image.Data, 10*c.properties.Major+c.properties.Minor)
	var m *module
	var loaded []C.CUfunction
	err = c.whenIdle(ctx, "loading a program", func() (err error) {
		if m, err = c.loadImage(image.Data); err == nil {
			loaded, err = m.loadFunctions()
		}
		if err == nil {
			err = c.warmUp(uses)
		}
		return err
	})
	if err == nil {
		m.kernels, m.globals, m.log = image.Kernels, image.Globals, code.Log
		if len(m.kernels) == 0 {
			m.kernels, err = m.describe(loaded)
		}
	}
	if err != nil {
		if m != nil {
			err = multierr.Append(err, m.Unload())
		}
		return nil, err
	}
	if m.uses = uses; uses.Prints {
		c.printers.Add(1)
		if err := m.connectCounter(); err != nil {
			return nil, multierr.Append(err, m.Unload())
		}
	}
	return m, nil
}

func (c *Context) loadImage(data []byte) (*module, error) {
	var handle C.CUmodule
	image := append(slices.Clip(data), 0) // PTX is a C string
	log := make([]byte, 8<<10)
	status := C.gc_load_module(c.handle, &handle, chars(image), chars(log), C.size_t(len(log)-1))
	err := c.check("cuModuleLoadDataEx", status)
	if err == nil {
		return &module{c: c, handle: handle}, nil
	}
	if status == C.CUDA_ERROR_UNSUPPORTED_PTX_VERSION {
		err = fmt.Errorf("the PTX is newer than this driver, which supports CUDA %s: %w", locate.FormatVersion(driverVersion()), err)
	}
	if text := strings.TrimSpace(C.GoString(chars(log))); text != "" {
		err = fmt.Errorf("%w\n%s", err, strings.ToValidUTF8(text, "\uFFFD"))
	}
	return nil, err
}

// A builtin is one of the back end's own kernels, or why it could not be loaded: a driver without its PTX compiler
// can still do everything else.
type builtin struct {
	module   *module
	function driver.Function
	err      error
}

// load records a failure in b.err. It returns it too, unless the driver rejected the code, which no retry would change.
func (b *builtin) load(c *Context, ptx []byte, name string) error {
	m, err := c.loadImage(ptx)
	if err == nil {
		b.module = m
		_, err = m.loadFunctions()
	}
	if err == nil {
		b.function, err = m.Function(name)
	}
	if err == nil {
		return nil
	}
	b.err = fmt.Errorf("loading the built-in kernel %s: %w", name, err)
	if errors.Is(err, errclass.ErrNotSupported) || errors.Is(err, errclass.ErrInvalid) {
		return nil
	}
	return b.err
}

// loadFunctions does now what the driver would leave for each kernel's first use, when it could have to wait.
func (m *module) loadFunctions() ([]C.CUfunction, error) {
	c := m.c
	var n C.uint
	if err := c.check("cuModuleGetFunctionCount", C.gc_cuModuleGetFunctionCount(c.handle, &n, m.handle)); err != nil || n == 0 {
		return nil, err
	}
	handles := make([]C.CUfunction, n)
	if err := c.check("cuModuleEnumerateFunctions", C.gc_cuModuleEnumerateFunctions(c.handle, &handles[0], n, m.handle)); err != nil {
		return nil, err
	}
	for _, handle := range handles {
		if err := c.check("cuFuncLoad", C.gc_cuFuncLoad(c.handle, handle)); err != nil {
			return nil, err
		}
	}
	return handles, nil
}

// describe asks the driver for the kernels of an image that we could not read.
func (m *module) describe(handles []C.CUfunction) ([]ctype.Kernel, error) {
	c, kernels := m.c, make([]ctype.Kernel, len(handles))
	for i, handle := range handles {
		var name *C.char
		if err := c.check("cuFuncGetName", C.gc_cuFuncGetName(c.handle, &name, handle)); err != nil {
			return nil, err
		}
		kernels[i] = signature.FromSymbol(C.GoString(name))
	}
	return kernels, nil
}

// Configure implements driver.Configurer.
func (m *module) Configure(o driver.Output, l driver.Limits) {
	if m.stackBytes = l.StackBytes; m.uses.Prints {
		m.output = &o
		printing.open()
	}
}

func (m *module) Kernels() []ctype.Kernel { return m.kernels }
func (m *module) Globals() []ctype.Global { return m.globals }
func (m *module) Log() string             { return m.log }

func (m *module) Global(symbol string) (driver.Ptr, int, error) {
	p, bytes, status := m.global(symbol)
	return p, bytes, m.c.check("cuModuleGetGlobal", status)
}

func (m *module) global(symbol string) (driver.Ptr, int, C.CUresult) {
	var (
		p    C.CUdeviceptr
		size C.size_t
	)
	status := m.c.slow.do(func() C.CUresult { return C.gc_cuModuleGetGlobal(m.c.handle, &p, &size, m.handle, cString(symbol)) })
	return driver.Ptr(p), int(size), status
}

func (m *module) Unload() (err error) {
	if m.uses.Prints {
		// Its output goes first, as the driver needs the module to format it.
		err = m.c.unlessLost(m.c.probe.Sync(context.Background()))
		m.c.printers.Add(-1)
		if m.output != nil {
			printing.close()
		}
	}
	m.c.gate.Later(driver.Release{Object: m, Exclusive: m.uses.Prints})
	return err
}

// Release implements driver.Releaser.
func (m *module) Release() error {
	c := m.c
	c.updating.Lock()
	defer c.updating.Unlock()
	unload := func() C.CUresult { return C.gc_cuModuleUnload(c.handle, m.handle) }
	if m.uses.Prints {
		return c.released("cuModuleUnload", c.withoutWaits(unload))
	}
	return c.released("cuModuleUnload", unload())
}

func cString(s string) *C.char { return chars([]byte(s + "\x00")) }
