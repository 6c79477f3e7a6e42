package gate

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

const (
	// reuseTime is how long a release waits for the object to be wanted again, unless maxQueuedBytes are waiting.
	reuseTime      = 250 * time.Millisecond
	maxQueuedBytes = 1 << 30
	// For overdueAfter, releases wait for the GPU to fall idle by itself. They look every idleInterval.
	overdueAfter = 2 * time.Second
	idleInterval = 10 * time.Millisecond
	// Releases let short work go on after each briefHold, and slow streams after longestPass.
	longestPass = 100 * time.Millisecond
)

// releases is the queue of them. The Gate's lock guards it.
type releases struct {
	queue list.List
	byKey map[driver.ReuseKey][]*list.Element
	bytes int
	// added numbers them.
	added uint64
	// timer is set from when a pass is planned until it has ended.
	timer *time.Timer
}

type queued struct {
	driver.Release
	number uint64
}

// Later queues a release. They run in order, when the GPU is idle.
func (g *Gate) Later(r driver.Release) {
	g.mu.Lock()
	defer g.mu.Unlock()
	q := &g.releases
	q.added++
	e := q.queue.PushBack(&queued{r, q.added})
	if r.Key != (driver.ReuseKey{}) {
		if q.byKey == nil {
			q.byKey = map[driver.ReuseKey][]*list.Element{}
		}
		q.byKey[r.Key] = append(q.byKey[r.Key], e)
	}
	if q.bytes += r.Bytes; q.timer == nil {
		q.timer = time.AfterFunc(reuseTime, g.releaseInBackground)
	}
	if q.bytes > maxQueuedBytes && q.timer.Stop() {
		go g.releaseInBackground()
	}
}

// Reuse takes an object off the queue, or returns nil.
func (g *Gate) Reuse(key driver.ReuseKey) driver.Releaser {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, e := range g.releases.byKey[key] {
		if r := e.Value.(*queued); r.InUse == nil || !r.InUse.Load() {
			return g.releases.remove(e).Object
		}
	}
	return nil
}

func (q *releases) remove(e *list.Element) *queued {
	r := q.queue.Remove(e).(*queued)
	q.bytes -= r.Bytes
	switch same := q.byKey[r.Key]; {
	case len(same) <= 1:
		delete(q.byKey, r.Key)
	case same[0] == e:
		same[0], q.byKey[r.Key] = nil, same[1:]
	default:
		q.byKey[r.Key] = slices.DeleteFunc(same, func(each *list.Element) bool { return each == e })
	}
	return r
}

// Flush runs the releases that are queued now. If ctx ends first, or the caller is a task, they stay queued, which is no failure.
func (g *Gate) Flush(ctx context.Context) (err error) {
	last := g.lastQueued()
	for g.hasQueued(last) && !g.inTask() {
		if g.whenDrained(ctx, g.drain, func(func()) { err = multierr.Append(err, g.releasePass(last)) }) != nil {
			break
		}
	}
	return err
}

func (g *Gate) lastQueued() uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.releases.added
}

func (g *Gate) hasQueued(last uint64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.releases.first(last) != nil
}

func (q *releases) first(last uint64) *list.Element {
	if e := q.queue.Front(); e != nil && e.Value.(*queued).number <= last {
		return e
	}
	return nil
}

var errBusy = errors.New("the GPU is busy")

func (g *Gate) releaseInBackground() {
	ctx, cancel := context.WithTimeout(context.Background(), overdueAfter)
	defer cancel()
	last := g.lastQueued()
	ifIdle := func(ctx context.Context) error {
		if len(g.awaitIdle(ctx, g.allBusy, func(*Stream) bool { return true })) > 0 || len(g.tryDrain(ctx, new(patience))) > 0 {
			return errBusy
		}
		return nil
	}
	for g.hasQueued(last) && ctx.Err() == nil {
		if g.whenDrained(ctx, ifIdle, func(func()) { g.driver.Report(g.releasePass(last)) }) != nil {
			time.Sleep(idleInterval)
		}
	}
	if g.hasQueued(last) {
		g.driver.Report(g.Flush(context.Background()))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if q := &g.releases; q.queue.Len() > 0 {
		q.timer.Reset(reuseTime)
	} else {
		q.timer = nil
	}
}

// releasePass begins with every call held, and runs at least one release.
func (g *Gate) releasePass(last uint64) (err error) {
	for start := time.Now(); ; {
		r := g.takeQueued(last)
		switch {
		case r == nil:
			return err
		case r.Exclusive:
			err = multierr.Append(err, r.Object.Release())
		default:
			g.runTask(func() { err = multierr.Append(err, r.Object.Release()) })
		}
		if !g.hasQueued(last) || time.Since(start) > longestPass || !g.keepDrained() {
			return err
		}
	}
}

func (g *Gate) takeQueued(last uint64) *queued {
	g.mu.Lock()
	defer g.mu.Unlock()
	if e := g.releases.first(last); e != nil {
		return g.releases.remove(e)
	}
	return nil
}

// keepDrained lets those go on who have been held for long enough, and reports whether the GPU then drained again.
func (g *Gate) keepDrained() bool {
	g.mu.Lock()
	fresh := g.phase == holdingAll && time.Since(g.heldSince) < briefHold
	g.mu.Unlock()
	if fresh {
		return true
	}
	g.hold(holdingSlow)
	return len(g.tryDrain(context.Background(), new(patience))) == 0
}
