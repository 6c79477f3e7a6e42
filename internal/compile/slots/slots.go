// Package slots bounds the threads and the memory that compiling and linking take.
package slots

import (
	"context"
	"runtime"
)

// A Limit bounds the calls that run at once. NVIDIA's tools stop late or never, so calls that have been cancelled
// are counted apart, where they keep no other call from starting.
type Limit struct {
	wanted, cancelled chan struct{}
}

// New returns a Limit with that many slots for each kind of call.
func New(wanted, cancelled int) *Limit {
	return &Limit{make(chan struct{}, wanted), make(chan struct{}, cancelled)}
}

// ForHost returns a Limit that suits the number of cores.
func ForHost() *Limit { return New(max(2, runtime.NumCPU()), max(8, runtime.NumCPU())) }

// Acquire waits for a slot, unless ctx ends first. If ctx ends later, the slot is exchanged for one of those for
// cancelled calls, as soon as one is free. Call release when the work has really ended.
func (l *Limit) Acquire(ctx context.Context) (release func(), err error) {
	select {
	case l.wanted <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := ctx.Err(); err != nil { // select chooses at random when both are ready.
		<-l.wanted
		return nil, err
	}
	ended := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		select {
		case l.cancelled <- struct{}{}:
			<-l.wanted
			<-ended
			<-l.cancelled
		case <-ended:
			<-l.wanted
		}
	})
	return func() {
		if stop() {
			<-l.wanted
		}
		close(ended)
	}, nil
}
