package memory

import (
	"fmt"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// Custom is the Source of one Buffer from a MemoryResource that is not ours, and so is checked.
type Custom struct {
	// Value is the MemoryResource, for messages. The functions call its methods.
	Value      any
	Memory     driver.MemoryKind
	Obtain     func(s *core.Stream, bytes int) (driver.Ptr, error)
	Deallocate func(s *core.Stream, p driver.Ptr, bytes int) error

	// within is the raw block that the memory lies in, if any. It is held, or closing its Device would free it.
	within *rawBlock
	// device keeps the Device open for Deallocate, which can ask its Stream for it.
	device *core.DeviceHandle
}

// Kind implements core.Source.
func (m *Custom) Kind() driver.MemoryKind { return m.Memory }

// Allocate implements core.Source.
func (m *Custom) Allocate(s *core.Stream, a *core.Allocation) (driver.Ptr, bool, error) {
	var fresh []*core.Resource
	defer func() {
		for _, b := range fresh {
			b.Release()
		}
	}()
	m.device = s.Device()
	o := core.Operand{Value: m.Value}
	if err := core.Recovering("the MemoryResource's Allocate", func() (err error) {
		core.Obtaining.Run(&fresh, func() { o.Ptr, err = m.Obtain(s, a.Bytes) })
		return err
	}); err != nil {
		return 0, false, err
	}
	err := a.Dev.Locate(&o, 0, a.Bytes)
	switch {
	case err != nil:
	case !o.Reachable:
		err = a.Dev.ErrUnreachable()
	case o.Kind != m.Memory:
		err = errclass.Invalid("a %T says that it holds %v, and returned %v", m.Value, m.Memory, o.Kind)
	default:
		m.within, err = holdRawBlock(a.Dev, o.Ptr)
	}
	if err != nil {
		return 0, false, multierr.Append(fmt.Errorf("the result of Allocate: %w", err), m.deallocate(s, o.Ptr, a.Bytes))
	}
	return o.Ptr, m.Memory == driver.Device, nil
}

func (m *Custom) deallocate(s *core.Stream, p driver.Ptr, bytes int) error {
	return core.Recovering("the MemoryResource's Deallocate", func() error { return m.Deallocate(s, p, bytes) })
}

// Free implements core.Owner.
func (m *Custom) Free(a *core.Allocation) error {
	deallocate := func(q *core.Queue) error {
		// A stream may remember a for long, and must keep neither the MemoryResource nor the Device.
		defer func() { m.Value, m.Obtain, m.Deallocate, m.device = nil, nil, nil, nil }()
		if m.within != nil {
			defer m.within.Release()
			if !q.IsPrivate() {
				// If the block's Device has closed it, Deallocate does nothing, and so does not tell it of q's work.
				m.within.AddUser(q)
			}
		}
		return m.deallocate(q.Stream(), a.Ptr, a.Bytes)
	}
	// The host does not follow a stream's order, so its memory is given back only once it is idle.
	if m.Memory == driver.Device {
		if q := a.OpenSoleUser(); q != nil {
			defer q.Release()
			return multierr.Append(deallocate(q), a.Retire())
		}
	}
	return a.AfterUsers(func() error { return deallocate(a.Dev.Private.State) })
}
