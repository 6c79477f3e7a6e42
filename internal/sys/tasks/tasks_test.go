package tasks

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestCounterCanRiseAgain(t *testing.T) {
	var c Counter
	for range 2 {
		assert.True(t, isClosed(c.Zero()))
		c.Add(2)
		zero := c.Zero()
		c.Add(-1)
		assert.False(t, isClosed(zero))
		c.Add(-1)
		assert.True(t, isClosed(zero))
	}
}

func TestGateHoldsTasksUntilTheLastLeaves(t *testing.T) {
	var g Gate
	var ran []int
	g.Outside(func() { ran = append(ran, 1) })
	g.Enter()
	g.Enter()
	g.Outside(func() { ran = append(ran, 2) })
	g.Outside(func() { ran = append(ran, 3) })
	g.Leave()
	assert.Equal(t, []int{1}, ran)
	g.Leave()
	g.Enter()
	assert.Equal(t, []int{1, 2, 3}, ran)
}

func TestGateEmptiesUnderVisitsThatAlwaysOverlap(t *testing.T) {
	var g Gate
	ran := make(chan struct{})
	g.Enter()
	g.Outside(func() { close(ran) })
	for deadline := time.Now().Add(20 * time.Second); !isClosed(ran); {
		require.True(t, time.Now().Before(deadline))
		// Each visitor leaves only after the next has arrived at the gate.
		time.AfterFunc(5*time.Millisecond, g.Leave)
		g.Yield()
		g.Enter()
	}
	g.Leave()
}

func TestGateAdmitsOneWhomAVisitorWaitsFor(t *testing.T) {
	var g Gate
	ran := make(chan struct{})
	g.Enter()
	g.Outside(func() { close(ran) })
	g.Yield()
	g.Enter()
	g.Leave()
	assert.False(t, isClosed(ran))
	g.Leave()
	<-ran
}

func TestSharedRunStartsAfterEachCall(t *testing.T) {
	var shared Shared
	var calls, served atomic.Int64
	var callers sync.WaitGroup
	for range 100 {
		callers.Add(1)
		go func() {
			defer callers.Done()
			call := calls.Add(1)
			shared.Do(func() { served.Store(calls.Load()) })
			assert.GreaterOrEqual(t, served.Load(), call)
		}()
	}
	callers.Wait()
}

func TestASemaphoreLetsInItsNumberAndNoMore(t *testing.T) {
	const places, goroutines = 3, 50
	s := NewSemaphore(places)
	var inside, entered atomic.Int32
	var all sync.WaitGroup
	open := make(chan struct{})
	for range goroutines {
		all.Add(1)
		go func() {
			defer all.Done()
			for range 100 {
				s.Acquire()
				entered.Add(1)
				assert.LessOrEqual(t, inside.Add(1), int32(places))
				<-open
				runtime.Gosched()
				inside.Add(-1)
				s.Release()
			}
		}()
	}
	assert.Eventually(t, func() bool { return inside.Load() == places }, 10*time.Second, time.Millisecond)
	close(open)
	all.Wait()
	assert.Equal(t, int32(100*goroutines), entered.Load())
}
