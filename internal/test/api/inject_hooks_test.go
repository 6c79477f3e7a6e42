//go:build linux && cgo

package api_test

import (
	"unsafe"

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
	for _, r := range (*core.Device)(unsafe.Pointer(d)).Resources() {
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
