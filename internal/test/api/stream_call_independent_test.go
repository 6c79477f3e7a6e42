package api_test

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/bystander"
	"github.com/gocudacore/cuda/internal/test/meeting"
)

// A placement enqueues functions so that nothing orders them, each between two kernels, and returns the streams.
type placement func(f *fixture, functions []func() error) []*cuda.Stream

func (f *fixture) betweenKernels(function func() error) func(*cuda.Stream) error {
	return func(s *cuda.Stream) error {
		return cmp.Or(f.run(s, "nothing"), s.Call(nil, nil, function), f.run(s, "nothing"))
	}
}

func onStreams(f *fixture, functions []func() error) (streams []*cuda.Stream) {
	for _, function := range functions {
		s := f.stream()
		f.ok(f.betweenKernels(function)(s))
		streams = append(streams, s)
	}
	return streams
}

func inGraphs(f *fixture, functions []func() error) (streams []*cuda.Stream) {
	for _, function := range functions {
		s := f.stream()
		f.ok(s.LaunchGraph(must(f.dev.Capture(f.betweenKernels(function)))))
		streams = append(streams, s)
	}
	return streams
}

func (f *fixture) inParallel(functions []func() error) func(*cuda.Stream) error {
	var branches []func(*cuda.Stream) error
	for _, function := range functions {
		branches = append(branches, f.betweenKernels(function))
	}
	return func(s *cuda.Stream) error { return s.Parallel(branches...) }
}

func inBranches(f *fixture, functions []func() error) []*cuda.Stream {
	f.ok(f.inParallel(functions)(f.s))
	return []*cuda.Stream{f.s}
}

func inBranchesOfAGraph(f *fixture, functions []func() error) []*cuda.Stream {
	needGPU(f.t, f.dev) // the CPU device runs a graph's nodes one at a time
	f.ok(f.s.LaunchGraph(must(f.dev.Capture(f.inParallel(functions)))))
	return []*cuda.Stream{f.s}
}

var placements = map[string]placement{
	"streams": onStreams, "graphs": inGraphs, "branches": inBranches, "branches of a graph": inBranchesOfAGraph,
}

// stuckAfter is how long a function waits for another.
func (f *fixture) stuckAfter() time.Duration { return 3 * bystander.Patience(f.dev) }

func (f *fixture) syncAll(streams []*cuda.Stream) (first error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), 5*f.stuckAfter())
	defer cancel()
	for _, s := range streams {
		first = cmp.Or(first, s.SyncContext(ctx))
	}
	return first
}

func TestIndependentFunctionsTalkOverAChannel(t *testing.T) {
	for name, place := range placements {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			ctx, cancel := context.WithTimeout(t.Context(), f.stuckAfter())
			defer cancel()
			channel, heard := make(chan int), 0
			require.NoError(t, f.syncAll(place(f, []func() error{
				func() error {
					select {
					case heard = <-channel:
						return nil
					case <-ctx.Done():
						return errors.New("nothing was sent")
					}
				},
				func() error {
					select {
					case channel <- 7:
						return nil
					case <-ctx.Done():
						return errors.New("nothing was received")
					}
				},
			})))
			assert.Equal(t, 7, heard)
		})
	}
}

// A function with work behind it takes up one of the GPU's 32 queues. Any number can be last in their streams.
func TestIndependentFunctionsAllWaitForEachOther(t *testing.T) {
	last := func(f *fixture, functions []func() error) (streams []*cuda.Stream) {
		for _, function := range functions {
			s := f.stream()
			f.ok(f.run(s, "nothing"), s.Call(nil, nil, function))
			streams = append(streams, s)
		}
		return streams
	}
	for name, each := range map[string]struct {
		place placement
		n     int
	}{"between kernels": {onStreams, 24}, "in graphs": {inGraphs, 24}, "last": {last, 500}} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			m := meeting.New(each.n, f.stuckAfter())
			defer m.Cancel()
			require.NoError(t, f.syncAll(each.place(f, repeat(m.Attend, each.n))))
		})
	}
}

func TestIndependentFunctionsAreNotDelayedByASlowOne(t *testing.T) {
	for _, name := range []string{"streams", "graphs"} {
		t.Run(name, func(t *testing.T) {
			const others = 40
			f, place := setUp(t), placements[name]
			start, end := meeting.New(2, f.stuckAfter()), meeting.New(2, f.stuckAfter())
			slow := place(f, []func() error{func() error { return cmp.Or(start.Attend(), end.Attend()) }})
			f.ok(start.Attend())
			ran := 0
			for range others {
				f.ok(f.syncAll(place(f, []func() error{func() error { ran++; return nil }})))
			}
			require.NoError(t, end.Attend(), "the others ran only once the slow one had given up")
			f.ok(f.syncAll(slow))
			assert.Equal(t, others, ran)
		})
	}
}

func TestIndependentFunctionsQueueBesideAWaitingKernel(t *testing.T) {
	for _, name := range []string{"alone", "with kernels between", "in graphs"} {
		t.Run(name, func(t *testing.T) {
			calls := map[string]int{"alone": 2000, "with kernels between": 450, "in graphs": 300}[name]
			f := setUp(t)
			c, ran, kernels := f.countedStreams(1)[0], 0, calls
			function := func() error { ran++; return nil }
			both := func(s *cuda.Stream) error {
				return cmp.Or(s.Call(nil, nil, function), s.Launch(c.bump, one, c.count, 1))
			}
			enqueue := both
			switch name {
			case "alone":
				enqueue, kernels = func(s *cuda.Stream) error { return s.Call(nil, nil, function) }, 0
			case "in graphs":
				g := must(f.dev.Capture(both))
				enqueue = func(s *cuda.Stream) error { return s.LaunchGraph(g) }
			}
			w := bystander.NewWatch(t, f.dev)
			defer w.Close()
			require.NoError(t, w.Returns(func() error { return w.Block(c.s) }))
			if assert.NoError(t, w.Each(calls, func(int) error { return enqueue(c.s) })) {
				assert.Zero(t, ran, "functions ran ahead of the kernel")
			}
			require.NoError(t, w.Release(func() error { return cmp.Or(c.s.Sync(), c.reaches(kernels)) }))
			assert.Equal(t, calls, ran)
		})
	}
}

func TestSyncCoversALaunchThatMeetsAnotherGoroutinesCall(t *testing.T) {
	f := setUp(t)
	b := must(f.s.AllocPinned(cuda.Int32, 1))
	count := must(cuda.HostSlice[int32](b))
	count[0] = 0
	for round := range int32(500) {
		called := make(chan error)
		go func() { called <- f.s.Call(nil, nil, func() error { return nil }) }()
		for range round % 50 {
			runtime.Gosched()
		}
		f.ok(f.run(f.s, "bump", b, 1), <-called, f.s.Sync())
		require.Equal(t, round+1, count[0])
	}
}
