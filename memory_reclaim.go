package cuda

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"go.uber.org/multierr"
)

// Trim gives the memory that closed buffers left in caches back to the system, for other processes to use.
// It may wait for running kernels. Many calls that get [ErrOutOfMemory] trim by themselves.
func (d *Device) Trim() error {
	return d.call("Trim", func() error { return d.trim([]*Device{d}, time.Now().Add(reclaimWait)) })
}

const (
	// reclaimWait bounds the wait for work that holds closed buffers, which may itself be waiting for the caller.
	reclaimWait     = 2 * time.Second
	reclaimAttempts = 8
)

// trim gives back what is cached by the context, and by the pools of devices, which the caller holds.
func (d *Device) trim(devices []*Device, deadline time.Time) error {
	// The first pass turns cached blocks into frees, which count only once their streams have reached them.
	if err := d.ctx.Trim(); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	for _, each := range devices {
		if err := each.awaitFrees(ctx); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	err := d.ctx.Trim()
	for _, each := range devices {
		err = multierr.Append(err, each.trimPools())
	}
	return err
}

func (d *Device) awaitFrees(ctx context.Context) error {
	if err := d.sync(ctx, false); err != nil {
		return err
	}
	select {
	case <-d.chores.Zero():
	case <-ctx.Done():
	}
	return d.private.q.wait(ctx)
}

// reclaiming calls allocate again after freeing what it can of every Device on the GPU, for as long as memory runs out
// and buffers come and go. It is for a first attempt that failed with err.
func (d *Device) reclaiming(err error, allocate func() error) error {
	if !errors.Is(err, ErrOutOfMemory) {
		return err
	}
	devices, leave := d.space.enterDevices()
	defer leave()
	deadline := sync.OnceValue(func() time.Time { return time.Now().Add(reclaimWait) })
	for attempt := 0; attempt < reclaimAttempts && errors.Is(err, ErrOutOfMemory); attempt++ {
		before := d.space.frees.Load()
		d.space.collecting.Do(func() { collect(devices) })
		if err = allocate(); !errors.Is(err, ErrOutOfMemory) {
			break
		}
		// A MemoryResource wraps its Pool's refusal, and waiting does help there: it deallocates after the work.
		if _, overLimit := err.(limitError); !overLimit { //nolint:errorlint // see above
			var trimErr error
			if d.space.trimming.Do(func() { trimErr = d.trim(devices, deadline()) }); trimErr != nil {
				return trimErr
			}
			err = allocate()
		}
		if d.space.frees.Load() == before && attempt > 0 {
			break
		}
	}
	return err
}

// withRoom is for a call that makes something other than a buffer in the GPU's memory, which the caches may have filled.
// If that runs out it collects and trims, which ctx can leave to finish by itself, and calls create once more.
func withRoom[T any](ctx context.Context, d *Device, create func() (T, error)) (T, error) {
	made, err := create()
	if !errors.Is(err, ErrOutOfMemory) {
		return made, err
	}
	trimmed := make(chan error, 1)
	go func() { trimmed <- d.makeRoom() }()
	select {
	case <-ctx.Done():
		return made, multierr.Append(ctx.Err(), err)
	case trimErr := <-trimmed:
		if trimErr != nil {
			return made, multierr.Append(err, trimErr)
		}
	}
	// The first try may have used up what it was given, as it does a Native call that allocates.
	if made, again := create(); !errors.Is(again, ErrNotSupported) {
		return made, again
	}
	return made, err
}

func (d *Device) makeRoom() (err error) {
	if err := d.enter(); err != nil {
		return err
	}
	defer d.leave()
	devices, leave := d.space.enterDevices()
	defer leave()
	d.space.collecting.Do(func() { collect(devices) })
	d.space.trimming.Do(func() { err = d.trim(devices, time.Now().Add(reclaimWait)) })
	return err
}

// collect closes the unreachable objects of devices.
func collect(devices []*Device) {
	await := func(done <-chan struct{}) {
		select {
		case <-done:
		case <-time.After(reclaimWait):
		}
	}
	// Cleanups are queued by the sweep and run on other goroutines; one of our own shows that they are running.
	ran := make(chan struct{})
	runtime.AddCleanup(new(*Device), func(ran chan struct{}) { close(ran) }, ran)
	runtime.GC()
	await(ran)
	time.Sleep(time.Millisecond)
	for _, d := range devices {
		await(d.abandoned.working.Zero())
	}
	time.Sleep(time.Millisecond)
}
