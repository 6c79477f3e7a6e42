//go:build !linux || !cgo

package nvtx

import "errors"

func attach(string) error { return errors.New("this build cannot load libraries") }

// Start begins a range.
func Start(string) uint64 { return 0 }

// End ends a range.
func End(uint64) {}

// Mark notes an instant.
func Mark(string) {}
