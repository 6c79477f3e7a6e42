// Package usecount lets an object be closed while it is in use: the last user releases it.
package usecount

import "sync/atomic"

// A Count is a number of users and a closed bit. The zero value is open and unused.
// Exactly one call of Close or Release reports last.
type Count struct{ state atomic.Uint64 }

const (
	closed = 1
	user   = 2
)

// Acquire adds a user, unless the object is closed.
func (c *Count) Acquire() bool { return c.Join() > 0 }

// Join is Acquire, and returns the number of users with this one, or 0.
func (c *Count) Join() int {
	for {
		state := c.state.Load()
		if state&closed != 0 {
			return 0
		}
		if c.state.CompareAndSwap(state, state+user) {
			return int(state/user) + 1
		}
	}
}

// Retain adds a user on behalf of one that the caller already has, even if the object is closed by now.
func (c *Count) Retain() { c.state.Add(user) }

// Release drops a user.
func (c *Count) Release() (last bool) { return c.state.Add(^uint64(user-1)) == closed }

// Close refuses new users. first is false if the object was closed already.
func (c *Count) Close() (first, last bool) {
	state := c.state.Or(closed)
	return state&closed == 0, state == 0
}

// Closed reports whether Close was called.
func (c *Count) Closed() bool { return c.state.Load()&closed != 0 }
