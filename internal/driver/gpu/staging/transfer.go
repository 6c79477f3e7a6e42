package staging

import (
	"context"
	"runtime"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

// A transfer is the device's side of one copy. Pieces are numbered from 0, and go through each stage in order.
type transfer struct {
	*crew
	stream driver.Stream
	device driver.Ptr
	err    error // ends it
}

func (p *Pool) transfer(s driver.Stream, device driver.Ptr, host []byte, lanes int, move func(host, pinned []byte), run func(*transfer)) error {
	// Lanes are few, so none is held while earlier work runs.
	if err := s.Sync(context.Background()); err != nil || len(host) == 0 {
		return err
	}
	plan := p.tuning.plan(len(host))
	ring, err := p.lanes.takeUpTo(min(plan.pieces, lanes))
	if err != nil {
		return err
	}
	defer p.lanes.put(ring...)
	t := &transfer{crew: newCrew(plan, host, ring, move), stream: s, device: device}
	run(t)
	// The lanes must be quiet before anyone else gets them.
	if t.dismiss(); t.err != nil {
		return multierr.Append(t.err, s.Sync(context.Background()))
	}
	return nil
}

func (t *transfer) upload() {
	for sent, landed := 0, 0; t.err == nil; {
		offered := min(landed+len(t.ring), t.pieces)
		t.offer(offered)
		switch {
		case sent == t.pieces:
			t.landed(sent-1, true)
			return
		case sent < offered && t.moved(sent):
			t.enqueue(sent, t.address(sent), t.lane(sent).address)
			sent++
		case landed < sent && offered < t.pieces && t.landed(landed, sent == offered):
			landed++
		case !t.moveChunk():
			runtime.Gosched()
		}
	}
}

func (t *transfer) download() {
	for asked, landed, delivered := 0, 0, 0; t.err == nil && delivered < t.pieces; {
		switch {
		case asked < min(delivered+len(t.ring), t.pieces):
			t.enqueue(asked, t.lane(asked).address, t.address(asked))
			asked++
		case delivered < landed && t.moved(delivered):
			delivered++
		case landed < asked && t.landed(landed, delivered == landed):
			landed++
			t.offer(landed)
		case !t.moveChunk():
			runtime.Gosched()
		}
	}
}

func (t *transfer) address(piece int) driver.Ptr { return t.device + driver.Ptr(piece*t.pieceBytes) }

func (t *transfer) enqueue(piece int, dst, src driver.Ptr) {
	if t.err = t.stream.Copy(dst, src, len(t.hostPiece(piece))); t.err == nil {
		t.err = t.stream.Record(t.lane(piece).copied)
	}
}

// landed reports whether the device has copied a piece. A caller with nothing else to do can wait for that.
func (t *transfer) landed(piece int, wait bool) bool {
	done, copied := wait, t.lane(piece).copied
	if wait {
		t.err = copied.Sync(context.Background())
	} else {
		done, t.err = copied.Done()
	}
	return done && t.err == nil
}
