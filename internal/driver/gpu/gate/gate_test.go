package gate

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver"
)

// A fakeGPU's streams are each busy until a time.
type fakeGPU struct {
	t        *testing.T
	mu       sync.Mutex
	until    map[uintptr]time.Time
	last     uintptr
	reserves int
}

const forever = time.Hour

func newGate(t *testing.T) (*Gate, *fakeGPU) {
	t.Parallel()
	gpu := &fakeGPU{t: t, until: map[uintptr]time.Time{}}
	g := New(gpu)
	require.NoError(t, g.Refill())
	return g, gpu
}

func (f *fakeGPU) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fakeGPU) CreateStream(Class) (handle uintptr, _ error) {
	f.locked(func() {
		f.last++
		handle, f.until[f.last] = f.last, time.Time{}
	})
	return handle, nil
}

func (f *fakeGPU) DestroyStream(handle uintptr) error {
	f.locked(func() { delete(f.until, handle) })
	return nil
}

func (f *fakeGPU) Idle(handle uintptr, _ bool) bool { return time.Now().After(f.end(handle)) }

func (f *fakeGPU) end(handle uintptr) (until time.Time) {
	f.locked(func() {
		var exists bool
		until, exists = f.until[handle]
		assert.True(f.t, exists, "a stream was used after it was destroyed")
	})
	return until
}

func (f *fakeGPU) Wait(ctx context.Context, handle uintptr) {
	for end := f.end(handle); ctx.Err() == nil && time.Now().Before(end) && !f.Idle(handle, false); {
		time.Sleep(200 * time.Microsecond)
	}
}

func (f *fakeGPU) Follow(next, first uintptr) error {
	f.locked(func() { f.until[next] = f.until[first] })
	return nil
}

func (f *fakeGPU) Reserve(Room) error {
	f.locked(func() { f.reserves++ })
	return nil
}

func (f *fakeGPU) Report(err error) { assert.NoError(f.t, err) }

func (f *fakeGPU) streams() (n int) {
	f.locked(func() { n = len(f.until) })
	return n
}

func (f *fakeGPU) idle() bool {
	idle := true
	f.locked(func() {
		for _, until := range f.until {
			idle = idle && time.Now().After(until)
		}
	})
	return idle
}

// launch returns the handle that it used, and when the work starts and ends.
func (f *fakeGPU) launch(s *Stream, length time.Duration) (handle uintptr, start, end time.Time) {
	handle, err := s.Enter(Work)
	f.Report(err)
	defer s.Leave()
	f.locked(func() {
		if start = time.Now(); f.until[handle].After(start) {
			start = f.until[handle]
		}
		end = start.Add(length)
		f.until[handle] = end
	})
	return handle, start, end
}

// hold gives s work that lasts until release is called.
func (f *fakeGPU) hold(s *Stream) (release func()) {
	handle, _, _ := f.launch(s, forever)
	return func() { f.locked(func() { f.until[handle] = time.Time{} }) }
}

func newStream(t *testing.T, g *Gate) *Stream {
	s, err := g.NewStream(Class{})
	require.NoError(t, err)
	return s
}

func inBackground(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

func finishes(t *testing.T, f func()) {
	t.Helper()
	select {
	case <-inBackground(f):
	case <-time.After(20 * time.Second):
		require.Fail(t, "it is held up")
	}
}

func TestATaskBesideEndlessWorkHoldsUpOnlyItsCaller(t *testing.T) {
	g, gpu := newGate(t)
	endless, bystander := newStream(t, g), newStream(t, g)
	release := gpu.hold(endless)
	var ran atomic.Bool
	done := inBackground(func() { assert.NoError(t, g.Run(t.Context(), driver.NoLimit, func() { ran.Store(true) })) })
	finishes(t, func() {
		for range 50 {
			gpu.launch(bystander, 0)
			gpu.launch(endless, 0)
			time.Sleep(time.Millisecond)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, g.Run(ctx, driver.NoLimit, func() { ran.Store(true) }), context.DeadlineExceeded)
	assert.False(t, ran.Load())
	release()
	finishes(t, func() { <-done })
	assert.True(t, ran.Load())
}

func TestATaskIsNotStarvedByWorkThatAlwaysOverlaps(t *testing.T) {
	g, gpu := newGate(t)
	var stop atomic.Bool
	defer stop.Store(true)
	for range 3 {
		s := newStream(t, g)
		go func() {
			for !stop.Load() {
				_, start, _ := gpu.launch(s, 20*time.Millisecond)
				time.Sleep(time.Until(start))
			}
		}()
	}
	time.Sleep(10 * time.Millisecond)
	g.Later(driver.Release{Exclusive: true, Object: driver.ReleaseFunc(func() error {
		time.Sleep(2 * longestHold)
		assert.True(t, gpu.idle())
		return nil
	})})
	finishes(t, func() { assert.NoError(t, g.Flush(t.Context())) })
	assert.False(t, g.hasQueued(1))
}

func TestATaskIsNotStarvedByAStreamThatMayWaitBesideASlowerOne(t *testing.T) {
	g, gpu := newGate(t)
	var stop atomic.Bool
	defer stop.Store(true)
	quick, slow := newStream(t, g), newStream(t, g)
	quick.MayWait()
	for s, length := range map[*Stream]time.Duration{quick: waiterLimit / 4, slow: 4 * waiterLimit} {
		go func() {
			for !stop.Load() {
				_, start, _ := gpu.launch(s, length)
				time.Sleep(time.Until(start))
			}
		}()
	}
	time.Sleep(waiterLimit / 2)
	finishes(t, func() { assert.NoError(t, g.Run(t.Context(), driver.NoLimit, func() {})) })
}

func TestATaskIsNotStarvedByNewStreams(t *testing.T) {
	g, gpu := newGate(t)
	var stop atomic.Bool
	defer stop.Store(true)
	go func() {
		for ; !stop.Load(); time.Sleep(2 * time.Millisecond) {
			s, _ := g.NewStream(Class{})
			gpu.launch(s, 10*time.Millisecond)
		}
	}()
	time.Sleep(10 * time.Millisecond)
	finishes(t, func() { assert.NoError(t, g.Run(t.Context(), driver.NoLimit, func() {})) })
}

// A pipeline ends each step only after it has enqueued the next, and so never drains.
type pipeline struct{ begun, ended atomic.Int64 }

func (p *pipeline) Idle() bool { return p.ended.Load() == p.begun.Load() }

func (p *pipeline) Wait(ctx context.Context) {
	for step := p.begun.Load(); p.ended.Load() < step && ctx.Err() == nil; {
		time.Sleep(200 * time.Microsecond)
	}
}

func TestWorkThatCannotDrainGoesOn(t *testing.T) {
	g, gpu := newGate(t)
	p := new(pipeline)
	p.begun.Store(1)
	s := g.Borrow(8, p)
	s.MayWait()
	go func() { assert.Error(t, g.Run(t.Context(), driver.NoLimit, func() {})) }()
	finishes(t, func() {
		for range 300 {
			_, err := s.Enter(Work)
			gpu.Report(err)
			p.begun.Add(1)
			s.Leave()
			p.ended.Add(1)
			time.Sleep(time.Millisecond)
		}
	})
}

func TestTasksInARowLetCallsThrough(t *testing.T) {
	g, gpu := newGate(t)
	s, launched := newStream(t, g), new(atomic.Bool)
	var held <-chan struct{}
	require.NoError(t, g.Run(t.Context(), driver.NoLimit, func() {
		held = inBackground(func() {
			gpu.launch(s, 0)
			launched.Store(true)
		})
	}))
	for tasks := 0; !launched.Load(); tasks++ {
		require.Less(t, tasks, 500)
		require.NoError(t, g.Run(t.Context(), driver.NoLimit, func() { time.Sleep(briefHold / 2) }))
	}
	<-held
}

func TestALongTaskHoldsOnlyWorkThatMayWait(t *testing.T) {
	g, gpu := newGate(t)
	short, waiting := newStream(t, g), newStream(t, g)
	waiting.MayWait()
	var held <-chan struct{}
	require.NoError(t, g.Run(t.Context(), driver.NoLimit, func() {
		gpu.launch(waiting, 0) // The task itself is never held.
		held = inBackground(func() { gpu.launch(waiting, 0) })
		finishes(t, func() { gpu.launch(short, 0) })
		select {
		case <-held:
			t.Error("work that may wait was let in")
		case <-time.After(10 * time.Millisecond):
		}
	}))
	finishes(t, func() { <-held })
}

func TestATaskThatWaitsForAnotherGivesWay(t *testing.T) {
	g, _ := newGate(t)
	require.NoError(t, g.Run(t.Context(), 10*time.Millisecond, func() {
		finishes(t, func() { assert.NoError(t, g.Run(t.Context(), driver.NoLimit, func() {})) })
	}))
	finishes(t, func() { assert.NoError(t, g.Run(t.Context(), driver.NoLimit, func() {})) })
}

func TestATaskWaitsForCCodeUnlessThatWaitsForTheGate(t *testing.T) {
	g, _ := newGate(t)
	s := newStream(t, g)
	_, err := s.Fix(true)
	require.NoError(t, err)
	defer s.BeginSection(Recording)()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	finishes(t, func() { assert.ErrorIs(t, g.Run(ctx, driver.NoLimit, func() {}), context.DeadlineExceeded) })
	ctx, cancel = context.WithTimeout(t.Context(), recordingPatience/2)
	defer cancel()
	assert.NoError(t, g.Run(ctx, driver.NoLimit, func() {}))
}

func TestCCodeDoesNotWaitForOtherCCodeOnItsStream(t *testing.T) {
	g, _ := newGate(t)
	s := newStream(t, g)
	_, err := s.Fix(false)
	require.NoError(t, err)
	<-inBackground(func() { t.Cleanup(s.BeginSection(Work)) })
	defer s.BeginSection(Work)()
	ctx, cancel := context.WithTimeout(t.Context(), sectionPatience*9/10)
	defer cancel()
	assert.NoError(t, g.Run(ctx, driver.NoLimit, func() {}))
}

func TestWorkStaysInOrderWhileStreamsMove(t *testing.T) {
	g, gpu := newGate(t)
	endless := newStream(t, g)
	endless.MayWait()
	defer gpu.hold(endless)()
	var all sync.WaitGroup
	for seed := range uint64(4 * MaxStreams) {
		all.Add(1)
		go func() {
			defer all.Done()
			r := rand.New(rand.NewPCG(seed, 1))
			s, err := g.NewStream(Class{Priority: r.IntN(2)})
			assert.NoError(t, err)
			var previous time.Time
			for range 8 {
				_, start, end := gpu.launch(s, time.Duration(r.IntN(2000))*time.Microsecond)
				assert.False(t, start.Before(previous))
				assert.Less(t, time.Until(end), forever/2, "it is behind the endless work")
				previous = end
				time.Sleep(time.Duration(r.IntN(3)) * time.Millisecond)
			}
			time.Sleep(time.Until(previous))
			s.Close()
		}()
	}
	finishes(t, all.Wait)
	assert.LessOrEqual(t, gpu.streams(), spareStreams+2)
}

func TestStreamsShareOnlyWhileAllAreStuck(t *testing.T) {
	g, gpu := newGate(t)
	streams, releases := make([]*Stream, 3*MaxStreams), []func(){}
	finishes(t, func() {
		for i := range streams {
			streams[i] = newStream(t, g)
			releases = append(releases, gpu.hold(streams[i]))
		}
	})
	assert.Equal(t, MaxStreams, gpu.streams())
	for _, release := range releases {
		release()
	}
	endless, _, _ := gpu.launch(streams[0], forever)
	for _, s := range streams[1:] {
		handle, _, _ := gpu.launch(s, 0)
		require.NotEqual(t, endless, handle)
	}
}

func TestWorkThatMayWaitLeavesASharedStream(t *testing.T) {
	g, gpu := newGate(t)
	for range MaxStreams {
		gpu.hold(newStream(t, g))
	}
	s := newStream(t, g)
	before, _, end := gpu.launch(s, 0)
	s.MayWait()
	after, start, _ := gpu.launch(s, forever)
	assert.NotEqual(t, before, after)
	assert.False(t, start.Before(end))
	assert.Equal(t, end, gpu.end(before))
}

func TestAStreamThatWasLeftLastsAsLongAsItsQuery(t *testing.T) {
	g, gpu := newGate(t)
	others := map[uintptr]*Stream{}
	for range MaxStreams {
		other := newStream(t, g)
		handle, _, _ := gpu.launch(other, forever)
		others[handle] = other
	}
	s := newStream(t, g)
	gpu.launch(s, 0)
	queried := s.BeginQuery()
	s.MayWait()
	gpu.launch(s, 0)
	others[queried].Close()
	assert.Equal(t, MaxStreams+1, gpu.streams())
	s.EndQuery()
	assert.Eventually(t, func() bool {
		g.DestroySpareStreams()
		return gpu.streams() == MaxStreams
	}, 20*time.Second, time.Millisecond)
}

func TestAHandleThatIsNotExposedGoesWithItsStream(t *testing.T) {
	g, gpu := newGate(t)
	defer gpu.hold(newStream(t, g))()
	finishes(t, func() {
		for range 3 * reserved.Streams {
			s := newStream(t, g)
			_, err := s.Fix(false)
			gpu.Report(err)
			s.Close()
			g.DestroySpareStreams()
		}
	})
	assert.Equal(t, 1, gpu.streams())
}

func TestAFixedHandleIsOneStreamsAndOutlivesIt(t *testing.T) {
	g, gpu := newGate(t)
	owners := map[uintptr]*Stream{}
	for range 2 * MaxStreams {
		s := newStream(t, g)
		handle, err := s.Fix(true)
		require.NoError(t, err)
		require.Nil(t, owners[handle])
		owners[handle] = s
	}
	for range 2 * MaxStreams {
		handle, _, _ := gpu.launch(newStream(t, g), 0)
		require.Nil(t, owners[handle])
	}
	for handle, s := range owners {
		used, _, _ := gpu.launch(s, 0)
		require.Equal(t, handle, used)
		s.Close()
	}
	g.DestroySpareStreams()
	for handle := range owners {
		gpu.end(handle)
	}
}

type numbered struct {
	n        int
	released chan int
}

func (o numbered) Release() error {
	o.released <- o.n
	return nil
}

func TestReleasesRunInOrderUnlessReused(t *testing.T) {
	g, gpu := newGate(t)
	release, released := gpu.hold(newStream(t, g)), make(chan int, 4)
	key, inUse := driver.ReuseKey{Kind: "block", Size: 8}, new(atomic.Bool)
	inUse.Store(true)
	g.Later(driver.Release{Object: numbered{0, released}, Key: key, InUse: inUse})
	g.Later(driver.Release{Object: numbered{1, released}, Key: key})
	g.Later(driver.Release{Object: numbered{2, released}, Bytes: 2 * maxQueuedBytes})
	assert.Equal(t, numbered{1, released}, g.Reuse(key))
	assert.Nil(t, g.Reuse(key))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.NoError(t, g.Flush(ctx))
	assert.Empty(t, released)
	release()
	finishes(t, func() { assert.Equal(t, []int{0, 2}, []int{<-released, <-released}) })
}

func TestRoomIsWaitedForOnlyWhenNoneIsKnownToBeFree(t *testing.T) {
	g, gpu := newGate(t)
	release := gpu.hold(newStream(t, g))
	take := func(need Room) Lease {
		lease, err := g.WithRoom(t.Context(), need, nil, func() error { return nil })
		assert.NoError(t, err)
		return lease
	}
	var all Lease
	finishes(t, func() { all = take(reserved) })
	waiter := inBackground(func() { take(Room{Streams: 1}) })
	large := inBackground(func() {
		_, err := g.WithRoom(t.Context(), reserved.plus(reserved), nil, func() error {
			gpu.locked(func() { gpu.reserves = 0 })
			assert.True(t, gpu.idle())
			return nil
		})
		assert.NoError(t, err)
	})
	time.Sleep(10 * time.Millisecond)
	g.Return(all, Room{})
	finishes(t, func() { <-waiter })
	release()
	finishes(t, func() { <-large })
	gpu.locked(func() { assert.Positive(t, gpu.reserves) })
}
