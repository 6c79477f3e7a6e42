// Package meeting has functions wait for each other, which shows that they run at once.
package meeting

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// A Meeting is for a fixed number of functions.
type Meeting struct {
	// Cancel lets go of those that are waiting.
	Cancel context.CancelFunc

	ctx     context.Context
	size    int64
	arrived atomic.Int64
}

// New returns a Meeting of size functions, which fails after limit.
func New(size int, limit time.Duration) *Meeting {
	m := &Meeting{size: int64(size)}
	m.ctx, m.Cancel = context.WithTimeout(context.Background(), limit)
	return m
}

// Attend returns once all have called it.
func (m *Meeting) Attend() error {
	place := m.arrived.Add(1)
	if place == m.size {
		m.Cancel()
	}
	if <-m.ctx.Done(); errors.Is(m.ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("function %d of %d waited for the others in vain", place, m.size)
	}
	return nil
}
