//go:build !linux || !cgo

package libnccl

import (
	"fmt"

	"github.com/gocudacore/cuda"
)

var errUnsupported = fmt.Errorf("%w: NCCL needs a build for Linux with CGO_ENABLED=1", cuda.ErrNotSupported)

// Open returns ErrNotSupported.
func Open() (int, error) { return 0, errUnsupported }

// NewID returns ErrNotSupported.
func NewID() (ID, error) { return ID{}, errUnsupported }

// Init returns ErrNotSupported.
func Init(ID, int, int, func(Comm)) error { return errUnsupported }

// Enqueue returns ErrNotSupported.
func Enqueue([]Call) error { return errUnsupported }

// Split returns ErrNotSupported.
func (Comm) Split(int, int) (Comm, int, int, error) { return 0, 0, 0, errUnsupported }

// Err returns ErrNotSupported.
func (Comm) Err() error { return errUnsupported }

// Abort returns ErrNotSupported.
func (Comm) Abort(func()) error { return errUnsupported }

// Destroy returns ErrNotSupported.
func (Comm) Destroy() error { return errUnsupported }
