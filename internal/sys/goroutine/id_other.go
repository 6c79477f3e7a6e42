//go:build !amd64 && !arm64

package goroutine

import (
	"fmt"
	"runtime"
)

// id is the goroutine's number, from the header of its stack trace.
func id() (n uintptr) {
	var header [32]byte
	_, _ = fmt.Sscanf(string(header[:runtime.Stack(header[:], false)]), "goroutine %d", &n) // the format is fixed
	return n
}
