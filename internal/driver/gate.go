package driver

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// A Gated context has calls that wait for all of its work, and hold up every other call meanwhile. C libraries make such
// calls too, and so go through these methods.
type Gated interface {
	// WhenIdle calls task when no stream has work, and holds other work back for no longer than limit. It fails only if ctx
	// ends before the task begins. what names the task in a log.
	WhenIdle(ctx context.Context, what string, limit time.Duration, task func()) error
	// FirstUse is WhenIdle, unless a task with that key has succeeded before. It then calls task at once.
	FirstUse(key uint64, what string, task func() error) error
	// Later queues a release. They run in order, when no stream has work.
	Later(Release)
	// Reuse takes an object off that queue, or returns nil.
	Reuse(ReuseKey) Releaser
}

// NoLimit is for a task that waits for no other goroutine.
const NoLimit time.Duration = math.MaxInt64

// A Release is an object that is no longer needed.
type Release struct {
	Object Releaser
	// Key is zero if the object cannot be reused. It also cannot while InUse is set, unless that is nil.
	Key   ReuseKey
	InUse *atomic.Bool
	// Bytes is the memory that it holds.
	Bytes int
	// Exclusive keeps every call on a stream out, however long the release takes.
	Exclusive bool
}

// A ReuseKey is equal for objects that can stand in for each other.
type ReuseKey struct {
	Kind string
	Size int
}

// A Releaser gives an object back to the driver.
type Releaser interface{ Release() error }

// A ReleaseFunc is a function that is a Releaser.
type ReleaseFunc func() error

// Release calls f.
func (f ReleaseFunc) Release() error { return f() }
