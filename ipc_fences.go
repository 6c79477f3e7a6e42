package cuda

import (
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/ipc"
	"github.com/gocudacore/cuda/internal/ipc/wire"
)

// Each side of a connection advances its own fences, and waits for the other's.
type fenceSide int

const (
	ourFences fenceSide = iota
	theirFences
)

// fences holds one side's fences for the work. It returns nil if the connection has ended, and none matter any more.
func (w *work) fences(session *ipc.Session, side fenceSide) (*mapping, error) {
	type key struct {
		dev  *Device
		side fenceSide
	}
	d := w.q.dev
	m, err := ipc.Open(&session.Cache, key{d, side}, func() (*mapping, error) {
		fencer, ok := d.ctx.(driver.Fencer)
		if !ok {
			return nil, unsupported("%s cannot order its streams with another process's", d.Name())
		}
		file, theirs := session.FenceFiles()
		if side == theirFences {
			file = theirs
		}
		fences, err := fencer.MapFences(file, ipc.FenceBytes)
		if err != nil {
			return nil, err
		}
		return d.openMapping("fences of a Peer", &mapping{fences: fences, undo: fences.Unmap})
	})
	if err == nil {
		err = w.hold(&m.resource)
	}
	if err != nil && session.Ended() {
		return nil, nil
	}
	return m, err
}

// signal returns a fence that follows q's work so far. An idle stream needs none, which spares the GPU a switch
// between the processes. The caller has tied m to q.
func (m *mapping) signal(session *ipc.Session, q *queue) (wire.Fence, error) {
	if m == nil {
		return wire.Fence{}, nil
	}
	if idler, ok := q.stream.(driver.Idler); ok {
		if idle, err := idler.Idle(); idle || err != nil {
			return wire.Fence{}, err
		}
	}
	return session.Signal(func(slot int, value uint32) error { return m.fences.Signal(q.stream, slot, value) }, m.dev.ctx.Err)
}

// awaitPeer prepares the work, and has the stream wait for the other side's fence. broken says that the other side
// died short of it; if that happens later, onBroken is called and the stream runs on.
func (w *work) awaitPeer(session *ipc.Session, f *ipc.Fence, onBroken func()) (broken bool, err error) {
	var m *mapping
	pending, broken := session.Pending(f, onBroken)
	if pending {
		if m, err = w.fences(session, theirFences); err != nil {
			return false, err
		}
	}
	if err := w.prepare(); err != nil || m == nil {
		return broken, err
	}
	return false, m.fences.Await(w.q.stream, int(f.Slot), f.Value)
}
