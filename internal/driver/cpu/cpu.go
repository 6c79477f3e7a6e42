// Package cpu is the CPU device: a back end that runs CUDA C++ on the host, with every access checked.
package cpu

import (
	"io"
	"log/slog"
	"time"

	"github.com/gocudacore/cuda/internal/driver"
)

// Options configure one CPU device.
type Options struct {
	// KernelTimeout is the longest that one launch may run. Zero is no limit.
	KernelTimeout time.Duration
	// AllowSharedRaces logs a shared-memory race instead of faulting.
	AllowSharedRaces bool
	// Logger is slog.Default when nil.
	Logger *slog.Logger
	// Output receives what kernels print, before a Sync returns. Nil is os.Stdout at the time of writing.
	Output io.Writer
	// NewFault makes the sticky error, which must match driver.ErrDeviceLost.
	NewFault func(driver.Fault) error
}

// Open returns a new device that shares nothing with any other.
func Open(Options) (driver.Context, error) {
	return nil, driver.Errorf(driver.ErrNotSupported, "the CPU device is not available")
}

// Describe says which compiler the CPU device uses, or what it lacks.
func Describe() string { return "CPU device: not available" }
