package nccl_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/internal/test/ranktest"
	"github.com/gocudacore/cuda/nccl"
)

// A stalled is one rank whose stream can be held up so that an abort finds it unfinished.
type stalled struct {
	*rank
	b       *cuda.Buffer
	logged  logSignal
	release func()
}

// A logSignal gets a value for each line that is logged.
type logSignal chan struct{}

func (l logSignal) Write(line []byte) (int, error) {
	l <- struct{}{}
	return len(line), nil
}

func newStalled(t *testing.T) *stalled { return newStalledWith(t, cuda.DeviceOptions{}) }

func newStalledWith(t *testing.T, opts cuda.DeviceOptions) *stalled {
	t.Parallel()
	logged := make(logSignal, 100)
	opts.Logger = slog.New(slog.NewTextHandler(logged, &slog.HandlerOptions{Level: slog.LevelWarn}))
	dev, ctx := cudatest.DeviceWith(t, &opts), timeout(t, time.Minute)
	comm, err := nccl.Join(ctx, dev, nil)
	cudatest.SkipIfUnsupported(t, err)
	require.NoError(t, err)
	t.Cleanup(func() { _ = comm.Close() }) // Each test checks the failure where it expects it.
	r := &stalled{rank: &rank{t, comm, ctx, dev.Stream()}, logged: logged}
	r.b = r.keep(r.s.AllocPinned(cuda.Float32, n))
	r.ok(r.s.Copy(r.b, data(0, n)))
	r.ok(r.sumAndWait(ctx, r.b))
	return r
}

func (r *stalled) stall() {
	released := make(chan struct{})
	r.release = sync.OnceFunc(func() { close(released) })
	r.Cleanup(r.release)
	r.ok(r.s.Call(nil, nil, func() error {
		<-released
		return nil
	}))
}

func (r *stalled) sum(s *cuda.Stream) error { return r.AllReduce(r.ctx, s, r.b, r.b, nccl.Sum) }

// abort lets the stream go on once it has its failure, which is logged as nobody has had it.
func (r *stalled) abort() {
	r.Abort()
	select {
	case <-r.logged:
	case <-r.ctx.Done():
		r.Error("the failure was not logged")
	}
	r.release()
}

func (r *stalled) download(s *cuda.Stream) error {
	_, err := s.Download(r.b)
	return err
}

func TestAbortFailsAnUnfinishedStream(t *testing.T) {
	for name, enqueue := range map[string]func(r *stalled){
		"directly": func(r *stalled) {
			r.stall()
			r.ok(r.sum(r.s))
		},
		"in a group": func(r *stalled) {
			r.stall()
			r.ok(nccl.Group(r.ctx, func(ctx context.Context) error { return r.AllReduce(ctx, r.s, r.b, r.b, nccl.Sum) }))
		},
		"in a branch": func(r *stalled) {
			r.stall()
			r.ok(r.s.Parallel(r.sum, func(*cuda.Stream) error { return nil }))
		},
		"in a graph": func(r *stalled) {
			graph, err := r.Device().Capture(r.sum)
			r.ok(err)
			r.stall()
			r.ok(r.s.LaunchGraph(graph))
			r.ok(graph.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newStalled(t)
			bystander, own := r.stream(), r.upload(data(1, n))
			enqueue(r)
			r.abort()
			require.ErrorIs(t, r.download(r.s), nccl.ErrAborted)
			require.ErrorIs(t, r.download(r.s), nccl.ErrAborted, "a copy takes nothing from other callers")
			require.ErrorIs(t, r.b.WithHost(r.ctx, func(any) error { return nil }), nccl.ErrAborted)
			r.ok(r.s.Copy(own, data(2, n)))
			r.ok(bystander.Copy(make([]float32, n), own))
			r.ok(bystander.Sync())
			require.ErrorIs(t, r.s.Sync(), nccl.ErrAborted)
			r.ok(r.s.Sync())
			r.ok(r.download(r.s))
		})
	}
}

func TestAbortFailsAStreamThatUsesTheResult(t *testing.T) {
	r := newStalled(t)
	other, derived := r.stream(), r.alloc(cuda.Float32, n)
	r.stall()
	r.ok(r.sum(r.s))
	r.ok(other.Copy(derived, r.b))
	blocked := make(chan error)
	go func() { blocked <- other.Copy(make([]float32, n), derived) }()
	r.abort()
	require.ErrorIs(t, <-blocked, nccl.ErrAborted)
	require.ErrorIs(t, other.Sync(), nccl.ErrAborted)
	require.ErrorIs(t, r.Device().Sync(), nccl.ErrAborted)
	r.ok(r.Device().Sync())
}

func TestAbortIsNotReportedTwice(t *testing.T) {
	for name, call := range map[string]func(r *stalled) error{
		"Wait":      func(r *stalled) error { return r.Wait(r.ctx, r.s) },
		"AllReduce": func(r *stalled) error { return r.sum(r.s) },
		"Group": func(r *stalled) error {
			return nccl.Group(r.ctx, func(ctx context.Context) error { return r.AllReduce(ctx, r.s, r.b, r.b, nccl.Sum) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newStalled(t)
			r.stall()
			r.ok(r.sum(r.s))
			r.abort()
			require.ErrorIs(t, call(r), nccl.ErrAborted)
			r.ok(r.download(r.s))
			r.ok(r.s.Sync())
		})
	}
	for name, call := range map[string]func(r *stalled, ctx context.Context) error{
		"the deadline of Wait":     func(r *stalled, ctx context.Context) error { return r.Wait(ctx, r.s) },
		"the deadline of Shutdown": (*stalled).Shutdown,
	} {
		t.Run(name, func(t *testing.T) {
			r := newStalled(t)
			r.stall()
			r.ok(r.sum(r.s))
			require.ErrorIs(t, call(r, timeout(t, 10*time.Millisecond)), nccl.ErrAborted)
			time.Sleep(patience) // The abort is to find the stream unfinished.
			r.release()
			r.ok(r.s.Sync())
		})
	}
}

func TestAbortSparesFinishedWork(t *testing.T) {
	t.Run("that nothing waited for", func(t *testing.T) {
		r := newStalled(t)
		r.ok(r.sum(r.s))
		done := make(chan struct{})
		r.ok(r.s.Call(nil, nil, func() error {
			close(done)
			return nil
		}))
		<-done
		r.Abort()
		<-nccl.Freed(r.Comm)
		cudatest.AllClose(t, r.s, data(0, n), r.b, 0)
		r.ok(r.s.Sync())
	})
	t.Run("on a busy stream", func(t *testing.T) {
		r := newStalled(t)
		r.stall()
		r.Abort()
		time.Sleep(patience)
		r.release()
		r.ok(r.s.Sync())
	})
}

func TestGraphOfAnAbortedCommunicatorIsRefused(t *testing.T) {
	r := newStalled(t)
	child, err := r.Device().Capture(r.sum)
	r.ok(err)
	parent, err := r.Device().Capture(func(s *cuda.Stream) error { return s.LaunchGraph(child) })
	r.ok(err)
	r.Abort()
	require.ErrorIs(t, r.s.LaunchGraph(child), nccl.ErrAborted)
	require.ErrorIs(t, r.s.LaunchGraph(parent), nccl.ErrAborted)
	r.ok(cuda.Close(child, parent))
}

// Here the abort really ends a kernel that is waiting for rank 1.
func TestAbortFailsABlockedCopy(t *testing.T) {
	onGPUs(t, ranktest.Job{Size: 2}, func(t *testing.T) {
		r := joinByID(t)
		b := r.upload(data(0, n))
		r.ok(r.sumAndWait(r.ctx, b))
		if r.Rank() == 1 {
			await(t, "done")
			r.Abort()
			return
		}
		defer post(t, "done", nil)
		r.ok(r.AllReduce(r.ctx, r.s, b, b, nccl.Sum))
		time.AfterFunc(patience, r.Abort)
		_, err := r.s.Download(b)
		require.ErrorIs(t, err, nccl.ErrAborted)
		require.ErrorIs(t, r.s.Sync(), nccl.ErrAborted)
		r.expectAborted(r.Err())
	})
}

// The stream has had no Sync and no call of this package, so its failure stands.
func TestAnAbortReachesAnotherStreamsRead(t *testing.T) {
	for name, wait := range map[string]func(r *stalled){
		"after a failed copy": func(r *stalled) { assert.ErrorIs(r, r.download(r.s), nccl.ErrAborted) },
		"after a failed copy on a third stream": func(r *stalled) {
			assert.ErrorIs(r, r.download(r.stream()), nccl.ErrAborted)
		},
		"after an event of a stream that waited": func(r *stalled) {
			next := r.stream()
			r.ok(next.WaitStream(r.s))
			e, err := next.Record(nil)
			r.ok(errors.Join(err, e.Sync(), e.Close()))
		},
		"after an event": func(r *stalled) {
			e, err := r.s.Record(nil)
			r.ok(errors.Join(err, e.Sync(), e.Close()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newStalled(t)
			other := r.stream()
			r.stall()
			r.ok(r.sum(r.s))
			r.abort()
			wait(r)
			require.ErrorIs(t, r.download(other), nccl.ErrAborted)
			_ = r.Device().Sync()
		})
	}
}

func TestAnAbortReachesWithHostOnACopy(t *testing.T) {
	r := newStalled(t)
	other, staged := r.stream(), r.keep(r.s.AllocPinned(cuda.Float32, n))
	r.stall()
	r.ok(r.sum(r.s))
	r.ok(other.Copy(staged, r.b))
	r.abort()
	require.ErrorIs(t, staged.WithHost(r.ctx, func(any) error { return nil }), nccl.ErrAborted, "WithHost")
	require.ErrorIs(t, other.Sync(), nccl.ErrAborted, "Sync of the stream that waited")
	_ = r.Device().Sync()
}

func TestWaitKeepsACallsFailure(t *testing.T) {
	r, mine := newStalled(t), errors.New("mine")
	r.ok(r.s.Call(nil, nil, func() error { return mine }))
	r.Abort()
	assert.ErrorIs(t, errors.Join(r.Wait(r.ctx, r.s), r.s.Sync()), mine)
}

// The program waits only for its main stream, which follows the one that communicates.
func TestFreshDataAfterRecoveringOnAFollower(t *testing.T) {
	r := newStalled(t)
	main := r.stream()
	r.stall()
	r.ok(r.sum(r.s))
	r.ok(main.WaitStream(r.s))
	r.abort()
	require.ErrorIs(t, r.Wait(r.ctx, main), nccl.ErrAborted)
	for i := range 3 {
		x := r.keep(main.Alloc(cuda.Float32, n))
		r.ok(errors.Join(main.Fill(x, 1), main.Sync()))
		_, err := r.stream().Download(x)
		require.NoError(t, err, "round %d", i)
	}
	_ = r.Device().Sync()
}

func TestNoFalseRaceAfterAnAbort(t *testing.T) {
	dev := cudatest.DeviceWith(t, &cuda.DeviceOptions{DetectRaces: true, Logger: slog.New(slog.DiscardHandler)})
	ctx := timeout(t, time.Minute)
	comm, err := nccl.Join(ctx, dev, nil)
	cudatest.SkipIfUnsupported(t, err)
	require.NoError(t, err)
	t.Cleanup(func() { _ = comm.Close() })
	r := &stalled{rank: &rank{t, comm, ctx, dev.Stream()}}
	r.b = r.keep(r.s.AllocPinned(cuda.Float32, n))
	r.ok(r.s.Copy(r.b, data(0, n)))
	r.ok(r.sumAndWait(ctx, r.b))
	main, other := r.stream(), r.stream()
	r.stall()
	r.ok(r.sum(r.s))
	r.ok(main.WaitStream(r.s))
	r.Abort()
	time.Sleep(400 * time.Millisecond)
	r.release()
	require.ErrorIs(t, r.Wait(ctx, main), nccl.ErrAborted)
	x := r.keep(main.Alloc(cuda.Float32, n))
	r.ok(errors.Join(main.Fill(x, 1), main.Sync()))
	require.NoError(t, other.Fill(x, 2))
	_ = dev.Sync()
}

func TestAnAbortReachesAReaderAfterAnEventUnderDetectRaces(t *testing.T) {
	r := newStalledWith(t, cuda.DeviceOptions{DetectRaces: true})
	reader, x := r.stream(), r.keep(r.s.Alloc(cuda.Float32, n))
	r.stall()
	r.ok(r.sum(r.s))
	r.abort()
	r.ok(r.s.Native(nil, []*cuda.Buffer{x}, func(uintptr) error {
		done, err := r.s.Record(nil)
		r.ok(err)
		return errors.Join(done.Sync(), done.Close(), reader.Fill(x, 2)) // which is no race
	}))
	require.ErrorIs(t, r.download(reader), nccl.ErrAborted)
	_ = r.Device().Sync()
}

func TestAnAbortReachesReadersOfEachBranch(t *testing.T) {
	r := newStalled(t)
	bs := []*cuda.Buffer{r.b, r.keep(r.s.AllocPinned(cuda.Float32, n))}
	readers := []*cuda.Stream{r.stream(), r.stream()}
	sum := func(b *cuda.Buffer) func(*cuda.Stream) error {
		return func(s *cuda.Stream) error { return r.AllReduce(r.ctx, s, b, b, nccl.Sum) }
	}
	r.stall()
	r.ok(r.s.Parallel(sum(bs[0]), sum(bs[1])))
	r.abort()
	for i, b := range bs {
		_, err := readers[i].Download(b)
		require.ErrorIs(t, err, nccl.ErrAborted, "branch %d", i)
	}
	_ = r.Device().Sync()
}

func TestAnAbortOutlivesItsStream(t *testing.T) {
	r := newStalled(t)
	other := r.stream()
	side, err := r.Device().NewStream(nil)
	r.ok(err)
	r.s = side
	r.stall()
	r.ok(r.sum(side))
	r.ok(side.Close())
	r.abort()
	time.Sleep(100 * time.Millisecond)
	require.ErrorIs(t, r.b.WithHost(r.ctx, func(any) error { return nil }), nccl.ErrAborted)
	assert.ErrorIs(t, errors.Join(r.download(other), r.Device().SyncContext(context.Background())), nccl.ErrAborted)
}

func TestOneCommunicatorsFailureDoesNotHideAnothers(t *testing.T) {
	r := newStalled(t)
	second, err := nccl.Join(r.ctx, r.Device(), nil)
	r.ok(err)
	t.Cleanup(func() { _ = second.Close() })
	idle, reader, c := r.stream(), r.stream(), r.keep(r.s.AllocPinned(cuda.Float32, n))
	r.ok(r.s.Sync())
	r.stall()
	r.ok(r.sum(r.s))
	r.ok(second.AllReduce(r.ctx, r.s, c, c, nccl.Sum))
	r.Abort()
	time.Sleep(300 * time.Millisecond)
	second.Abort()
	time.Sleep(300 * time.Millisecond)
	r.release()
	require.ErrorIs(t, second.Wait(r.ctx, idle), nccl.ErrAborted)
	require.ErrorIs(t, r.download(r.s), nccl.ErrAborted) // is not among the calls that end a failure
	require.ErrorIs(t, r.download(reader), nccl.ErrAborted, "nothing has returned the first communicator's failure")
	_ = r.Device().Sync()
}
