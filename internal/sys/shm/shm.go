// Package shm makes and maps nameless files in memory, for processes to share.
package shm

import (
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/gocudacore/cuda/internal/errclass"
)

// Counters is a mapped file of 32-bit words.
type Counters []byte

// At returns a counter.
func (c Counters) At(slot int) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&c[4*slot:][:4][0]))
}

// Reached reports whether a counter is at value, or cyclically past it.
func (c Counters) Reached(slot int, value uint32) bool { return int32(c.At(slot).Load()-value) >= 0 }

// Control calls f with the descriptor of a file or socket, which stays open meanwhile.
func Control(file syscall.Conn, f func(fd int) error) (err error) {
	raw, failure := file.SyscallConn()
	if failure == nil {
		failure = raw.Control(func(fd uintptr) { err = f(int(fd)) })
	}
	if failure != nil {
		return errclass.Invalid("the file descriptor is not open: %w", failure)
	}
	return err
}
