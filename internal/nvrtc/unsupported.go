//go:build !linux || !cgo

package nvrtc

import (
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/dynlib"
)

type functions struct{}

func (c *Compiler) bind(*dynlib.Library) error { return driver.ErrNotSupported }

// Compile returns ErrNotSupported.
func (c *Compiler) Compile(Job) (*Output, error) { return nil, driver.ErrNotSupported }
