package poll

import (
	"syscall"
	"time"
)

// sleep asks the kernel directly: an idle Go runtime rounds time.Sleep up to a millisecond.
func sleep(d time.Duration) {
	interval := syscall.NsecToTimespec(int64(d))
	_ = syscall.Nanosleep(&interval, nil) // a signal only makes the sleep shorter
}
