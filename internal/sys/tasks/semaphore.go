package tasks

import (
	"math"
	"sync/atomic"
)

// A Semaphore lets a number of goroutines in at once. Below that number it costs one atomic add each way, where a
// buffered channel takes its lock.
type Semaphore struct {
	// free is the places left, or minus the goroutines that wait.
	free atomic.Int32
	// places carries each place that is freed while goroutines wait. A send never blocks.
	places chan struct{}
}

// NewSemaphore returns one with n places.
func NewSemaphore(n int32) *Semaphore {
	s := &Semaphore{places: make(chan struct{}, math.MaxInt32)}
	s.free.Store(n)
	return s
}

// Acquire waits for a place.
func (s *Semaphore) Acquire() {
	if s.free.Add(-1) < 0 {
		<-s.places
	}
}

// Release frees a place.
func (s *Semaphore) Release() {
	if s.free.Add(1) <= 0 {
		s.places <- struct{}{}
	}
}
