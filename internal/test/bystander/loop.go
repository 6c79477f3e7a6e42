// Package bystander shows whether one goroutine's calls hold up another's. A [Loop] is the goroutine that minds its own
// stream, and a [Watch] makes calls beside one while a kernel waits for a flag.
package bystander

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda"
)

//go:embed kernels.cu
var source string

var one = cuda.Blocks(1, 1)

// A Loop launches a kernel, waits for it and copies its result, round after round, on a stream of its own.
type Loop struct {
	program *cuda.Program
	store   *cuda.Kernel
	stream  *cuda.Stream
	result  *cuda.Buffer
	observe func(time.Duration)

	rounds   atomic.Int64
	stopping atomic.Bool
	// advanced gets a value after a round, if it has room.
	advanced chan struct{}
	// err is set before ended is closed.
	ended chan struct{}
	err   error
}

// StartLoop gives observe the time that each round's launch and wait took.
func StartLoop(dev *cuda.Device, observe func(time.Duration)) (_ *Loop, err error) {
	l := &Loop{observe: observe, advanced: make(chan struct{}, 1), ended: make(chan struct{})}
	if l.program, err = dev.Compile(source, nil); err != nil {
		return nil, err
	}
	if l.store, err = l.program.Kernel("store"); err != nil {
		return nil, err
	}
	if l.stream, err = dev.NewStream(nil); err != nil {
		return nil, err
	}
	if l.result, err = l.stream.Alloc(cuda.Int32); err != nil {
		return nil, err
	}
	if err := l.round(); err != nil {
		return nil, err
	}
	go l.run()
	return l, nil
}

func (l *Loop) run() {
	defer close(l.ended)
	for l.err == nil && !l.stopping.Load() {
		if err := l.round(); err != nil {
			l.err = fmt.Errorf("the bystander failed: %w", err)
		}
		select {
		case l.advanced <- struct{}{}:
		default:
		}
		time.Sleep(50 * time.Microsecond) // leaves the cores to the calls under test
	}
}

func (l *Loop) round() error {
	want, got := int32(l.rounds.Load()), []int32{-1}
	start := time.Now()
	if err := cmp.Or(l.stream.Launch(l.store, one, l.result, want), l.stream.Sync()); err != nil {
		return err
	}
	l.observe(time.Since(start))
	if err := l.stream.Copy(got, l.result); err != nil {
		return err
	}
	if got[0] != want {
		return fmt.Errorf("read %d; want %d", got[0], want)
	}
	l.rounds.Add(1)
	return nil
}

var errStopped = errors.New("the bystander is stopped")

// Advance waits for the next end of a round, for limit at most.
func (l *Loop) Advance(limit time.Duration) error {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for before := l.rounds.Load(); l.rounds.Load() == before; {
		select {
		case <-l.advanced:
		case <-l.ended:
			return l.err
		case <-timer.C:
			return errStopped
		}
	}
	return nil
}

// Close ends the loop, and returns its failure.
func (l *Loop) Close() error {
	l.stopping.Store(true)
	<-l.ended
	return cmp.Or(l.err, cuda.Close(l.result, l.stream, l.program))
}
