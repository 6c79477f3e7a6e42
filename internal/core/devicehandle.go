package core

import (
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/tasks"
)

// A DeviceHandle is the part of a cuda.Device that only the program reaches. Every Handle and Buffer points to it, and
// the Device only weakly, so it is collected with the last of them. The Device is then closed.
//
// Nothing that lasts as long as the Device may point to a Handle or a Buffer, or that would never happen.
type DeviceHandle struct {
	State *Device
	// Stream is State.Stream for the program.
	Stream Stream
	// Values is for libraries' caches, which may hold the Device's public objects without keeping it.
	Values sync.Map
	// errors has those of failed tasks, which may refer to public objects too. See keepError.
	errors  sync.Map
	cleanup *cleanupSlot
}

func (d *Device) newHandle() *DeviceHandle {
	h := &DeviceHandle{State: d, Stream: *d.Stream, cleanup: newCleanupSlot(&d.self)}
	h.Stream.device, d.handle = h, weak.Make(h)
	return h
}

// Handle returns d's one handle. It may be nil, unless the caller keeps one of d's public objects reachable.
func (d *Device) Handle() *DeviceHandle { return d.handle.Value() }

// Hold is Device.Hold, and keeps h reachable until Release. It refuses a nil or zero handle.
func (h *DeviceHandle) Hold() (*Device, error) {
	if h == nil {
		return nil, errclass.Zero("Device")
	}
	return h.State.Hold()
}

// Release undoes Hold.
func (h *DeviceHandle) Release() {
	h.State.Release()
	runtime.KeepAlive(h)
}

// KeepDevice makes a Stream from Queue.Stream keep its Device open, before the program is given it.
func (s *Stream) KeepDevice() *Stream {
	s.device = s.State.Dev.Handle()
	return s
}

// Device returns the handle of s's Device, or nil for a nil or zero Stream.
func (s *Stream) Device() *DeviceHandle {
	switch {
	case s == nil || s.State == nil:
		return nil
	case s.device != nil:
		return s.device
	}
	return s.State.Dev.Handle()
}

// Device returns the handle of b's Device, or nil for a nil or zero Buffer.
func (b *Buffer) Device() *DeviceHandle {
	if b == nil || b.Life == nil {
		return nil
	}
	h := b.Life.Dev.Handle()
	runtime.KeepAlive(b)
	return h
}

// keepError moves r's error to the handle, for as long as r lasts, so that it does not keep the Device open.
func (d *Device) keepError(r *order.Result) {
	h, err := d.Handle(), r.Weaken()
	if h == nil {
		return
	}
	key := weak.Make(err)
	h.errors.Store(key, err)
	runtime.AddCleanup(r, func(handle weak.Pointer[DeviceHandle]) {
		if h := handle.Value(); h != nil {
			h.errors.Delete(key)
		}
	}, d.handle)
}

// droppedDevices counts those that the collector is closing, each for reclaimWait at most, as its work may never end.
var droppedDevices tasks.Counter

// closeDropped starts to close a Device whose handle was collected, unless something of it is exposed.
func (d *Device) closeDropped() {
	if d.registry.closing.Load() {
		return
	}
	resources := d.Resources()
	if i := slices.IndexFunc(resources, func(r *Resource) bool { return r.exposed() && !r.Uses.Closed() }); i >= 0 {
		d.logger().Warn("cuda: a dropped Device stays open, as a raw address or handle of it may be in use; Close it",
			"device", d.Properties.Name, "object", resources[i].Noun)
		return
	}
	for g := range gauges {
		d.noteDropped(g, d.amount(g))
	}
	// Closing begins here, so that the Device has stopped counting by the end of the collection.
	if first, err := d.beginClose(); !first {
		d.Report("closing an unreachable Device", err)
		return
	}
	droppedDevices.Add(1)
	uncount := sync.OnceFunc(func() { droppedDevices.Add(-1) })
	go func() {
		defer uncount()
		defer time.AfterFunc(reclaimWait, uncount).Stop()
		d.finishClose(d.closeAll())
	}()
}

// awaitDroppedDevices waits briefly for the Devices that collect has found to finish closing.
func awaitDroppedDevices() { awaitBriefly(&droppedDevices) }
