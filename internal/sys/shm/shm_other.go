//go:build !linux

package shm

import (
	"os"

	"github.com/gocudacore/cuda/internal/errclass"
)

var errPlatform = errclass.Unsupported("sharing memory between processes needs Linux")

// File needs Linux.
func File(string) (*os.File, error) { return nil, errPlatform }

// Sealed needs Linux.
func Sealed(string, int64) (*os.File, error) { return nil, errPlatform }

// Check needs Linux.
func Check(*os.File, int64) error { return errPlatform }

// MapCounters needs Linux.
func MapCounters(*os.File, int) (Counters, error) { return nil, errPlatform }

// Unmap needs Linux.
func (Counters) Unmap() error { return errPlatform }

// MapOver needs Linux.
func MapOver(uintptr, int, *os.File, int64) error { return errPlatform }

// Discard needs Linux.
func Discard(*os.File, int64, int) error { return errPlatform }

// Duplicate needs Linux.
func Duplicate(*os.File) (*os.File, error) { return nil, errPlatform }
