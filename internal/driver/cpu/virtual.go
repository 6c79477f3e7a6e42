package cpu

import "github.com/gocudacore/cuda/internal/driver"

// A region grows to the byte, so a kernel that runs past its end is caught.
type region struct {
	d    *device
	base driver.Ptr
}

func (d *device) Reserve(bytes int) (driver.Region, error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	base, err := d.arena.Reserve(bytes)
	return region{d, base}, err
}

func (r region) Base() driver.Ptr       { return r.base }
func (r region) Commit(bytes int) error { return r.d.arena.Extend(r.base, bytes) }
func (r region) Release() error         { return r.d.FreeHost(driver.Device, r.base, 0) }

var _ interface {
	driver.Pooler
	driver.Fencer
	driver.Reserver
} = (*device)(nil)
