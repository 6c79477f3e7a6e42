//go:build !linux

package hostmem

// No device opens here, so nothing needs them.
func readSizes() (ram, swap uint64) { return 0, 0 }
