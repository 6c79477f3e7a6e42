//go:build !linux || !cgo

package walk

import "github.com/gocudacore/cuda"

func allocatedBytes(*cuda.Device) (int, error) { return 0, cuda.ErrNoDriver }
