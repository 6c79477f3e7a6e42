package lifetime

import (
	"io"
	"sync"

	"github.com/gocudacore/cuda"
)

// A Counter counts streams or graphs until they are closed and their work is done. The zero value counts none.
type Counter struct {
	mu    sync.Mutex
	count int
	zero  chan struct{}
}

// Add counts s, or the graph that it records, unless it is counted already.
func (c *Counter) Add(s *cuda.Stream) error {
	_, err := s.Local(c, func() (io.Closer, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.count++; c.count == 1 {
			c.zero = make(chan struct{})
		}
		return counted{c}, nil
	})
	return err
}

// Zero returns a channel that is closed when none is left.
func (c *Counter) Zero() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.zero == nil {
		c.zero = make(chan struct{})
		close(c.zero)
	}
	return c.zero
}

type counted struct{ *Counter }

func (c counted) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count--; c.count == 0 {
		close(c.zero)
	}
	return nil
}
