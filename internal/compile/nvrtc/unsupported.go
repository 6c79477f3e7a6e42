//go:build !linux || !cgo

package nvrtc

import (
	"context"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/dynlib"
)

type functions struct{}

func (c *Compiler) bind(*dynlib.Library) error { return errclass.ErrNotSupported }

// Compile returns ErrNotSupported.
func (c *Compiler) Compile(context.Context, Job) (*Output, error) {
	return nil, errclass.ErrNotSupported
}
