//go:build !linux

package thread

import (
	"fmt"
	"runtime"
)

// id is the goroutine's number, which serves as well as the thread's, only slower.
func id() (n int) {
	var header [32]byte
	_, _ = fmt.Sscanf(string(header[:runtime.Stack(header[:], false)]), "goroutine %d", &n) // the format is fixed
	return n
}
