//go:build !linux || !cgo

package gpu

import "github.com/gocudacore/cuda/internal/compile/link"

// Link reports that there is no driver.
func Link(link.Job) (cubin []byte, log string, err error) { return nil, "", errAbsent }
