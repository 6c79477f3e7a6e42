package cuda

import "github.com/gocudacore/cuda/internal/driver"

// CanAccess reports whether d's kernels can use owner's memory, once [Device.EnableAccess] has been called.
// [Stream.Copy] works between any two GPUs, whatever this says.
func (d *Device) CanAccess(owner *Device) (can bool, err error) {
	err = d.call("CanAccess", func() error {
		can, err = d.canAccess(owner)
		return err
	})
	return can, err
}

// EnableAccess lets d's kernels use the memory that Alloc and Upload give on owner's GPU, and growable memory that
// is added from now on. It goes one way, and lasts for the life of the process. A Pool has [Pool.SetAccess].
func (d *Device) EnableAccess(owner *Device) error {
	return d.call("EnableAccess", func() error {
		if same, err := d.checkPeer(owner); same || err != nil {
			return err
		}
		return d.ctx.(driver.MultiGPU).EnableAccess(owner.properties.Ordinal)
	})
}

func (d *Device) canAccess(owner *Device) (bool, error) {
	for _, each := range []*Device{d, owner} {
		if err := each.enter(); err != nil {
			return false, err
		}
		defer each.leave()
	}
	multi, ok := d.ctx.(driver.MultiGPU)
	if d.space == owner.space || !ok || owner.IsCPU() {
		return d.space == owner.space, nil
	}
	return multi.CanAccess(owner.properties.Ordinal)
}

// checkPeer fails unless d is on owner's device, or on a GPU that can reach it.
func (d *Device) checkPeer(owner *Device) (same bool, err error) {
	can, err := d.canAccess(owner)
	if err == nil && !can {
		err = unsupported("%v has no path to the memory of %v", d, owner)
	}
	return err == nil && d.space == owner.space, err
}

// copyAcross copies between dense arrays, of which one is on a GPU that the stream's kernels cannot reach.
func (w *work) copyAcross(dst, src *operand) error {
	return w.q.dev.ctx.(driver.MultiGPU).CopyAcross(w.q.stream, dst.ptr, src.ptr, dst.bytes())
}

// checkReach says whether this Device's kernels can use b.
func (d *Device) checkReach(b *Buffer) error {
	if reachable, err := d.reaches(b); reachable || err != nil {
		return err
	}
	return errUnreachable(d)
}

func (d *Device) reaches(b *Buffer) (bool, error) {
	switch {
	case b.life.dev.space == d.space || b.count == 0:
		return true, nil
	case d.IsCPU() || b.life.dev.IsCPU():
		return false, nil
	}
	l, err := d.ctx.Locate(b.ptr)
	return l.Reachable && err == nil, err
}

func errUnreachable(d *Device) error {
	return invalid("the memory belongs to another device, and %s cannot reach it; copy it here first", d.Name())
}
