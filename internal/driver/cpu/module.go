package cpu

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/cpu/arena"
	"github.com/gocudacore/cuda/internal/driver/cpu/image"
	"github.com/gocudacore/cuda/internal/driver/cpu/worker"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/signature"
)

// A module is an image that is loaded into one allocation of the arena.
type module struct {
	device *device
	worker *worker.Worker
	image  *image.Image
	// name is the source's.
	name string
	base driver.Ptr
	// warned holds the warnings that have been logged.
	warned sync.Map
}

func (d *device) load(w *worker.Worker, compiled *image.Image, name string) (driver.Module, error) {
	if err := d.use(); err != nil {
		d.releaseWorker()
		return nil, err
	}
	defer d.users.Done()
	base, err := d.arena.Alloc(driver.Device, compiled.Size)
	if err != nil {
		d.releaseWorker()
		return nil, err
	}
	m := &module{device: d, worker: w, image: compiled, name: name, base: base}
	if err := m.link(); err != nil {
		m.release()
		return nil, cmp.Or(d.Err(), err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.modules = append(d.modules, m)
	return m, nil
}

func (m *module) link() error {
	memory := m.device.arena
	segments, err := m.image.Load(memory.Bytes(m.base, m.image.Size), uint64(m.base), m.worker.Resolve)
	if undefined := (*image.UndefinedError)(nil); errors.As(err, &undefined) {
		message := signature.SourceName(undefined.Symbol) + " is used but not defined"
		return &errclass.CompileError{
			Log: "error: " + message + "\n", Hint: "the CPU device links nothing: put the definition in this source, or in a header that it includes",
			Diagnostics: []errclass.Diagnostic{{Severity: "error", Message: message}},
		}
	} else if err != nil {
		return fmt.Errorf("loading %s: %w", m.name, err)
	}
	memory.Forbid(m.base, m.image.Size)
	for _, r := range m.image.Data {
		memory.Allow(m.at(r.Offset), r.Size)
	}
	for _, r := range m.image.Padding {
		memory.Forbid(m.at(r.Offset), r.Size)
	}
	var protections []worker.Protection
	for _, s := range segments {
		flags := uint64(worker.Read)
		if s.Executable {
			flags |= worker.Execute
		}
		within := s.Offset % os.Getpagesize()
		protections = append(protections, worker.Protection{Address: uint64(m.at(s.Offset - within)), Size: uint64(within + s.Size), Flags: flags})
	}
	return m.worker.Protect(protections...)
}

func (m *module) at(offset int) driver.Ptr { return m.base + driver.Ptr(offset) }

func (m *module) Kernels() []ctype.Kernel {
	kernels := make([]ctype.Kernel, len(m.image.Kernels))
	for i, k := range m.image.Kernels {
		kernels[i] = k.Kernel
	}
	return kernels
}

func (m *module) Globals() []ctype.Global {
	globals := make([]ctype.Global, len(m.image.Globals))
	for i, g := range m.image.Globals {
		globals[i] = g.Global
	}
	return globals
}

func (m *module) Log() string { return m.image.Log }

func (m *module) Function(symbol string) (driver.Function, error) {
	i := slices.IndexFunc(m.image.Kernels, func(k image.Kernel) bool { return k.Symbol == symbol })
	if i < 0 {
		return nil, errclass.Invalid("%s has no kernel with the symbol %s", m.name, symbol)
	}
	return newFunction(m, &m.image.Kernels[i]), nil
}

func (m *module) Global(symbol string) (driver.Ptr, int, error) {
	i := slices.IndexFunc(m.image.Globals, func(g image.Global) bool { return g.Symbol == symbol })
	if i < 0 {
		return 0, 0, errclass.Invalid("%s has no device variable with the symbol %s", m.name, symbol)
	}
	return m.at(m.image.Globals[i].Offset), m.image.Globals[i].Size, nil
}

// Unload does not wait, but the work already enqueued can still use the module.
func (m *module) Unload() error {
	m.device.afterAllWork(m.release)
	return nil
}

func (m *module) release() {
	d := m.device
	defer d.releaseWorker()
	err := m.worker.Protect(worker.Protection{Address: uint64(m.base), Size: uint64(m.image.Size), Flags: worker.Read | worker.Write})
	d.mu.Lock()
	d.modules = slices.DeleteFunc(d.modules, func(other *module) bool { return other == m })
	d.mu.Unlock()
	if err == nil {
		d.arena.Free(m.base)
	} else if d.Err() == nil {
		d.logger().Warn("cuda: a program's memory cannot be used again", "program", m.name, "error", err)
	}
}

// moduleAt returns nil if p is in none.
func (d *device) moduleAt(p driver.Ptr) *module {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.modules {
		if p-m.base < driver.Ptr(m.image.Size) {
			return m
		}
	}
	return nil
}

// variableAt gives the variable that holds p, as if it were an allocation.
func (m *module) variableAt(p driver.Ptr) (arena.Allocation, bool) {
	for _, r := range m.image.Data {
		if r.Name == "" || p-m.at(r.Offset) >= driver.Ptr(r.Size) {
			continue
		}
		a := arena.Allocation{Base: m.at(r.Offset), Bytes: r.Size, Kind: driver.Device}
		if slices.ContainsFunc(m.image.Globals, func(g image.Global) bool { return g.Managed && g.Offset == r.Offset }) {
			a.Kind = driver.Managed
		}
		return a, true
	}
	return arena.Allocation{}, false
}
