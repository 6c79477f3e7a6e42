package cuda

import (
	"runtime"

	"github.com/gocudacore/cuda/internal/arrays/strides"
)

// ArrayInterface describes a device array, as version 3 of the CUDA Array Interface does. It is an [Array] itself.
type ArrayInterface struct {
	// Ptr is the address of the first element, or 0 for an empty array.
	Ptr Ptr
	// DType is the type of the elements, and Shape the extent of each axis.
	DType DType
	Shape []int
	// Strides are the bytes from one element to the next along each axis. nil is row-major.
	Strides []int
	// ReadOnly makes any call that would write the array an error.
	ReadOnly bool
	// Stream is the CUstream that the array's pending work is on; 1 is the legacy default stream. Our work waits
	// for it, and it waits for ours. 0 asks for no ordering.
	Stream uintptr
}

// An Array is another library's device memory. Launches, copies and the numeric packages take it as they take a
// [Buffer], without a copy, and keep it referenced until the work that uses it is done.
type Array interface {
	// CUDAArrayInterface describes the array as it is now. It is called at each use.
	CUDAArrayInterface() ArrayInterface
}

// CUDAArrayInterface returns a.
func (a ArrayInterface) CUDAArrayInterface() ArrayInterface { return a }

// CUDAArrayInterface describes b to another library. Its Stream is one that comes after all the work enqueued
// on b so far. Keep b reachable and open while the description is used. A closed buffer gives the zero value.
func (b *Buffer) CUDAArrayInterface() ArrayInterface {
	if _, asking := askingHolders.Current(); asking && b.check() == nil {
		return b.operand().describe()
	}
	if b == nil || b.life == nil || b.memory.placeholder != nil || b.life.acquire() != nil {
		return ArrayInterface{}
	}
	defer runtime.KeepAlive(b)
	defer b.life.release()
	a := b.operand().describe()
	if b.count > 0 {
		var err error
		a.Stream, err = b.coveringStream()
		b.life.dev.report("ordering a Buffer's streams", err)
	}
	return a
}

// coveringStream is the stream that used b last, made to wait for the others. If that cannot be promised to
// last, it is the Device's.
func (b *Buffer) coveringStream() (uintptr, error) {
	users := b.life.users(nil)
	if len(users) == 0 {
		return b.memory.producer.handle, nil
	}
	q := users[0]
	if q.borrowed != nil || q.uses.Closed() || q.private() || q.dev.space != b.life.dev.space {
		q = b.life.dev.stream.q
	}
	return q.handle, q.whileAlive(func() error {
		for _, other := range users {
			if other == q {
				continue
			}
			m := other.mark()
			if err := other.precede(q.stream); err != nil {
				return err
			}
			q.follows(other.dev, m)
		}
		return b.life.usedOn(q)
	})
}

// Describe returns what a launch would see of array, and where it lives. It copies nothing. For Go memory, Ptr
// is 0. A look-alike that has only an address has no DType and no Shape, and one with a size too is bytes.
func (s *Stream) Describe(array any) (ArrayInterface, MemoryKind, error) {
	w, err := s.begin("Describe")
	if err != nil {
		return ArrayInterface{}, 0, err
	}
	o, err := w.q.dev.recognise(array)
	if err = w.end(err); err != nil {
		return ArrayInterface{}, 0, err
	}
	return o.describe(), o.kind, nil
}

// Wrap returns a view of another library's device array, without a copy. The array stays referenced while the
// view is reachable or has work pending, and each use is ordered with the array's stream, which must last as long.
// An array with a size but no element type is wrapped as bytes. A Buffer gives a view of itself.
func (s *Stream) Wrap(array any) (*Buffer, error) {
	w, err := s.begin("Wrap")
	if err != nil {
		return nil, err
	}
	b, err := w.q.dev.wrap(array)
	if err = w.end(err); err != nil {
		return nil, err
	}
	return b, nil
}

func (d *Device) wrap(array any) (*Buffer, error) {
	o, err := d.recognise(array)
	switch {
	case err != nil:
		return nil, err
	case o.buffer != nil:
		return o.buffer.at(0, o.buffer.dtype, o.buffer.layout), nil
	case o.kind == GoMemory:
		return nil, invalid("a %T is Go memory, which kernels cannot keep using; use Upload", array)
	case !o.sized:
		return nil, errUnsized(array)
	case !o.reachable:
		return nil, errUnreachable(d)
	}
	b, err := d.foreignBuffer(&o)
	if err == nil {
		b.tie()
	}
	return b, err
}

// foreignBuffer returns a view of o, with no backstop.
func (d *Device) foreignBuffer(o *operand) (*Buffer, error) {
	described := o.describe()
	if !o.sized {
		described.DType = Uint8
	}
	layout, err := strides.New(described.DType.Size(), described.Shape, described.Strides)
	if err != nil {
		return nil, err
	}
	a := &allocation{source: &foreignMemory{o.value}, ptr: o.ptr, kind: o.kind, readOnly: o.readOnly, producer: o.producer}
	a.special.Store(true)
	b, err := d.ownedBuffer(a, described.DType, layout)
	if err != nil {
		return nil, err
	}
	b.owns = false
	return b, nil
}

// foreignMemory keeps another library's array referenced.
type foreignMemory struct{ array any }

func (m *foreignMemory) free(a *allocation) error {
	a.afterUsers(func() error {
		m.array = nil
		return nil
	})
	return nil
}
