package nvlib

import (
	"context"
	"hash/maphash"
	"math/bits"
	"regexp"
	"strings"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/unexposed"
)

// The libraries load each kernel at its first use, and free memory when their objects are destroyed. Both wait for all of the
// GPU's work and hold up every other stream, so they are done when the GPU is idle.

// hostOnly matches the functions that only compute sizes, or keep settings.
var hostOnly = regexp.MustCompile(`_bufferSize|Set[A-Z]|(Create|Destroy)[A-Z]`)

// A paramKind says what about an argument a library may choose its kernel by.
type paramKind uint8

const (
	choice paramKind = iota
	size
	address
)

func kindOf(param string) paramKind {
	switch {
	case strings.Contains(param, "*") || param == "handle" || param == "stream":
		return address
	case param == "int" || param == "i64" || param == "size_t" || strings.HasSuffix(param, "long long"):
		return size
	}
	return choice
}

var seed = maphash.MakeSeed()

// Key hashes whatever decides which kernels a call needs.
func Key[T comparable](value T) uint64 { return maphash.Comparable(seed, value) }

// key stands for the kernels that a call needs, as far as can be told from outside. It goes by each size's power of four
// and alignment: more would make a program whose sizes vary wait for the GPU again and again.
func (f *Function) key(args []int) uint64 {
	var classes [maxArguments]uint8
	for i, arg := range args[:min(len(args), len(f.kinds))] {
		switch f.kinds[i] {
		case choice:
			classes[i] = uint8(arg)
		case size:
			classes[i] = uint8((bits.Len(uint(arg))+2)/2<<2 | (bits.TrailingZeros(uint(arg)|8)+1)/2)
		case address:
			classes[i] = uint8(min(1, arg&15))
		}
	}
	return Key(f) ^ Key(classes)
}

// Call is Frame.Call, which the first time for such arguments waits for the GPU to be idle.
func (h *Handle) Call(f *Function, args ...int) error {
	if f == nil || !f.loads {
		return h.Frame.Call(f, args...)
	}
	return h.owner.FirstUse(f.key(args), f, func() error { return h.Frame.Call(f, args...) })
}

// FirstUse runs a call of f, and waits for the GPU to be idle unless one with that key has been made. It belongs inside
// Stream.Native, which can itself wait for calls that the gate holds.
func (o Owner) FirstUse(key uint64, f *Function, call func() error) error {
	return o.gate.FirstUse(key, f.Name, call)
}

// Native is Stream.Native for our libraries' calls.
func Native(s *cuda.Stream, reads, writes []*cuda.Buffer, f func(stream uintptr) error) error {
	return blameDevice(s, unexposed.Native(s, reads, writes, f))
}

// Plan runs f, which makes an FFT plan for s. That may wait for the whole GPU each time, and leaves work on the default stream,
// for which our streams do not wait.
func Plan(s *cuda.Stream, name string, f func() error) error {
	dev := s.Device()
	return Native(outside(s), nil, nil, func(uintptr) (err error) {
		_ = unexposed.Gate(dev).WhenIdle(context.Background(), name, driver.NoLimit, func() { err = f() }) // Only the context can fail it.
		if err != nil {
			return err
		}
		return unexposed.SyncDefaultStream(dev)
	})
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
	// WorkBytes is the work area that a plan needs.
	WorkBytes int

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
