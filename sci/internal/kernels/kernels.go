// Package kernels compiles the numeric packages' kernels once for each Device.
package kernels

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda"
)

// maxPrograms bounds what one Cache keeps for one Device, as a server may meet new expressions for ever.
const maxPrograms = 1024

// A Cache holds the programs that one generator makes, by Device and key. It is safe for concurrent use, and in
// a capture. It forgets a Device when that is closed.
type Cache[K comparable] struct {
	// Name is the source's file name in messages.
	Name string
	// Source returns the CUDA C++ for a key. It may include the headers under include/, as in <sci/types.h>.
	Source func(key K) string

	mu       sync.RWMutex
	byDevice map[*cuda.Device]*table[K]
}

type table[K comparable] struct {
	programs map[K]func() (*cuda.Program, error)
	kernels  map[kernelKey[K]]*cell[K]
}

// forget lets go of everything, for the Hints too. Nothing is closed, as other goroutines may be launching it:
// a program unloads once it is unreachable.
func (t *table[K]) forget() {
	for _, c := range t.kernels {
		c.Store(nil)
	}
	clear(t.programs)
	clear(t.kernels)
}

// A cell is emptied when its table forgets the entry.
type cell[K comparable] struct{ atomic.Pointer[entry[K]] }

type entry[K comparable] struct {
	dev    *cuda.Device
	key    kernelKey[K]
	kernel *cuda.Kernel
}

// A Hint remembers the last kernel that one caller found in one Cache, which spares its next lookup the lock and
// the maps. It keeps no Device alive.
type Hint[K comparable] struct{ last atomic.Pointer[cell[K]] }

func (h *Hint[K]) entry() *entry[K] {
	if h == nil || h.last.Load() == nil {
		return nil
	}
	return h.last.Load().Load()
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
	var k *cuda.Kernel
	c.mu.RLock()
	if t := c.byDevice[dev]; t != nil {
		if found := t.kernels[wanted]; found != nil {
			if k = found.Load().kernel; hint != nil {
				hint.last.Store(found)
			}
		}
	}
	c.mu.RUnlock()
	if k != nil {
		return k, nil
	}
	return c.load(dev, key, name)
}

// Launch looks a kernel up and launches it.
func (c *Cache[K]) Launch(s *cuda.Stream, key K, name string, cfg cuda.LaunchConfig, args ...any) error {
	k, err := c.Kernel(s, key, name)
	if err != nil {
		return err
	}
	return s.Launch(k, cfg, args...)
}

func (c *Cache[K]) load(dev *cuda.Device, key K, name string) (*cuda.Kernel, error) {
	// The Device's own stream closes with the Device, and so tells us when to forget it.
	local, err := dev.Stream().Local(c, func() (io.Closer, error) { return c.admit(dev), nil })
	if err != nil {
		return nil, err
	}
	t := local.(*tenant[K]).table

	c.mu.Lock()
	compile := t.programs[key]
	if compile == nil {
		if len(t.programs) >= maxPrograms {
			t.forget()
		}
		compile = sync.OnceValues(func() (*cuda.Program, error) {
			return dev.Compile(c.Source(key), &cuda.CompileOptions{Name: c.Name, HeaderFS: Headers})
		})
		t.programs[key] = compile
	}
	c.mu.Unlock()

	var k *cuda.Kernel
	program, err := compile()
	if err == nil {
		k, err = program.Kernel(name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		delete(t.programs, key)
		return nil, fmt.Errorf("preparing the kernel %s: %w", name, err)
	}
	if loaded := (kernelKey[K]{key, name}); t.kernels[loaded] == nil {
		t.kernels[loaded] = new(cell[K])
		t.kernels[loaded].Store(&entry[K]{dev, loaded, k})
	}
	return k, nil
}

func (c *Cache[K]) admit(dev *cuda.Device) *tenant[K] {
	t := &table[K]{programs: map[K]func() (*cuda.Program, error){}, kernels: map[kernelKey[K]]*cell[K]{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byDevice == nil {
		c.byDevice = map[*cuda.Device]*table[K]{}
	}
	c.byDevice[dev] = t
	return &tenant[K]{c, dev, t}
}

// A tenant is a Device's place in a Cache.
type tenant[K comparable] struct {
	cache *Cache[K]
	dev   *cuda.Device
	table *table[K]
}

func (t *tenant[K]) Close() error {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	delete(t.cache.byDevice, t.dev)
	t.table.forget()
	return nil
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

func (*tenant[K]) ClosesPromptly() {}
