// Package turnstile lets one goroutine at a time enqueue on a stream. With a full queue the driver blocks, and would
// otherwise take a thread from every goroutine that uses the stream.
package turnstile

import (
	"sync"

	"github.com/gocudacore/cuda/internal/driver"
)

type turnstile struct {
	mu     sync.Mutex
	stream driver.Enqueuer
}

// New returns an Enqueuer whose callers take turns on stream.
func New(stream driver.Enqueuer) driver.Enqueuer { return &turnstile{stream: stream} }

func (t *turnstile) locked(enqueue func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return enqueue()
}

func (t *turnstile) Launch(l *driver.Launch) error {
	return t.locked(func() error { return t.stream.Launch(l) })
}

func (t *turnstile) Copy(dst, src driver.Ptr, bytes int) error {
	return t.locked(func() error { return t.stream.Copy(dst, src, bytes) })
}

func (t *turnstile) CopyStrided(c driver.StridedCopy) error {
	return t.locked(func() error { return t.stream.CopyStrided(c) })
}

func (t *turnstile) Fill(f driver.StridedFill) error {
	return t.locked(func() error { return t.stream.Fill(f) })
}
