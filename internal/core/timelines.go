package core

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/driver"
)

// A streamGroup is the streams that can wait for each other: those of all GPUs, or of one CPU device.
type streamGroup struct {
	order.Tracker
	addresses addresses

	mu         sync.Mutex
	byKey      map[streamKey]*sharedStream
	byTimeline map[*order.Timeline]*sharedStream
	// producers are the streams that foreign arrays named lately, oldest first. Each counts as opened.
	producers []*sharedStream
	// aborts is replaced, under the lock, and never changed.
	aborts atomic.Pointer[[]abort]
}

const maxProducers = 256

func newStreamGroup() *streamGroup {
	return &streamGroup{byKey: map[streamKey]*sharedStream{}, byTimeline: map[*order.Timeline]*sharedStream{}}
}

// A streamKey names one of the driver's streams. The default stream's handle is the same everywhere, so it needs the rest.
type streamKey struct {
	handle uintptr
	ctx    driver.Context
	gpu    int
}

func (d *Device) streamKey(handle uintptr, gpu int) streamKey {
	if handle != driver.DefaultStream {
		return streamKey{handle: handle}
	}
	return streamKey{handle, d.Ctx, gpu}
}

// A sharedStream gives one of the driver's streams one timeline, however many Queues wrap it.
type sharedStream struct {
	*order.Timeline
	// key is the one that it was opened by. For one of our own, alias has its handle, once C code may have that.
	key, alias streamKey
	// queues is replaced, under the group's lock, and never changed.
	queues            atomic.Pointer[[]*Queue]
	producer, detects bool
	// awaited is set once a wait for the stream has been added.
	awaited atomic.Bool
}

func (g *streamGroup) findOrAdd(d *Device, key streamKey, name string) *sharedStream {
	s := g.byKey[key]
	if s == nil {
		s = &sharedStream{key: key, detects: d.Options.DetectRaces}
		if s.detects {
			s.Timeline = g.NewTimeline(name)
		} else {
			s.Timeline = g.NewQuickTimeline(name)
		}
		s.queues.Store(new([]*Queue))
		g.byKey[key], g.byTimeline[s.Timeline] = s, s
	}
	return s
}

func (g *streamGroup) removeIfUnused(s *sharedStream) {
	if !s.producer && len(*s.queues.Load()) == 0 {
		for _, key := range []streamKey{s.key, s.alias} {
			if g.byKey[key] == s {
				delete(g.byKey, key)
			}
		}
		delete(g.byTimeline, s.Timeline)
		if !s.detects { // To DetectRaces, only a wait of the program makes work done.
			s.Close()
		}
	}
}

func (g *streamGroup) open(q *Queue, name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	q.shared = g.findOrAdd(q.Dev, q.Dev.streamKey(q.Driver.ID(), q.Dev.Properties.Ordinal), name)
	if q.Borrowed == nil { // The driver's stream may have been a branch before.
		q.shared.LeaveBranch()
	}
	queues := append(slices.Clip(*q.shared.queues.Load()), q)
	q.shared.queues.Store(&queues)
}

// alias lets s be found by its handle, which may have been that of a stream that is closed.
func (g *streamGroup) alias(s *sharedStream, handle uintptr) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s.alias = streamKey{handle: handle}
	g.byKey[s.alias] = s
}

// close is for a queue whose work is done.
func (g *streamGroup) close(q *Queue) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := q.shared
	queues := slices.DeleteFunc(slices.Clone(*s.queues.Load()), func(each *Queue) bool { return each == q })
	s.queues.Store(&queues)
	g.removeIfUnused(s)
}

// producerStream returns the stream that a foreign array names.
func (d *Device) producerStream(p Producer) *sharedStream {
	g := d.gpu.streams
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.findOrAdd(d, d.streamKey(p.Handle, p.gpu), "an array's stream")
	if !s.producer {
		if s.producer, g.producers = true, append(g.producers, s); len(g.producers) > maxProducers {
			g.producers[0].producer = false
			g.removeIfUnused(g.producers[0])
			g.producers = slices.Delete(g.producers, 0, 1)
		}
	}
	return s
}

// find returns nil for a stream that is closed and done.
func (g *streamGroup) find(t *order.Timeline) *sharedStream {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.byTimeline[t]
}

// markContext returns the point that an event stands for, if it is recorded afterwards.
func (s *sharedStream) markContext(ctx context.Context) (order.Mark, error) {
	m := s.Mark()
	for _, q := range *s.queues.Load() {
		if err := q.guard.awaitEnqueue(ctx); err != nil {
			return order.Mark{}, err
		}
	}
	return m, nil
}

func (s *sharedStream) mark() order.Mark {
	m, _ := s.markContext(context.Background()) // Only the context can fail it.
	return m
}

// Mark returns the point that an event stands for, if it is recorded on q afterwards.
func (q *Queue) Mark() order.Mark { return q.shared.mark() }

// precede makes next wait for p, or for a later point, and returns the one that it waits for.
func (s *sharedStream) precede(p order.Point, next driver.Stream) (m order.Mark, err error) {
	s.awaited.Store(true)
	c := s.checkpointFrom(p)
	queues := *s.queues.Load()
	if own := slices.IndexFunc(queues, func(q *Queue) bool { return q.Borrowed == nil }); c == nil && own >= 0 {
		if c, err = queues[own].newCheckpoint(); err != nil {
			return m, err
		}
	}
	if c != nil {
		defer c.release()
		return c.mark, next.Wait(c.event)
	}
	m.Point = s.mark().Point // A borrowed stream's event may be from before its latest waits.
	for _, q := range *s.queues.Load() {
		err = multierr.Append(err, q.Precede(next))
	}
	return m, err
}

// wait is precede for the host. It records no event, which would block on a full queue.
func (s *sharedStream) wait(ctx context.Context, p order.Point) error {
	s.awaited.Store(true)
	if c := s.checkpointFrom(p); c != nil {
		defer c.release()
		err := c.event.Sync(ctx)
		if err == nil {
			c.queue.generation.Add(1)
			c.queue.hostSaw(c.mark)
		}
		return err
	}
	m, err := s.markContext(ctx)
	for _, q := range *s.queues.Load() {
		if err == nil {
			err = q.Wait(ctx)
		}
	}
	if err == nil {
		order.Mark{Point: m.Point}.HostSaw()
	}
	return err
}
