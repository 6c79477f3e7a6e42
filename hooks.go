package cuda

import (
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/driver/gpu"
)

// OpenWrapped opens a GPU or, for OnHost, the CPU device, with wrap between the Device and its back end.
func OpenWrapped(at Location, opts DeviceOptions, wrap func(driver.Context) driver.Context) (*Device, error) {
	if at == OnHost {
		ctx, err := cpu.Open(cpu.Options{Logger: opts.Logger, Output: opts.Output, NewFault: newFaultError})
		if err != nil {
			return nil, err
		}
		return newDevice(wrap(ctx), newSpace(), opts)
	}
	ctx, err := gpu.Open(int(at))
	if err != nil {
		return nil, err
	}
	return newDevice(wrap(ctx), spaceOfGPU(int(at)), opts)
}

// Unreleased lists the kind of each thing that d has and has not wholly released, d itself and its stream included.
func Unreleased(d *Device) (kinds []string) {
	for _, r := range d.registry.snapshot() {
		kinds = append(kinds, r.kind)
	}
	return kinds
}

// ForgetKernels makes c like code whose kernels only the driver can list.
func ForgetKernels(c *ObjectCode) {
	for i := range c.code.Images {
		c.code.Images[i].Kernels = nil
	}
}
