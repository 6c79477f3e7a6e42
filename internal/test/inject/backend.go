package inject

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Backend is an Injector for the contexts that it wraps. Calls are named as in "Stream.Alloc".
type Backend struct {
	mu       sync.Mutex
	plan     *Plan
	calls    map[string]int
	failed   string
	live     map[string]int
	reached  map[string]bool
	contexts map[driver.Context]driver.Context
}

// NewBackend returns one that is not armed.
func NewBackend() *Backend {
	return &Backend{live: map[string]int{}, reached: map[string]bool{}, contexts: map[driver.Context]driver.Context{}}
}

// Arm implements Injector.
func (b *Backend) Arm(p Plan) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.plan, b.calls, b.failed = &p, map[string]int{}, ""
}

// Disarm implements Injector.
func (b *Backend) Disarm() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.plan = nil
}

// Failed implements Injector.
func (b *Backend) Failed() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failed
}

// Live implements Injector.
func (b *Backend) Live() map[string]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.live)
}

// Reached lists the methods that were made to fail, and those that were called and cannot fail.
func (b *Backend) Reached() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.reached))
}

func (b *Backend) count(kind string, delta int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.live[kind] += delta
}

// verdict returns the error that a call is to give.
func (b *Backend) verdict(name string, makes bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.plan
	if p == nil || p.OutOfMemory && !makes {
		return nil
	}
	if b.calls[name]++; b.failed == "" && b.calls[name] > p.Spared[name] {
		b.failed, b.reached[name] = name, true
		if !p.OutOfMemory {
			return fmt.Errorf("%s: %s", name, GenericText)
		}
	}
	if b.failed != "" && p.OutOfMemory {
		return errclass.Errorf(errclass.ErrOutOfMemory, "%s: %s", name, OutOfMemoryText)
	}
	return nil
}

// A tracked is the part of each wrapper that reports to the Backend.
type tracked struct {
	b    *Backend
	kind string
	gone atomic.Bool
}

func (b *Backend) track(kind string) *tracked {
	b.count(kind, 1)
	return &tracked{b: b, kind: kind}
}

func (t *tracked) use(name string) {
	if t.gone.Load() {
		t.b.count(name+" on a "+t.kind+" that was destroyed", 1)
	}
}

// note is for a method that cannot fail.
func (t *tracked) note(name string) {
	t.b.mu.Lock()
	defer t.b.mu.Unlock()
	t.b.reached[name] = true
}

func (t *tracked) fault(name string, makes bool) error {
	t.use(name)
	return t.b.verdict(name, makes)
}

func (t *tracked) do(name string, call func() error) error {
	if err := t.fault(name, false); err != nil {
		return err
	}
	return call()
}

func ask[T any](t *tracked, name string, call func() (T, error)) (value T, err error) {
	if err := t.fault(name, false); err != nil {
		return value, err
	}
	return call()
}

// create makes an object, and wraps it.
func create[T any](t *tracked, name string, call func() (T, error), wrap func(T) T) (made T, err error) {
	if err := t.fault(name, true); err != nil {
		return made, err
	}
	inner, err := call()
	if err != nil {
		return made, err
	}
	return wrap(inner), nil
}

func (t *tracked) allocate(name, kind string, call func() (driver.Ptr, error)) (driver.Ptr, error) {
	return create(t, name, call, func(p driver.Ptr) driver.Ptr {
		t.b.count(kind, 1)
		return p
	})
}

func (t *tracked) free(name, kind string, call func() error) error {
	injected := t.fault(name, false)
	defer t.b.count(kind, -1)
	if err := call(); err != nil {
		return err
	}
	return injected
}

func (t *tracked) destroy(name string, call func() error) error {
	defer t.gone.Store(true)
	return t.free(name, t.kind, call)
}
