// Package thread gives a C library that needs one an OS thread of its own.
package thread

import "runtime"

// Disposable runs f on one thread, which then ends. It is for C libraries that keep state in the thread between
// calls, and leave some there after a failure.
func Disposable(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		f()
	}()
	<-done
}
