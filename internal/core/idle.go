package core

import (
	"context"
	"time"

	"github.com/gocudacore/cuda/internal/driver"
)

// Gate is for C libraries' calls that can wait for all of the device's work.
func (d *Device) Gate() driver.Gated {
	if gated, ok := d.Ctx.(driver.Gated); ok {
		return gated
	}
	return noGate{d}
}

// noGate is that of a back end that has no such calls.
type noGate struct{ d *Device }

func (noGate) WhenIdle(_ context.Context, _ string, _ time.Duration, task func()) error {
	task()
	return nil
}

func (noGate) FirstUse(_ uint64, _ string, task func() error) error { return task() }
func (noGate) Reuse(driver.ReuseKey) driver.Releaser                { return nil }
func (g noGate) Later(r driver.Release)                             { g.d.Report("closing a library's state", r.Object.Release()) }
