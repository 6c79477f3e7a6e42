package cuda

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/pack"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// A parameter is the plan for packing one argument.
type parameter struct {
	driver.Slot
	class       parameterClass
	wideInteger bool // of four or eight bytes
	writes      bool
	// accepted is the last element type that passed, which nearly every launch passes again.
	accepted atomic.Pointer[acceptedElement]
	// pointee is the element that a pointer or view refers to.
	pointee *ctype.Type
	ctype.Param
}

type parameterClass uint8

const (
	byValue parameterClass = iota
	byPointer
	byView
	// byEither is eight bytes of code whose types are unknown.
	byEither
)

type acceptedElement struct {
	dtype *dtype.Type
	align int
}

func (p *parameter) plan(declared ctype.Param, slot driver.Slot) {
	p.Param, p.Slot, p.pointee = declared, slot, declared.Type.Elem
	switch kind := declared.Type.Kind; {
	case kind == ctype.Pointer:
		p.class = byPointer
	case kind == ctype.View:
		p.class = byView
	case slot.Size == 8 && (kind == ctype.Opaque || kind == ctype.Integer):
		p.class = byEither
	}
	p.wideInteger = (declared.Type.Kind == ctype.Int || declared.Type.Kind == ctype.Uint) && (slot.Size == 4 || slot.Size == 8)
	if p.pointee == nil {
		p.pointee = &ctype.Type{Kind: ctype.Opaque}
	}
	p.writes = !p.pointee.Const
	for t := p.pointee; t.Kind == ctype.Array && t.Elem != nil; t = t.Elem {
		p.writes = p.writes && !t.Elem.Const
	}
}

// accept checks an array's element type, and returns the alignment that its address needs.
func (p *parameter) accept(t *dtype.Type) (align int, err error) {
	if known := p.accepted.Load(); known != nil && known.dtype == t {
		return known.align, nil
	}
	if align, err = pack.Elements(p.pointee, t); err != nil {
		return 0, err
	}
	align = max(align, 1)
	p.accepted.Store(&acceptedElement{t, align})
	return align, nil
}

// viewLayout checks an array's rank. A dense last axis may hold the lanes of a vector type.
func (p *parameter) viewLayout(o *operand) (strides.Layout, error) {
	if o.dtype == nil {
		return o.layout, invalid("wants an array with a type and a shape, and a %T has neither", o.value)
	}
	l, err := o.fullLayout()
	if err != nil {
		return l, err
	}
	rank, size := p.Type.Len, p.pointee.Size
	if size == 0 || size == l.Elem {
		if len(l.Shape) != rank {
			return l, invalid("wants an array of rank %d, got shape %v", rank, l.Shape)
		}
	} else if len(l.Shape) != rank+1 || l.Shape[rank]*l.Elem != size || l.Strides[rank] != l.Elem {
		return l, invalid("wants an array of rank %d of %v, or of rank %d whose last axis is %d adjacent %v; got shape %v",
			rank, p.pointee, rank+1, size/l.Elem, o.dtype, l.Shape)
	}
	return l, nil
}

// store writes an address to the block, and for a view the shape and strides after it.
func (p *parameter) store(block []byte, ptr driver.Ptr, l strides.Layout, align int) error {
	if int(ptr)&(align-1) != 0 {
		return errMisaligned(ptr, align)
	}
	dst := block[p.Offset:][:p.Size]
	binary.LittleEndian.PutUint64(dst, uint64(ptr))
	if p.class != byView {
		return nil
	}
	rank := p.Type.Len
	if len(dst) != 8+16*rank {
		return invalid("the code's gocuda::view takes %d bytes, which does not fit rank %d", len(dst), rank)
	}
	for axis := range rank {
		stride := 0
		if ptr != 0 {
			stride = l.Strides[axis]
		}
		if stride&(align-1) != 0 && l.Shape[axis] > 1 {
			return invalid("wants strides that are multiples of %d bytes, got %v", align, l.Strides)
		}
		binary.LittleEndian.PutUint64(dst[8+8*axis:], uint64(l.Shape[axis]))
		binary.LittleEndian.PutUint64(dst[8+8*(rank+axis):], uint64(stride))
	}
	return nil
}
