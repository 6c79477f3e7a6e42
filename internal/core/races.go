package core

import (
	"github.com/gocudacore/cuda/internal/core/race"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// Mark is the point that q has been given work up to, or nothing when races are not being detected.
func (q *Queue) Mark() (m race.Mark) {
	if q.timeline != nil {
		m = q.timeline.Mark()
	}
	return m
}

// NoteWait tells the detector that q waits for a mark made in from.
func (q *Queue) NoteWait(from *Device, m race.Mark) {
	if q.timeline != nil && from.gpu == q.Dev.gpu {
		q.timeline.Wait(m)
	}
}

// noteHostWait tells the detector that the host waited for m.
func (d *Device) noteHostWait(m race.Mark) {
	if d.Options.DetectRaces {
		d.gpu.races.HostSaw(m)
	}
}

// checkRaces records the work's use of its buffers, unless that is a race.
func (w *Work) checkRaces() error {
	q := w.Queue
	if err := w.checkOuterStream(); err != nil || q.timeline == nil {
		return err
	}
	for _, p := range w.producers {
		q.timeline.Wait(q.Dev.gpu.races.Producer(p.Handle).Mark())
	}
	var accesses []race.Access
	for _, h := range w.Holds {
		if b := h.Buffer; b != nil && !h.Unused && b.Life.Dev.gpu == q.Dev.gpu {
			accesses = append(accesses, b.Access(loadOrNew(&b.Memory.history), h.Writes))
		}
	}
	if conflict := q.timeline.Use(race.Op{Name: w.Title(), Site: race.CallSite()}, accesses); conflict != nil {
		return NewRaceError(conflict, "")
	}
	return nil
}

// Access describes a use of b, whose memory's earlier uses are in history.
func (b *Buffer) Access(history *race.History, writes bool) race.Access {
	return race.Access{History: history, Address: uintptr(b.Ptr), Layout: b.Layout.Clone(), Write: writes}
}

// Capturing gives the goroutines inside a capture's function its first stream, under DetectRaces.
var Capturing goroutine.Scope[*Queue]

// checkOuterStream catches work meant for a capture that went to a stream outside it, and so would run just once, now.
func (w *Work) checkOuterStream() error {
	q := w.Queue
	capturing, inside := Capturing.Current()
	if !inside || capturing.Dev.gpu != q.Dev.gpu || !w.isUserWork() || q.Capture != nil && q.Capture.SameRecording(capturing.Capture) {
		return nil
	}
	return NewRaceError(&race.Conflict{Later: race.Op{Name: w.Title(), Site: race.CallSite()}, LaterTimeline: "a stream outside the capture"}, "")
}
