package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gocudacore/cuda"
)

// A wait is a way for a goroutine to wait for a lane.
type wait struct {
	name string
	// hasDeadline is false if call ignores its context.
	hasDeadline bool
	call        func(context.Context, *lane) error
}

var waits = []wait{
	{"Stream.Sync", false, func(_ context.Context, l *lane) error { return l.stream.Sync() }},
	{"Event.Sync", false, func(_ context.Context, l *lane) error { return l.event.Sync() }},
	{"Event.Done", false, recordAndWait},
	{"Device.Sync", false, func(_ context.Context, l *lane) error { return l.dev.Sync() }},
	{"download", false, download},
	{"upload", false, func(_ context.Context, l *lane) error { return l.stream.Copy(l.onDevice, []int32{storedValue}) }},
	{"request", false, request},
	{"Stream.SyncContext", true, func(ctx context.Context, l *lane) error { return l.stream.SyncContext(ctx) }},
	{"Event.SyncContext", true, func(ctx context.Context, l *lane) error { return l.event.SyncContext(ctx) }},
	{"Device.SyncContext", true, func(ctx context.Context, l *lane) error { return l.dev.SyncContext(ctx) }},
	{"WithHost", true, withHost},
}

func checkStored(values []int32, err error) error {
	if err == nil && values[0] != storedValue {
		return fmt.Errorf("read %d; want %d", values[0], storedValue)
	}
	return err
}

func download(_ context.Context, l *lane) error {
	return checkStored(cuda.ToSlice[int32](l.stream, l.onDevice))
}

func withHost(ctx context.Context, l *lane) error {
	return l.pinned.WithHost(ctx, func(slice any) error { return checkStored(slice.([]int32), nil) })
}

// recordAndWait has an event of its own, as those who wait for one Event share a channel.
func recordAndWait(_ context.Context, l *lane) error {
	e, err := l.stream.Record(nil)
	if err != nil {
		return err
	}
	<-e.Done()
	return cmp.Or(e.Sync(), e.Close())
}

// request is what a server does for each: a stream, a buffer, a launch and a download.
func request(_ context.Context, l *lane) (err error) {
	s, err := l.dev.NewStream(nil)
	if err != nil {
		return err
	}
	result, err := s.Alloc(cuda.Int32, 1)
	defer func() { err = cmp.Or(err, cuda.Close(result, s)) }()
	if err != nil {
		return err
	}
	if err := cmp.Or(s.Wait(l.event), s.Launch(l.store, one, result, storedValue)); err != nil {
		return err
	}
	return checkStored(cuda.ToSlice[int32](s, result))
}
