package transfer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// CopyBatch makes n copies in any order, after checking them all. recognise fills in the arrays of one.
func CopyBatch(w *core.Work, n int, recognise func(i int, dst, src *core.Operand) error) error {
	// Destinations are at even indices, each followed by its source.
	operands := make([]core.Operand, 2*n)
	for i := range n {
		dst, src := &operands[2*i], &operands[2*i+1]
		err := recognise(i, dst, src)
		if err == nil {
			err = usePair(w, dst, src)
		}
		if err != nil {
			return fmt.Errorf("pair %d: %w", i, err)
		}
	}
	if err := checkIndependent(operands); err != nil || n == 0 {
		return err
	}
	if err := w.Prepare(); err != nil {
		return err
	}
	linear := make([]driver.LinearCopy, 0, n)
	for i := range n {
		switch dst, src := &operands[2*i], &operands[2*i+1]; {
		case dst.Count == 0:
		case isLinear(dst, src):
			linear = append(linear, driver.LinearCopy{Dst: dst.Ptr, Src: src.Ptr, Bytes: dst.Bytes()})
		default:
			if err := Move(w, dst, src); err != nil {
				return err
			}
		}
	}
	if batcher, ok := w.Target.(driver.Batcher); ok {
		return batcher.CopyBatch(linear)
	}
	return driver.CopyEach(w.Target, linear)
}

func usePair(w *core.Work, dst, src *core.Operand) error {
	if dst.Host != nil || src.Host != nil {
		return errclass.Invalid("a batch does not block, so it cannot take Go memory; use a pinned Buffer, or Copy")
	}
	if err := Use(w, dst, src); err != nil || dst.Contiguous && src.Contiguous {
		return err
	}
	if _, direct := strides.PlanCopy(dst.Layout, src.Layout); !direct || !dst.Reachable || !src.Reachable {
		return errclass.Invalid("strides %v and %v cannot be walked together in one pass; use Copy", dst.Layout.Strides, src.Layout.Strides)
	}
	return nil
}

// checkIndependent sweeps the arrays by address, so that only those whose extents meet are compared.
func checkIndependent(operands []core.Operand) error {
	type extent struct {
		lo, hi driver.Ptr
		index  int
	}
	extents := make([]extent, 0, len(operands))
	for i := range operands {
		if o := &operands[i]; o.Count > 0 {
			lo, hi := o.Layout.Extent()
			extents = append(extents, extent{o.Ptr + driver.Ptr(lo), o.Ptr + driver.Ptr(hi), i})
		}
	}
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.lo, b.lo) })
	var open [2][]extent // destinations and sources
	for _, e := range extents {
		role, a := e.index%2, &operands[e.index]
		for other := range open[:2-role] { // two sources may overlap
			open[other] = slices.DeleteFunc(open[other], func(earlier extent) bool { return earlier.hi <= e.lo })
			for _, earlier := range open[other] {
				if b := &operands[earlier.index]; strides.Overlap(uintptr(a.Ptr), a.Layout, uintptr(b.Ptr), b.Layout) {
					return errclass.Invalid("pairs %d and %d write and use the same bytes, and a batch has no order; use Copy", earlier.index/2, e.index/2)
				}
			}
		}
		open[role] = append(open[role], e)
	}
	return nil
}
