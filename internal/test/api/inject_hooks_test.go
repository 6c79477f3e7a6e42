//go:build linux && cgo

package api_test

import (
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object"
)

// openWrapped opens a Device with wrap between it and its back end.
func openWrapped(backend core.Backend, opts cuda.DeviceOptions, wrap func(driver.Context) driver.Context) (*cuda.Device, error) {
	d, err := backend.Through(wrap).Open((*core.Options)(&opts))
	return (*cuda.Device)(unsafe.Pointer(d)), err
}

// unreleased names each thing that d has not wholly released, d itself and its stream included.
func unreleased(d *cuda.Device) (nouns []string) {
	for _, r := range (*core.DeviceHandle)(unsafe.Pointer(d)).State.Resources() {
		nouns = append(nouns, r.Noun)
	}
	return nouns
}

// forgetKernels makes c like code whose kernels only the driver can list.
func forgetKernels(c *cuda.ObjectCode) {
	code := *(**object.Code)(unsafe.Pointer(c))
	for i := range code.Images {
		code.Images[i].Kernels = nil
	}
}

// A waitHook is a back end that runs a function just before a stream's wait for an event is enqueued.
type waitHook struct {
	driver.Context
	before func()
}

type hookedStream struct {
	driver.Stream
	hook *waitHook
}

func (h *waitHook) NewStream(priority int) (driver.Stream, error) {
	s, err := h.Context.NewStream(priority)
	return hookedStream{s, h}, err
}

func (s hookedStream) Wait(e driver.Event) error {
	s.hook.before()
	return s.Stream.Wait(e)
}

func TestAnEventFromJustBeforeAFollowersWaitDoesNotPassNative(t *testing.T) {
	hook := &waitHook{before: func() {}}
	dev := must(openWrapped(core.CPU(), cuda.DeviceOptions{}, func(inner driver.Context) driver.Context {
		hook.Context = inner
		return hook
	}))
	defer func() { assert.NoError(t, dev.Close()) }()
	s, side, third := dev.Stream(), must(dev.NewStream(nil)), must(dev.NewStream(nil))
	x, got := must(s.Upload([]int32{0})), make(chan []int32, 1)
	var early *cuda.Event
	require.NoError(t, s.Native(nil, buffers(x), func(uintptr) error {
		hook.before = sync.OnceFunc(func() { early = must(side.Record(nil)) })
		check(side.WaitStream(s))
		go func() {
			assert.NoError(t, third.Wait(early))
			got <- must(cuda.ToSlice[int32](third, x))
		}()
		time.Sleep(50 * time.Millisecond)
		return s.Fill(x.Unordered(), 7)
	}))
	assert.Equal(t, []int32{7}, <-got)
}
