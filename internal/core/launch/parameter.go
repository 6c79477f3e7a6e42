package launch

import (
	"cmp"
	"encoding/binary"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/pack"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// A Parameter is the plan for packing one argument.
type Parameter struct {
	driver.Slot
	Class Class
	// Writes is set unless the pointee is const.
	Writes bool
	// accepted is the last element type that passed Accept, which nearly every launch passes again.
	accepted atomic.Pointer[acceptedElement]
	// Pointee is the element that a pointer or view refers to.
	Pointee *ctype.Type
	ctype.Param
}

// A Class says how an argument is passed.
type Class uint8

// The classes of parameter.
const (
	ByValue Class = iota
	ByPointer
	ByView
	ByEither // eight bytes, in code whose types are unknown
)

type acceptedElement struct {
	dtype *dtype.Type
	align int
}

func (p *Parameter) init(declared ctype.Param, slot driver.Slot) {
	p.Param, p.Slot, p.Pointee = declared, slot, cmp.Or(declared.Type.Elem, &ctype.Type{Kind: ctype.Opaque})
	switch kind := declared.Type.Kind; {
	case kind == ctype.Pointer:
		p.Class = ByPointer
	case kind == ctype.View:
		p.Class = ByView
	case slot.Size == 8 && (kind == ctype.Opaque || kind == ctype.Integer):
		p.Class = ByEither
	}
	p.Writes = !p.Pointee.Const
	for t := p.Pointee; t.Kind == ctype.Array && t.Elem != nil; t = t.Elem {
		p.Writes = p.Writes && !t.Elem.Const
	}
}

// In returns the parameter's bytes in a block of arguments.
func (p *Parameter) In(block []byte) []byte { return block[p.Offset:][:p.Size] }

// Accept checks an array's element type, and returns the alignment that its address needs.
func (p *Parameter) Accept(t *dtype.Type) (align int, err error) {
	if known := p.accepted.Load(); known != nil && known.dtype == t {
		return known.align, nil
	}
	if align, err = pack.Elements(p.Pointee, t); err != nil {
		return 0, err
	}
	align = max(align, 1)
	p.accepted.Store(&acceptedElement{t, align})
	return align, nil
}

// StorePointer checks an array for a parameter that takes only its address, and writes that to the block.
// strided is nil if the array is contiguous, and t if its type is unknown.
func (p *Parameter) StorePointer(block []byte, ptr driver.Ptr, t *dtype.Type, strided *strides.Layout) (err error) {
	var align int
	if known := p.accepted.Load(); known != nil && known.dtype == t {
		align = known.align
	} else if align, err = p.Accept(t); err != nil {
		return err
	}
	if strided != nil {
		return errStrided(strided)
	}
	if int(ptr)&(align-1) != 0 {
		return errMisaligned(ptr, align)
	}
	binary.LittleEndian.PutUint64(block[p.Offset:], uint64(ptr))
	return nil
}

func errStrided(l *strides.Layout) error {
	return errclass.Invalid("wants contiguous memory, got a strided view with shape %v and strides %v; copy it, or make the parameter a gocuda::view",
		l.Shape, l.Strides)
}

func errMisaligned(ptr driver.Ptr, align int) error {
	return errclass.Invalid("wants an address aligned to %d bytes, got %#x", align, ptr)
}

// CheckRank checks an array for a view parameter. A dense last axis may hold the lanes of a vector type.
func (p *Parameter) CheckRank(l *strides.Layout, t *dtype.Type) error {
	rank, size := p.Type.Len, p.Pointee.Size
	if size == 0 || size == l.Elem {
		if len(l.Shape) != rank {
			return errclass.Invalid("wants an array of rank %d, got shape %v", rank, l.Shape)
		}
	} else if len(l.Shape) != rank+1 || l.Shape[rank]*l.Elem != size || l.Strides[rank] != l.Elem {
		return errclass.Invalid("wants an array of rank %d of %v, or of rank %d whose last axis is %d adjacent %v; got shape %v",
			rank, p.Pointee, rank+1, size/l.Elem, t, l.Shape)
	}
	return nil
}

// StoreView writes an array that passed CheckRank to the block: its address, and then its shape and strides.
func (p *Parameter) StoreView(block []byte, ptr driver.Ptr, t *dtype.Type, l *strides.Layout) error {
	if err := p.StorePointer(block, ptr, t, nil); err != nil {
		return err
	}
	dst, rank := p.In(block), p.Type.Len
	if len(dst) != 8+16*rank {
		return errclass.Invalid("the code's gocuda::view takes %d bytes, which does not fit rank %d", len(dst), rank)
	}
	align, err := p.Accept(t)
	for axis := range rank {
		stride := 0
		if ptr != 0 {
			stride = l.Strides[axis]
		}
		if stride&(align-1) != 0 && l.Shape[axis] > 1 {
			return errclass.Invalid("wants strides that are multiples of %d bytes, got %v", align, l.Strides)
		}
		binary.LittleEndian.PutUint64(dst[8+8*axis:], uint64(l.Shape[axis]))
		binary.LittleEndian.PutUint64(dst[8+8*(rank+axis):], uint64(stride))
	}
	return err
}

// ErrNotArray says what the parameter takes in place of a value that is no array.
func (p *Parameter) ErrNotArray(cause error) error {
	if p.Class == ByView {
		return errclass.Invalid("wants an array of %v with rank %d: %w", p.Pointee, p.Type.Len, cause)
	}
	return errclass.Invalid("wants an array of %v, a cuda.Ptr or nil: %w", p.Pointee, cause)
}
