package cuda

import (
	"errors"
	"fmt"
	"io"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/ipc"
	"github.com/gocudacore/cuda/internal/ipc/wire"
)

// borrow makes a Buffer of an offer. One that can never be opened is returned, and one that met trouble that may pass
// is left for the next Receive.
func (w *work) borrow(p *Peer, offer *ipc.Offer) (*Buffer, error) {
	loan := &borrowedMemory{session: p.session, offer: offer}
	ptr, t, layout, err := w.openOffer(loan)
	switch {
	case errors.Is(err, ErrInvalid) || errors.Is(err, ErrNotSupported) || errors.Is(err, ErrNoDevice) || errors.Is(err, io.EOF):
		p.session.Return(offer, wire.Fence{})
		return nil, err
	case err != nil:
		p.session.PutBack(offer)
		return nil, err
	}
	if loan.block != nil {
		loan.block.uses.Retain()
	}
	a := &allocation{source: loan, ptr: ptr, kind: MemoryKind(offer.Kind)}
	// Other streams wait for the sender too, as they wait for new memory.
	a.latest.Store(w.q)
	a.arrival = w.q.arrive()
	b, err := w.q.dev.adopt(a, t, layout)
	if err != nil {
		return nil, err
	}
	// A Peer that was collected would close the buffer under its user.
	b.root = [2]any{b, p}
	if w.q.borrowed != nil {
		err = w.q.sealArrivals()
	}
	return b, multierr.Append(err, p.session.OnClose(offer, func() { a.dev.report("returning a loan", a.close()) }))
}

// openOffer checks an offer against the memory, and orders the stream after the sender.
func (w *work) openOffer(loan *borrowedMemory) (ptr driver.Ptr, t DType, layout strides.Layout, err error) {
	offer, q := loan.offer, w.q
	if t.t, err = dtype.FromRuns(offer.Element.Name, offer.Element.Size, offer.Element.Runs); err != nil {
		return 0, t, layout, err
	}
	if layout, err = strides.New(t.Size(), offer.Shape, offer.Strides); err != nil {
		return 0, t, layout, err
	}
	if layout.Len() > 0 {
		if loan.block, err = w.mapBlock(offer); err != nil {
			if loan.session.Ended() {
				err = io.EOF
			}
			return 0, t, layout, err
		}
		if err := checkInside(layout, offer.Offset, offer.In.Bytes); err != nil {
			return 0, t, layout, err
		}
		ptr = loan.block.ptr + driver.Ptr(offer.Offset)
	}
	if loan.fences, err = w.fences(loan.session, ourFences); err != nil {
		return 0, t, layout, err
	}
	broken, err := w.awaitPeer(loan.session, offer.Start, func() { q.fail(errUnfinished) })
	if broken && err == nil {
		err = io.EOF
	}
	return ptr, t, layout, err
}

var errUnfinished = fmt.Errorf("the process that lent a Buffer died before its work on it was done, so the contents are incomplete: %w",
	io.ErrUnexpectedEOF)

func checkInside(layout strides.Layout, offset, bytes int) error {
	if lo, hi := layout.Extent(); offset < 0 || offset > bytes || lo < -offset || hi > bytes-offset {
		return invalid("an array of shape %v and strides %v at offset %d does not lie in its allocation of %d bytes",
			layout.Shape, layout.Strides, offset, bytes)
	}
	return nil
}

// mapBlock holds the offer's block for the work, and imports it if this Device has not.
func (w *work) mapBlock(offer *ipc.Offer) (*mapping, error) {
	d, block := w.q.dev, offer.In
	if block == nil || block.From.Kind != offer.Kind {
		return nil, invalid("the array is in no allocation, or in one of another kind")
	}
	m, err := ipc.Open(&block.Cache, d, func() (*mapping, error) {
		pool, err := ipc.Open(&block.From.Cache, d, func() (*mapping, error) { return d.mapPeerPool(block.From) })
		if err != nil {
			return nil, err
		}
		return d.mapMemory(pool, pool.pool, block.Descriptor, block.Bytes)
	})
	if err != nil {
		return nil, err
	}
	return m, w.hold(&m.resource)
}

func (d *Device) mapPeerPool(remote *ipc.RemotePool) (*mapping, error) {
	if (remote.Device == "cpu") != d.IsCPU() {
		return nil, unsupported("the memory is on device %q and the stream on %q; a GPU and the CPU device share nothing", remote.Device, d.wireName())
	}
	m, err := d.mapPool(remote.File, driver.PoolConfig{Kind: remote.Kind, ID: remote.ID}, "pool of a Peer")
	if err != nil && remote.Device != d.wireName() {
		err = fmt.Errorf("the memory is on %q, which must be visible here and reachable from %s: %w", remote.Device, d.wireName(), err)
	}
	return m, err
}

// borrowedMemory is a loan from another process.
type borrowedMemory struct {
	session *ipc.Session
	offer   *ipc.Offer
	block   *mapping // held; nil for an empty array
	fences  *mapping // nil once the connection has ended
}

// free returns the loan at once if one stream can tell the lender when the work is done, and otherwise after it.
func (m *borrowedMemory) free(a *allocation) error {
	giveBack := func(done wire.Fence) {
		if m.block != nil {
			m.block.release()
		}
		m.session.Return(m.offer, done)
	}
	if done, ok := m.signalEnd(a); ok {
		giveBack(done)
		return a.retire()
	}
	a.afterUsers(func() error {
		giveBack(wire.Fence{})
		return nil
	})
	return nil
}

// signalEnd may fail for any reason, since waiting for the work is as good, only slower.
func (m *borrowedMemory) signalEnd(a *allocation) (done wire.Fence, ok bool) {
	if m.fences == nil || !m.fences.uses.Acquire() {
		return done, false
	}
	defer m.fences.release()
	q := a.soleUser()
	if q == nil {
		return done, false
	}
	defer q.releaseAlive()
	// A closed stream counts as finished without waiting for later work, so the fences could be unmapped under it.
	if !q.uses.Acquire() {
		return done, false
	}
	defer q.release()
	err := m.fences.usedOn(q)
	if err == nil && m.block != nil {
		err = m.block.usedOn(q)
	}
	if err == nil {
		done, err = m.fences.signal(m.session, q)
	}
	a.dev.report("signalling the end of a loan", err)
	return done, err == nil
}
