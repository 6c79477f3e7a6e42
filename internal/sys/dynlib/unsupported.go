//go:build !linux || !cgo

package dynlib

import (
	"unsafe"

	"github.com/gocudacore/cuda/internal/errclass"
)

// Supported says whether this build can open libraries at all.
const Supported = false

var errUnsupported = errclass.Unsupported("loading libraries needs a build for Linux with CGO_ENABLED=1")

// Open returns ErrNotSupported.
func Open(string) (*Library, error) { return nil, errUnsupported }

// Symbol returns ErrNotSupported.
func (l *Library) Symbol(string) (unsafe.Pointer, error) { return nil, errUnsupported }

// QueryInt returns ErrNotSupported.
func (l *Library) QueryInt(string) (int, error) { return 0, errUnsupported }
