package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/poll"
	"github.com/gocudacore/cuda/internal/errclass"
)

// Reserve counts bytes against the Device's limit.
func (d *Device) Reserve(bytes int) error {
	for {
		inUse := d.BytesInUse.Load()
		if limit := int64(d.Options.MemoryLimit); limit > 0 && int64(bytes) > limit-inUse {
			return LimitError(fmt.Sprintf("the Device's MemoryLimit is %d bytes", limit))
		}
		if d.BytesInUse.CompareAndSwap(inUse, inUse+int64(bytes)) {
			return nil
		}
	}
}

// Unreserve undoes Reserve.
func (d *Device) Unreserve(bytes int) { d.BytesInUse.Add(-int64(bytes)) }

// NoteFree tells callers of Reclaim that another attempt may succeed.
func (d *Device) NoteFree() { d.gpu.frees.Add(1) }

// A LimitError is a refusal by a limit on open buffers, which no waiting or trimming can change.
type LimitError string

func (e LimitError) Error() string { return "out of memory: " + string(e) }
func (e LimitError) Unwrap() error { return errclass.ErrOutOfMemory }

// Capacity is the most that one allocation could get, if all else were freed.
func (d *Device) Capacity(source Source) int {
	capacity := cmp.Or(d.Options.MemoryLimit, math.MaxInt)
	if source.Kind() == driver.Device {
		capacity = min(capacity, d.Properties.TotalMemory)
	}
	if pooled, ok := source.(PooledSource); ok && pooled.Limit() > 0 {
		capacity = min(capacity, pooled.Limit())
	}
	return capacity
}

const (
	// reclaimWait bounds the wait for work that holds closed buffers, which may itself be waiting for the caller.
	reclaimWait     = 2 * time.Second
	reclaimAttempts = 8
)

// A Trimmer is a Releaser that caches memory. TrimAll may be called at any time, also after its release.
type Trimmer interface{ TrimAll() error }

// Trim gives back what the context and the Device's pools have cached.
func (d *Device) Trim() error { return d.trim([]*Device{d}, time.Now().Add(reclaimWait)) }

// trim is Trim with the pools of devices, which the caller holds.
func (d *Device) trim(devices []*Device, deadline time.Time) error {
	// The first pass turns cached blocks into frees, which count only once their streams have reached them.
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	if err := d.Ctx.Trim(ctx); err != nil {
		return err
	}
	for _, each := range devices {
		if err := each.awaitFrees(ctx); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	var err error
	for _, each := range devices {
		for _, r := range each.Resources() {
			if pool, ok := r.owner.(Trimmer); ok {
				err = multierr.Append(err, pool.TrimAll())
			}
		}
	}
	return multierr.Append(err, d.Ctx.Trim(ctx))
}

func (d *Device) awaitFrees(ctx context.Context) error {
	if err := d.Sync(ctx, false); err != nil {
		return err
	}
	select {
	case <-d.PendingReleases.Zero():
	case <-ctx.Done():
	}
	return d.Private.State.Wait(ctx)
}

// holdDevices holds the Devices that are open, until release.
func (g *gpuState) holdDevices() (devices []*Device, release func()) {
	for key := range g.devices.Range {
		if d, err := key.(*Device).Hold(); err == nil {
			devices = append(devices, d)
		}
	}
	return devices, func() {
		for _, d := range devices {
			d.Release()
		}
	}
}

// collect closes the unreachable objects of devices. It waits for those that are dropped themselves, which trim may miss.
func (g *gpuState) collect(devices []*Device) {
	g.collecting.Do(func() {
		collect(devices)
		awaitDroppedDevices()
	})
}

// Reclaim is for an allocation whose first attempt failed with err. While memory runs out and other buffers are being
// freed, it frees what it can of every Device on the GPU, and calls allocate again.
func (d *Device) Reclaim(err error, allocate func() error) error {
	if !errors.Is(err, errclass.ErrOutOfMemory) {
		return err
	}
	devices, release := d.gpu.holdDevices()
	defer release()
	deadline := sync.OnceValue(func() time.Time { return time.Now().Add(reclaimWait) })
	for attempt := 0; attempt < reclaimAttempts && errors.Is(err, errclass.ErrOutOfMemory); attempt++ {
		before := d.gpu.frees.Load()
		d.gpu.collect(devices)
		if err = allocate(); !errors.Is(err, errclass.ErrOutOfMemory) {
			break
		}
		// A MemoryResource wraps its Pool's LimitError, and waiting does help there: it deallocates after the work.
		if _, overLimit := err.(LimitError); !overLimit { //nolint:errorlint // see above
			var trimErr error
			if d.gpu.trimming.Do(func() { trimErr = d.trim(devices, deadline()) }); trimErr != nil {
				return trimErr
			}
			err = allocate()
		}
		if d.gpu.frees.Load() == before && attempt > 0 {
			break
		}
	}
	return err
}

// MakeRoomFor calls create, which makes something other than a buffer in the GPU's memory. If that has run out, it
// collects and trims, and calls create once more. If ctx ends first, the trim goes on by itself.
func MakeRoomFor[T any](ctx context.Context, d *Device, create func() (T, error)) (T, error) {
	made, err := create()
	if !errors.Is(err, errclass.ErrOutOfMemory) {
		return made, err
	}
	if trimErr := poll.Detach(ctx, func() (poll.Rest, error) { return nil, d.makeRoom() }); trimErr != nil {
		return made, multierr.Append(err, trimErr)
	}
	// The first try may have used up its input, as it does a recorded Native call that allocates. Its error then stands.
	if made, again := create(); !errors.Is(again, errclass.ErrNotSupported) {
		return made, again
	}
	return made, err
}

func (d *Device) makeRoom() (err error) {
	if _, err := d.Hold(); err != nil {
		return err
	}
	defer d.Release()
	devices, release := d.gpu.holdDevices()
	defer release()
	d.gpu.collect(devices)
	d.gpu.trimming.Do(func() { err = d.trim(devices, time.Now().Add(reclaimWait)) })
	return err
}
