// Package kernels compiles the numeric packages' kernels once for each Device.
package kernels

import (
	"embed"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/unexposed"
)

// maxPrograms bounds what one Cache keeps for one Device, as a server may meet new expressions for ever.
const maxPrograms = 1024

// A Cache holds the programs that one generator makes, by Device and key. It is safe for concurrent use, and in
// a capture. Each Device keeps its own table, so a Cache keeps no Device alive.
type Cache[K comparable] struct {
	// Name is the source's file name in messages.
	Name string
	// Source returns the CUDA C++ for a key. It may include the headers under include/, as in <sci/types.h>.
	Source func(key K) string
}

type table[K comparable] struct {
	mu       sync.RWMutex
	programs map[K]func() (*cuda.Program, error)
	kernels  map[kernelKey[K]]*entry[K]
}

type entry[K comparable] struct {
	dev    *cuda.Device
	key    kernelKey[K]
	kernel *cuda.Kernel
	// self is what Hints point to. It is allocated apart, or they would keep the entry.
	self *weak.Pointer[entry[K]]
}

// A Hint remembers the last kernel that one caller found in one Cache, which spares its next lookup the lock and
// the maps. It keeps no Device alive.
type Hint[K comparable] struct {
	last atomic.Pointer[weak.Pointer[entry[K]]]
}

func (h *Hint[K]) entry() *entry[K] {
	if h == nil || h.last.Load() == nil {
		return nil
	}
	return h.last.Load().Value()
}

type kernelKey[K comparable] struct {
	program K
	name    string
}

// Kernel returns the named kernel of the program for key, on s's Device.
func (c *Cache[K]) Kernel(s *cuda.Stream, key K, name string) (*cuda.Kernel, error) {
	return c.HintedKernel(s, nil, key, name)
}

// HintedKernel is Kernel with a Hint, which may be nil.
func (c *Cache[K]) HintedKernel(s *cuda.Stream, hint *Hint[K], key K, name string) (*cuda.Kernel, error) {
	dev, wanted := s.Device(), kernelKey[K]{key, name}
	if e := hint.entry(); e != nil && e.dev == dev && e.key == wanted {
		return e.kernel, nil
	}
	if dev == nil {
		return nil, errclass.Zero("Stream")
	}
	t := c.tableOf(dev)
	t.mu.RLock()
	found := t.kernels[wanted]
	t.mu.RUnlock()
	if found == nil {
		return c.load(dev, t, key, name)
	}
	if hint != nil {
		hint.last.Store(found.self)
	}
	return found.kernel, nil
}

func (c *Cache[K]) tableOf(dev *cuda.Device) *table[K] {
	tables := unexposed.DeviceValues(dev)
	t, ok := tables.Load(c)
	if !ok {
		t, _ = tables.LoadOrStore(c, &table[K]{programs: map[K]func() (*cuda.Program, error){}, kernels: map[kernelKey[K]]*entry[K]{}})
	}
	return t.(*table[K])
}

// Launch looks a kernel up and launches it.
func (c *Cache[K]) Launch(s *cuda.Stream, key K, name string, cfg cuda.LaunchConfig, args ...any) error {
	k, err := c.Kernel(s, key, name)
	if err != nil {
		return err
	}
	return s.Launch(k, cfg, args...)
}

func (c *Cache[K]) load(dev *cuda.Device, t *table[K], key K, name string) (*cuda.Kernel, error) {
	t.mu.Lock()
	compile := t.programs[key]
	if compile == nil {
		if len(t.programs) >= maxPrograms {
			// Nothing is closed, as other goroutines may be launching it: a program unloads once it is unreachable.
			clear(t.programs)
			clear(t.kernels)
		}
		compile = sync.OnceValues(func() (*cuda.Program, error) {
			return dev.Compile(c.Source(key), &cuda.CompileOptions{Name: c.Name, HeaderFS: Headers})
		})
		t.programs[key] = compile
	}
	t.mu.Unlock()

	var k *cuda.Kernel
	program, err := compile()
	if err == nil {
		k, err = program.Kernel(name)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		delete(t.programs, key)
		return nil, fmt.Errorf("preparing the kernel %s: %w", name, err)
	}
	if loaded := (kernelKey[K]{key, name}); t.kernels[loaded] == nil {
		e := &entry[K]{dev: dev, key: loaded, kernel: k}
		self := weak.Make(e)
		e.self, t.kernels[loaded] = &self, e
	}
	return k, nil
}

//go:embed include
var embedded embed.FS

// Headers are what every source may include.
var Headers, _ = fs.Sub(embedded, "include") // fails only for a malformed name

// CType names t in a source that includes <sci/types.h>. It is "" unless t is a number or Bool.
func CType(t cuda.DType) string { return cTypes[t] }

var cTypes = map[cuda.DType]string{
	cuda.Bool: "bool",
	cuda.Int8: "i8", cuda.Int16: "i16", cuda.Int32: "i32", cuda.Int64: "i64",
	cuda.Uint8: "u8", cuda.Uint16: "u16", cuda.Uint32: "u32", cuda.Uint64: "u64",
	cuda.Float16: "f16", cuda.BFloat16: "bf16", cuda.Float32: "float", cuda.Float64: "double",
	cuda.Complex64: "c64", cuda.Complex128: "c128",
}
