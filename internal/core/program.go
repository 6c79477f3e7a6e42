package core

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/core/launch"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/signature"
)

// A Program is loaded code. Its kernels and globals point to it, so they are cached here and not in the Module,
// which the Device lists.
type Program struct {
	handle  Handle[*Module]
	kernels sync.Map // *Kernel by symbol
	globals sync.Map // *Buffer by symbol
}

// A Module is the state behind a Program.
type Module struct {
	Resource
	driver.Module
	variables *variables
	// listed has as keys the Allocations of the variables that Global has returned.
	listed sync.Map
}

// TypeName implements State.
func (*Module) TypeName() string { return "Program" }

// Load makes a Program of the module that open returns.
func (d *Device) Load(ctx context.Context, open func() (driver.Module, error)) (*Program, error) {
	loaded, err := MakeRoomFor(ctx, d, open)
	if err != nil {
		return nil, err
	}
	if c, ok := loaded.(driver.Configurer); ok {
		c.Configure(driver.Output{Writer: d.Options.Output, Logger: d.Options.Logger, Lost: d.gpu.failStream}, d.Options.limits())
	}
	m := &Module{Module: loaded}
	m.variables = newVariables(&m.Resource)
	h, err := NewHandle(m, d.RegisterFunc(&m.Resource, "Program", func() error {
		for a := range m.listed.Range {
			d.gpu.streams.addresses.remove(a.(*Allocation))
		}
		return loaded.Unload()
	}))
	if err != nil {
		return nil, err
	}
	return &Program{handle: *h}, nil
}

// Handle returns nil for a nil Program.
func (p *Program) Handle() *Handle[*Module] {
	if p == nil {
		return nil
	}
	return &p.handle
}

// A Kernel is one of a Program's.
type Kernel struct {
	life *Resource
	// variables is nil if the Program is known to have none.
	variables *Buffer
	launch.Kernel
	// sharesMemory is set if a parameter or one of the variables is volatile.
	sharesMemory bool
	Program      *Program
	// name is apart from the Kernel, for latestKernels.
	name *string
}

// Kernel loads a kernel by its name in the source. The caller holds p.
func (p *Program) Kernel(name string) (*Kernel, error) {
	m := p.handle.State
	found, err := signature.FindKernel(m.Kernels(), name)
	if err != nil {
		return nil, err
	}
	return loadOnce(&p.kernels, found.Symbol, func() (*Kernel, error) {
		function, err := MakeRoomFor(context.Background(), m.Dev, func() (driver.Function, error) { return m.Function(found.Symbol) })
		if err != nil {
			return nil, err
		}
		k := &Kernel{life: &m.Resource, Program: p, sharesMemory: slices.ContainsFunc(m.Globals(), isVolatile)}
		k.Init(m.Dev.Ctx, &m.Dev.Properties, function, found)
		name := k.Signature.Name
		k.name = &name
		for i := range k.Parameters {
			k.sharesMemory = k.sharesMemory || k.Parameters[i].Volatile
		}
		if len(m.Globals()) > 0 || found.Untyped {
			if k.variables = &m.variables.all; k.sharesMemory {
				k.variables = &m.variables.watched
			}
		}
		return k, nil
	})
}

// Hold keeps the kernel's Program until Release. It refuses a nil or zero Kernel.
func (k *Kernel) Hold() (*Kernel, error) {
	if k == nil || k.life == nil {
		return nil, errclass.Zero("Kernel")
	}
	_, err := k.Program.handle.Hold()
	return k, err
}

// Release undoes Hold.
func (k *Kernel) Release() { k.Program.handle.Release() }

// ArgError blames the argument at index, or their number if that is -1.
func (k *Kernel) ArgError(index int, cause error) error {
	if index < 0 {
		return NewArgError(k.Signature.Name, index, k.Signature.String(), cause)
	}
	return NewArgError(k.Signature.Name, index, k.Parameters[index].String(), cause)
}

func (k *Kernel) launchError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("kernel %s: %w", k.Signature.Name, err)
}

// Global returns a view of a variable, as bytes if its type is unknown or does not fit its size. The caller holds p.
func (p *Program) Global(name string) (*Buffer, error) {
	m := p.handle.State
	found, err := m.findGlobal(name)
	if err != nil {
		return nil, err
	}
	b, err := loadOnce(&p.globals, found.Symbol, func() (*Buffer, error) {
		ptr, bytes, err := m.Global(found.Symbol)
		if err != nil {
			return nil, err
		}
		elem, shape := dtype.FromC(found.Type)
		layout, err := strides.RowMajor(elem.Size(), shape)
		if err != nil || layout.Len()*elem.Size() != bytes {
			elem = dtype.Uint8
			layout, err = strides.RowMajor(1, []int{bytes})
		}
		b := &Buffer{Life: &m.Resource, Memory: &Allocation{Owner: m.variables, Ptr: ptr, Bytes: bytes}, Root: p, DType: elem, Layout: layout}
		b.Unordered = isVolatile(found)
		return b.place(ptr), err
	})
	if err == nil {
		m.listed.Store(b.Memory, nil)
		m.Dev.gpu.streams.addresses.add(b.Memory, b.Memory.Bytes)
	}
	return b, err
}

func isVolatile(g ctype.Global) bool { return g.Type.Volatile || g.Type.Innermost().Volatile }

// findGlobal falls back on the loader, which also knows the variables of code that we cannot read.
func (m *Module) findGlobal(name string) (ctype.Global, error) {
	found, err := signature.FindGlobal(m.Globals(), name)
	if err != nil && len(m.Globals()) == 0 && !strings.ContainsRune(name, 0) {
		if _, _, absent := m.Global(name); absent == nil {
			return ctype.Global{Name: name, Symbol: name, Type: &ctype.Type{Kind: ctype.Opaque}}, nil
		}
	}
	return found, err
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
