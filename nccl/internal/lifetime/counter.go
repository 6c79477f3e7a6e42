package lifetime

import (
	"io"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/sys/tasks"
	"github.com/gocudacore/cuda/internal/unexposed"
)

// A Counter counts streams or graphs until they are closed and their work is done. The zero value counts none.
type Counter struct{ open tasks.Counter }

// Add counts s, or the graph that it records, unless it is counted already.
func (c *Counter) Add(s *cuda.Stream) error {
	_, err := s.Local(c, func() (io.Closer, error) {
		c.open.Add(1)
		return counted{c}, nil
	})
	return err
}

// Zero returns a channel that is closed when none is left.
func (c *Counter) Zero() <-chan struct{} { return c.open.Zero() }

type counted struct{ *Counter }

func (c counted) Close() error {
	c.open.Add(-1)
	return nil
}

var _ unexposed.PromptCloser = counted{}

func (counted) ClosesPromptly() {}
