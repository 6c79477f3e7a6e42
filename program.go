package cuda

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/signature"
)

// A Program is code loaded on a Device. Its kernels and globals keep it reachable, and end when it is closed.
type Program struct {
	life    *resource
	module  driver.Module
	serial  uint64
	cleanup runtime.Cleanup
	kernels sync.Map // *Kernel by symbol
	globals sync.Map // *Buffer by symbol
}

var programsLoaded atomic.Uint64

// Compile compiles CUDA C++ for this device and loads it. A mistake in the source is a [CompileError].
// On a GPU, loading waits for the kernels that are running.
func (d *Device) Compile(source string, opts *CompileOptions) (*Program, error) {
	return d.CompileContext(context.Background(), source, opts)
}

// CompileContext is Compile with a context, which cancels the wait for the compiler and for loading.
func (d *Device) CompileContext(ctx context.Context, source string, opts *CompileOptions) (*Program, error) {
	return d.load(ctx, "Compile", func() (driver.Module, error) {
		if ctx == nil {
			return nil, errZero("context")
		}
		request, err := opts.request(source)
		if err != nil {
			return nil, err
		}
		return d.ctx.Compile(ctx, request)
	})
}

// Load loads code that was compiled earlier, choosing the architecture that suits this device.
func (d *Device) Load(code *ObjectCode) (*Program, error) {
	return d.load(context.Background(), "Load", func() (driver.Module, error) {
		if code == nil || code.code == nil {
			return nil, errZero("ObjectCode")
		}
		return d.ctx.Load(code.code)
	})
}

func (d *Device) load(ctx context.Context, name string, open func() (driver.Module, error)) (p *Program, err error) {
	err = d.call(name, func() error {
		module, err := withRoom(ctx, d, open)
		if err != nil {
			return publicCompileError(err)
		}
		if printer, ok := module.(driver.Printer); ok {
			printer.PrintTo(driver.Output{Writer: d.options.Output, Logger: d.options.Logger})
		}
		life := new(resource)
		unload := func() error {
			life.afterUsers(module.Unload)
			return nil
		}
		if err := d.register(life, "Program", releaseFunc(unload)); err != nil {
			return err
		}
		p = &Program{life: life, module: module, serial: programsLoaded.Add(1)}
		p.cleanup = backstop(p, life)
		return nil
	})
	return p, err
}

// Kernel returns a kernel by its name in the source, as in "saxpy" or "ns::scale<float>"; extern "C" is not
// needed. A template must have been named in [CompileOptions.Instantiate]. Choose among overloads by giving the
// parameter types too, as in "fill(float*, int)".
func (p *Program) Kernel(name string) (k *Kernel, err error) {
	err = p.call("Kernel", func() error {
		found, err := signature.FindKernel(p.module.Kernels(), name)
		if err != nil {
			return err
		}
		k, err = loadOnce(&p.kernels, found.Symbol, func() (*Kernel, error) { return newKernel(p, found) })
		return err
	})
	return k, err
}

// KernelNames lists the program's kernels.
func (p *Program) KernelNames() (names []string) {
	if p != nil && p.module != nil {
		for _, k := range p.module.Kernels() {
			names = append(names, k.Name)
		}
	}
	return names
}

// Global returns a view of a __device__, __constant__ or __managed__ variable, with its type and shape.
// Where those are not known it is bytes.
func (p *Program) Global(name string) (b *Buffer, err error) {
	err = p.call("Global", func() error {
		found, err := p.findGlobal(name)
		if err != nil {
			return err
		}
		b, err = loadOnce(&p.globals, found.Symbol, func() (*Buffer, error) {
			ptr, bytes, err := p.module.Global(found.Symbol)
			if err != nil {
				return nil, err
			}
			elem, shape := dtype.FromC(found.Type)
			return p.globalView(ptr, bytes, elem, shape)
		})
		return err
	})
	return b, err
}

// findGlobal falls back on the loader, which also knows the variables of code that we cannot read.
func (p *Program) findGlobal(name string) (ctype.Global, error) {
	found, err := signature.FindGlobal(p.module.Globals(), name)
	if err != nil && len(p.module.Globals()) == 0 && !strings.ContainsRune(name, 0) {
		if _, _, absent := p.module.Global(name); absent == nil {
			return ctype.Global{Name: name, Symbol: name, Type: &ctype.Type{Kind: ctype.Opaque}}, nil
		}
	}
	return found, err
}

func (p *Program) globalView(ptr driver.Ptr, bytes int, elem *dtype.Type, shape []int) (*Buffer, error) {
	layout, err := strides.RowMajor(elem.Size(), shape)
	if err != nil || layout.Len()*elem.Size() != bytes {
		elem = dtype.Uint8
		if layout, err = strides.RowMajor(1, []int{bytes}); err != nil {
			return nil, err
		}
	}
	b := &Buffer{life: p.life, memory: &allocation{ptr: ptr, bytes: bytes}, root: p}
	b.place(ptr, DType{elem}, layout)
	return b, nil
}

// Warnings returns what the compiler had to say, or an empty string.
func (p *Program) Warnings() string {
	if p == nil || p.module == nil {
		return ""
	}
	return p.module.Log()
}

// Close ends the program, its kernels and its globals. The code is unloaded after the work that uses it, once no
// graph holds it. Close waits for no more than [Buffer.Close] does.
func (p *Program) Close() error {
	if p == nil || p.life == nil {
		return failed("Program.Close", errZero("Program"))
	}
	p.cleanup.Stop()
	defer runtime.KeepAlive(p)
	return failed("Program.Close", p.life.close())
}

func (p *Program) call(name string, f func() error) error {
	if p == nil || p.life == nil {
		return failed(name, errZero("Program"))
	}
	if err := p.life.acquire(); err != nil {
		return failed(name, err)
	}
	defer runtime.KeepAlive(p)
	defer p.life.release()
	return failed(name, f())
}

// loadOnce gives every caller the same value, without a lock across load, which may wait for the device.
func loadOnce[T any](cache *sync.Map, key string, load func() (*T, error)) (*T, error) {
	value, ok := cache.Load(key)
	if !ok {
		loaded, err := load()
		if err != nil {
			return nil, err
		}
		value, _ = cache.LoadOrStore(key, loaded)
	}
	return value.(*T), nil
}
