package cuda

import (
	"encoding/binary"
	"errors"

	"github.com/gocudacore/cuda/internal/arrays"
	"github.com/gocudacore/cuda/internal/arrays/pack"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// A kernelObject is an object of ours that kernels take by value, such as a texture.
type kernelObject interface {
	// packArgument holds the object for w, and writes it to dst.
	packArgument(w *work, p *parameter, dst []byte) error
}

func (w *work) packArgument(index int, arg any) error {
	p := &w.kernel.parameters[index]
	dst := w.launch.Args[p.Offset:][:p.Size]
	if b, ok := arg.(*Buffer); ok && p.class == byPointer {
		return w.packBuffer(p, dst, b)
	}
	switch arg := arg.(type) {
	case int, float64, float32, int32: // spares the commonest scalars the interface checks
	case kernelObject:
		return arg.packArgument(w, p, dst)
	case *Buffer:
		if p.class == byValue {
			return invalid("wants a value, got a Buffer (%v)", arg)
		}
	}
	if p.class == byValue {
		return pack.Value(dst, p.Type, arg)
	}
	if p.class != byView {
		switch arg := arg.(type) {
		case nil:
			return nil
		case Ptr:
			align, err := p.accept(nil)
			if err != nil {
				return err
			}
			return p.store(w.launch.Args, driver.Ptr(arg), strides.Layout{}, align)
		}
	}
	if _, array := arg.(Array); p.class == byEither && !array {
		asValue := pack.Value(dst, p.Type, arg)
		if _, err := arrays.Recognise(arg); asValue == nil || errors.Is(err, arrays.ErrNotArray) {
			return asValue
		}
	}
	return w.packArray(index, arg)
}

// packBuffer is packArray for the commonest case, which has a budget of tens of nanoseconds.
func (w *work) packBuffer(p *parameter, dst []byte, b *Buffer) error {
	if b == nil || b.life == nil {
		return errNilBuffer
	}
	align, err := p.accept(b.dtype.t)
	switch {
	case err != nil:
		return err
	case !b.contiguous:
		return errStrided(b.layout)
	case int(b.ptr)&(align-1) != 0:
		return errMisaligned(b.ptr, align)
	}
	if err := w.use(b, p.writes); err != nil {
		return err
	}
	binary.LittleEndian.PutUint64(dst, uint64(b.ptr))
	if d := w.q.dev; b.life.dev != d {
		return d.checkReach(b)
	}
	return nil
}

func (w *work) packArray(index int, arg any) error {
	p, d := &w.kernel.parameters[index], w.q.dev
	o, err := d.recognise(arg)
	if errors.Is(err, arrays.ErrNotArray) {
		return p.errNotArray(err)
	} else if err != nil {
		return err
	}
	if p.class == byView && (len(o.layout.Shape) < p.Type.Len || p.pointee.Size < o.layout.Elem) {
		o.split()
	}
	align, err := p.accept(o.dtype)
	if err != nil {
		return err
	}
	if p.class == byView {
		if o.layout, err = p.viewLayout(&o); err != nil {
			return err
		}
	}
	// Where const is unknown, a read-only array is taken on trust.
	writes := p.writes && (p.pointee.Kind != ctype.Opaque || !o.readOnly)
	if writes && p.class == byView && o.host == nil && !o.contiguous && o.layout.SelfOverlaps() {
		return invalid("may write its array, and strides %v put several elements in one place; make its elements const, or copy it", o.layout.Strides)
	}
	if err := w.useOperand(&o, writes); err != nil {
		return err
	}
	switch {
	case o.host != nil:
		w.hostArgs = append(w.hostArgs, hostArgument{index, arrays.MirrorArg{Array: *o.host, Write: writes, KeepStrides: p.class == byView, Align: align}})
		return nil
	case !o.reachable:
		return errUnreachable(d)
	case p.class != byView && !o.contiguous:
		return errStrided(o.layout)
	}
	return p.store(w.launch.Args, o.ptr, o.layout, align)
}

var errNilBuffer = invalid("got a nil or zero Buffer; check the error of the call that made it, or pass a plain nil for a null pointer")

func (p *parameter) errNotArray(cause error) error {
	if p.class == byView {
		return invalid("wants an array of %v with rank %d: %w", p.pointee, p.Type.Len, cause)
	}
	return invalid("wants an array of %v, a cuda.Ptr or nil: %w", p.pointee, cause)
}

func errStrided(l strides.Layout) error {
	return invalid("wants contiguous memory, got a strided view with shape %v and strides %v; copy it, or make the parameter a gocuda::view",
		l.Shape, l.Strides)
}

func errMisaligned(ptr driver.Ptr, align int) error {
	return invalid("wants an address aligned to %d bytes, got %#x", align, ptr)
}
