// Package thread ties work to an OS thread: to tell whether the calling goroutine is inside a given function, which Go
// itself will not say, and for C libraries that need one.
package thread

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A Scope gives a goroutine a value for the length of a call. The zero value is ready.
type Scope[T any] struct {
	active atomic.Int64
	values sync.Map // by thread
}

// Run calls f, during which Current gives value to this goroutine and to no other.
func (s *Scope[T]) Run(value T, f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	self := id()
	outer, nested := s.values.Swap(self, value)
	s.active.Add(1)
	defer func() {
		s.active.Add(-1)
		if nested {
			s.values.Store(self, outer)
		} else {
			s.values.Delete(self)
		}
	}()
	f()
}

// Current returns the value of the innermost Run. It costs one load while no goroutine is in one.
func (s *Scope[T]) Current() (value T, inside bool) {
	if s.active.Load() == 0 {
		return value, false
	}
	return s.lookup()
}

// lookup locks the thread, or the caller could read its id, move on, and leave it to a goroutine that enters Run.
func (s *Scope[T]) lookup() (value T, inside bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	found, inside := s.values.Load(id())
	value, _ = found.(T)
	return value, inside
}
