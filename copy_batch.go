package cuda

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
)

// A CopyPair is one copy of [Stream.CopyBatch], from the array Src to the array Dst.
type CopyPair struct{ Dst, Src any }

// CopyBatch is [Stream.Copy] for many pairs of device, pinned or managed arrays. The batch runs in the stream's
// order, and its copies in any order, so no destination may overlap another array of the batch. Every pair is
// checked before any is copied. With a driver for CUDA 13, the contiguous pairs take one call in all.
func (s *Stream) CopyBatch(pairs ...CopyPair) error {
	w, err := s.begin("CopyBatch")
	if err != nil {
		return err
	}
	return w.end(w.copyBatch(pairs))
}

func (w *work) copyBatch(pairs []CopyPair) error {
	// Destinations are at even indices, each followed by its source.
	operands := make([]operand, 2*len(pairs))
	for i, pair := range pairs {
		if err := w.usePair(pair, &operands[2*i], &operands[2*i+1]); err != nil {
			return fmt.Errorf("pair %d: %w", i, err)
		}
	}
	if err := checkIndependent(operands); err != nil || len(pairs) == 0 {
		return err
	}
	if err := w.prepare(); err != nil {
		return err
	}
	linear := make([]driver.LinearCopy, 0, len(pairs))
	for i := range pairs {
		var err error
		switch dst, src := &operands[2*i], &operands[2*i+1]; {
		case dst.count == 0:
		case !dst.reachable || !src.reachable:
			err = w.copyAcross(dst, src)
		case dst.contiguous && src.contiguous && (dst.kind != PinnedMemory || src.kind != PinnedMemory):
			linear = append(linear, driver.LinearCopy{Dst: dst.ptr, Src: src.ptr, Bytes: dst.bytes()})
		default:
			err = w.move(dst, src)
		}
		if err != nil {
			return err
		}
	}
	if batcher, ok := w.target.(driver.Batcher); ok {
		return batcher.CopyBatch(linear)
	}
	return driver.CopyEach(w.target, linear)
}

func (w *work) usePair(pair CopyPair, dst, src *operand) (err error) {
	if *dst, err = w.q.dev.recognise(pair.Dst); err != nil {
		return fmt.Errorf("the destination: %w", err)
	}
	if *src, err = w.q.dev.recognise(pair.Src); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	if dst.host != nil || src.host != nil {
		return invalid("a batch does not block, so it cannot take Go memory; use a pinned Buffer, or Copy")
	}
	if err := matchOperands(dst, src); err != nil {
		return err
	}
	if err := cmp.Or(w.useForCopy(dst, true), w.useForCopy(src, false)); err != nil || dst.contiguous && src.contiguous {
		return err
	}
	if _, direct := strides.PlanCopy(dst.layout, src.layout); !direct || !dst.reachable || !src.reachable || dst.layout.SelfOverlaps() {
		return invalid("strides %v and %v cannot be walked together in one pass; use Copy", dst.layout.Strides, src.layout.Strides)
	}
	return nil
}

// checkIndependent sweeps the arrays by address, so that only those whose extents meet are compared.
func checkIndependent(operands []operand) error {
	type extent struct {
		lo, hi driver.Ptr
		index  int
	}
	extents := make([]extent, 0, len(operands))
	for i := range operands {
		if o := &operands[i]; o.count > 0 {
			lo, hi := o.layout.Extent()
			extents = append(extents, extent{o.ptr + driver.Ptr(lo), o.ptr + driver.Ptr(hi), i})
		}
	}
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.lo, b.lo) })
	var open [2][]extent // destinations and sources
	for _, e := range extents {
		role, a := e.index%2, &operands[e.index]
		for other := range open[:2-role] { // two sources may overlap
			open[other] = slices.DeleteFunc(open[other], func(earlier extent) bool { return earlier.hi <= e.lo })
			for _, earlier := range open[other] {
				if b := &operands[earlier.index]; strides.Overlap(uintptr(a.ptr), a.layout, uintptr(b.ptr), b.layout) {
					return invalid("pairs %d and %d write and use the same bytes, and a batch has no order; use Copy", earlier.index/2, e.index/2)
				}
			}
		}
		open[role] = append(open[role], e)
	}
	return nil
}
