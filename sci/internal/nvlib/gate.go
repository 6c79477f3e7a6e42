package nvlib

import (
	"context"
	"hash/maphash"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/unexposed"
)

// The libraries load each kernel at its first use, and free memory when their objects are destroyed. Both wait for all of the
// GPU's work and hold up every other stream, so they are done when the GPU is idle.

// A Use stands for the kernels that a call needs, as far as can be told from outside the library.
type Use struct {
	Name    string
	Variant uint64
}

var seed = maphash.MakeSeed()

// Variant hashes what a Use depends on.
func Variant[T comparable](value T) uint64 { return maphash.Comparable(seed, value) }

func (u Use) key(reads, writes []*cuda.Buffer) uint64 {
	key := unexposed.Mix(maphash.String(seed, u.Name), u.Variant)
	for _, buffers := range [...][]*cuda.Buffer{reads, writes} {
		for _, b := range buffers {
			key = unexposed.LayoutClass(key, b)
		}
	}
	return key
}

// Native is Stream.Native for our libraries' calls.
func Native(s *cuda.Stream, u Use, reads, writes []*cuda.Buffer, f func(stream uintptr) error) error {
	gate, key := unexposed.Gate(s.Device()), u.key(reads, writes)
	if s.Capturing() { // Another goroutine's task could break a recording that waits for its turn.
		return blameDevice(s, gate.FirstUse(key, u.Name, func() error { return s.Native(reads, writes, f) }))
	}
	// Native itself can wait for calls that the gate holds, so it comes first.
	return blameDevice(s, s.Native(reads, writes, func(stream uintptr) error {
		return gate.FirstUse(key, u.Name, func() error { return f(stream) })
	}))
}

// Prepare runs f, which makes a library's state for s, with the context current.
func Prepare(s *cuda.Stream, u Use, f func() error) error {
	return Native(outside(s), u, nil, nil, func(uintptr) error { return f() })
}

// Plan is Prepare for what may wait for the whole GPU each time, and leaves work on the default stream. Our streams do
// not wait for that one.
func Plan(s *cuda.Stream, name string, f func() error) error {
	dev := s.Device()
	return blameDevice(s, outside(s).Native(nil, nil, func(uintptr) (err error) {
		_ = unexposed.Gate(dev).WhenIdle(context.Background(), name, func() { err = f() }) // Only the context can fail it.
		if err != nil {
			return err
		}
		return unexposed.SyncDefaultStream(dev)
	}))
}

func outside(s *cuda.Stream) *cuda.Stream {
	if s.Capturing() {
		return s.Device().Stream()
	}
	return s
}

// blameDevice adds the loss of the device, where the library only says that something failed.
func blameDevice(s *cuda.Stream, err error) error {
	if err != nil && s.Device() != nil {
		return multierr.Append(err, s.Device().Err())
	}
	return err
}

// An Object is a library's handle, plan or generator.
type Object struct {
	Handle  int
	Destroy *Function
	// Bytes is the work area that a plan needs.
	Bytes int

	bind func(func() error) error
}

// Release implements driver.Releaser.
func (o Object) Release() error {
	return o.bind(func() error { return new(Frame).Call(o.Destroy, o.Handle) })
}

// An Owner is the GPU that Objects are on. It does not keep a Device.
type Owner struct {
	gate driver.Gated
	bind func(func() error) error
}

// OwnerOf returns the GPU of s.
func OwnerOf(s *cuda.Stream) Owner {
	return Owner{unexposed.Gate(s.Device()), unexposed.Binder(s.Device())}
}

// Destroy destroys object once the GPU is idle. Until then Reuse can return it, unless kind is empty.
func (o Owner) Destroy(kind string, object Object) {
	object.bind = o.bind
	o.gate.Later(driver.Release{Object: object, Key: driver.ReuseKey{Kind: kind}})
}

// Reuse returns an Object that was given to Destroy.
func (o Owner) Reuse(kind string) (Object, bool) {
	object, ok := o.gate.Reuse(driver.ReuseKey{Kind: kind}).(Object)
	return object, ok
}
