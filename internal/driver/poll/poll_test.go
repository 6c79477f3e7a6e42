package poll

import (
	"context"
	"errors"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type flag struct {
	done            atomic.Bool
	err             atomic.Pointer[error]
	asked, released atomic.Int64
}

func (f *flag) Done() (bool, error) {
	f.asked.Add(1)
	if err := f.err.Load(); err != nil {
		return false, *err
	}
	return f.done.Load(), nil
}

func (f *flag) Release() { f.released.Add(1) }

func TestManyWaitersHoldFewThreadsAndAllSeeAFailure(t *testing.T) {
	const waiters = 5000
	var (
		p     Poller
		f     flag
		wg    sync.WaitGroup
		fault = errors.New("fault")
	)
	for i := range waiters {
		wg.Add(1)
		go func() {
			defer wg.Done()
			assert.ErrorIs(t, p.Wait(t.Context(), uintptr(i%7), &f), fault)
		}()
	}
	require.Eventually(t, func() bool { return p.waiting.Load() == waiters }, time.Minute, time.Millisecond)
	assert.Less(t, pprof.Lookup("threadcreate").Count(), 100)
	f.err.Store(&fault)
	wg.Wait()
	assert.EqualValues(t, waiters, f.released.Load())
}

func TestOnlyTheFirstOfALineIsAskedAndLinesAreIndependent(t *testing.T) {
	var (
		p                    Poller
		first, second, other flag
		order                = make(chan int, 2)
	)
	second.done.Store(true)
	other.done.Store(true)
	p.After(1, &first, func() { order <- 1 })
	p.After(1, &second, func() { order <- 2 })
	require.NoError(t, p.Wait(t.Context(), 2, &other))
	require.Zero(t, second.asked.Load())
	first.done.Store(true)
	require.Equal(t, []int{1, 2}, []int{<-order, <-order})
}

func TestACancelledWaitReleasesItsProbeAndThePollerStops(t *testing.T) {
	var (
		p Poller
		f flag
	)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.ErrorIs(t, p.Wait(ctx, 1, &f), context.DeadlineExceeded)
	require.Eventually(t, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return !p.running
	}, time.Minute, time.Millisecond)
	require.EqualValues(t, 1, f.released.Load())
}
