package core

import (
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// CanAccess reports whether d's kernels could use owner's memory.
func (d *Device) CanAccess(owner *Device) (bool, error) {
	for _, each := range []*Device{d, owner} {
		if _, err := each.Hold(); err != nil {
			return false, err
		}
		defer each.Release()
	}
	multi, ok := d.Ctx.(driver.MultiGPU)
	if d.gpu == owner.gpu || !ok || owner.IsCPU() {
		return d.gpu == owner.gpu, nil
	}
	return multi.CanAccess(owner.Properties.Ordinal)
}

// CheckPeer fails unless d shares owner's memory, or is on a GPU that can reach it.
func (d *Device) CheckPeer(owner *Device) (same bool, err error) {
	can, err := d.CanAccess(owner)
	if err == nil && !can {
		err = errclass.Unsupported("%v has no path to the memory of %v", d, owner)
	}
	return err == nil && d.gpu == owner.gpu, err
}

// CheckReach fails unless d's kernels can use b.
func (d *Device) CheckReach(b *Buffer) error {
	if reachable, err := d.reaches(b); reachable || err != nil {
		return err
	}
	return d.ErrUnreachable()
}

func (d *Device) reaches(b *Buffer) (bool, error) {
	switch {
	case b.Life.Dev.gpu == d.gpu || b.Count == 0:
		return true, nil
	case d.IsCPU() || b.Life.Dev.IsCPU():
		return false, nil
	}
	l, err := d.Ctx.Locate(b.Ptr)
	return l.Reachable && err == nil, err
}

// ErrUnreachable refuses memory that d's kernels cannot use.
func (d *Device) ErrUnreachable() error {
	return errclass.Invalid("the memory belongs to another device, and %s cannot reach it; copy it here first", d.Properties.Name)
}

// CheckOrderable fails unless d's streams can wait for other's.
func (d *Device) CheckOrderable(other *Device) error {
	if other.gpu != d.gpu && (other.IsCPU() || d.IsCPU()) {
		return errclass.Invalid("a CPU device stands alone, and cannot be ordered with another device; use Sync")
	}
	return nil
}

// ErrOtherDevice refuses a resource that only its own Device's streams, or its own GPU's, can use.
func (r *Resource) ErrOtherDevice(typeName string) error {
	return errclass.Invalid("the %s was made on another device (%v)", typeName, r.Dev)
}
