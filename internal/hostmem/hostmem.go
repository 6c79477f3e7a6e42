// Package hostmem refuses Go allocations that could never succeed: Go ends the process when one fails.
package hostmem

import (
	"sync"

	"github.com/gocudacore/cuda/internal/driver"
)

var total = sync.OnceValue(readTotal)

// Check returns ErrOutOfMemory if bytes exceed the host's memory and swap together.
func Check(bytes int) error {
	if most := total(); uint64(bytes) > most {
		return driver.Errorf(driver.ErrOutOfMemory, "that takes %d bytes of Go memory, and the host has %d; copy it in parts", bytes, most)
	}
	return nil
}
