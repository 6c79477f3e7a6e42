// Package tasks coordinates work that goroutines do in the background, in ways that package sync does not.
package tasks

import "sync"

// A Counter is a WaitGroup that may be added to at any time, and waited for in a select.
type Counter struct {
	mu      sync.Mutex
	n       int
	drained chan struct{}
}

// Done is a channel that is already closed.
var Done <-chan struct{} = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Add changes the count.
func (c *Counter) Add(delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.n += delta; c.n == 0 && c.drained != nil {
		close(c.drained)
		c.drained = nil
	}
}

// Zero returns a channel that is closed when the count next is zero.
func (c *Counter) Zero() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.n == 0 {
		return Done
	}
	if c.drained == nil {
		c.drained = make(chan struct{})
	}
	return c.drained
}
