//go:build !linux

package hostmem

import "math"

// No device opens here, so nothing is ever copied.
func readTotal() uint64 { return math.MaxInt }
