package core

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/errclass"
)

// A closeResult hands the result of closing in the background to one caller of CloseContext, or else to the log.
type closeResult struct {
	mu      sync.Mutex
	waiters int
	err     error
	// done is closed, under mu, when the Device has closed.
	done chan struct{}
}

// Close waits for the Device's work, and closes all that was made from it. It does nothing once closing has begun.
func (d *Device) Close() error {
	first, err := d.beginClose()
	if !first {
		return err
	}
	defer d.warnIfSlow().Stop()
	defer d.finishClose(nil)
	return d.closeAll()
}

// CloseContext starts to close the Device on another goroutine, unless that has begun, and waits for it or for ctx.
func (d *Device) CloseContext(ctx context.Context) error {
	first, err := d.beginClose()
	if err != nil || !first && closingLocals.Inside() { // The closing may be waiting for the caller.
		return err
	}
	defer d.warnIfSlow().Stop()
	c := &d.closeResult
	c.mu.Lock()
	c.waiters++
	c.mu.Unlock()
	if first {
		go func() { d.finishClose(d.closeAll()) }()
	}
	select {
	case <-c.done:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiters--
	select {
	case <-c.done:
		err, c.err = c.err, nil
		return err
	default:
		return fmt.Errorf("still waiting for %s: %w", d.describeUnfinished(), ctx.Err())
	}
}

// beginClose refuses new calls, and reports whether the caller is the first, who must then call closeAll and finishClose.
func (d *Device) beginClose() (first bool, err error) {
	if d == nil || d.Ctx == nil {
		return false, errclass.Zero("Device")
	}
	if InHostFunction() {
		return false, errHostFunction
	}
	if first, err = d.registry.close(); first {
		d.startClosing()
	}
	return first, err
}

func (d *Device) closeAll() (err error) {
	// Streams go last, so that memory is freed in their order. The Device's own resource keeps the context until the end.
	var queues []*Queue
	for _, r := range d.Resources()[1:] {
		if q, ok := r.owner.(*Queue); ok {
			queues = append(queues, q)
		} else {
			err = multierr.Append(err, r.Close())
		}
	}
	for _, q := range queues {
		err = multierr.Append(err, q.Close())
	}
	// The collector may have closed something first, and be half way through releasing it.
	<-d.unreachable.working.Zero()
	for _, q := range d.Queues() {
		err = multierr.Append(err, errclass.UnlessLost(q.Wait(context.Background())))
	}
	<-d.PendingReleases.Zero()
	for _, q := range queues {
		// One that is still held, perhaps by our own caller, is released when that hold ends.
		if q.releasing.Load() {
			<-q.destroyed
		}
		err = multierr.Append(err, q.takeUnknownFailures())
	}
	<-d.PendingReleases.Zero()
	return multierr.Append(err, d.self.Close())
}

// finishClose takes the error that no caller has had yet.
func (d *Device) finishClose(err error) {
	d.emptySlots()
	c := &d.closeResult
	c.mu.Lock()
	if c.waiters > 0 {
		c.err, err = err, nil
	}
	close(c.done)
	c.mu.Unlock()
	d.Report("closing a Device", err)
}

// slowClose is how long closing waits before it says what for.
const slowClose = 3 * time.Second

func (d *Device) warnIfSlow() *time.Timer {
	return time.AfterFunc(slowClose, func() {
		d.logger().Warn("cuda: closing a Device is still waiting, and a panic is not printed until a deferred Close returns; "+
			"stop kernels that never end before Close, or use CloseContext with a deadline",
			"device", d.Properties.Name, "waiting_for", d.describeUnfinished())
	})
}

// describeUnfinished says what closing waits for. It makes no call of the driver, which could block.
func (d *Device) describeUnfinished() string {
	const mostStreams = 8
	var streams, nouns []string
	releases := 0
	for _, r := range d.Resources() {
		if q, ok := r.owner.(*Queue); ok && !q.finished() {
			streams = append(streams, q.describe())
		} else if r != &d.self {
			if releases++; !slices.Contains(nouns, r.Noun) {
				nouns = append(nouns, r.Noun)
			}
		}
	}
	if more := len(streams) - mostStreams; more > 0 {
		streams = append(streams[:mostStreams], fmt.Sprint(more, " more"))
	}
	var parts []string
	if len(streams) > 0 {
		parts = append(parts, "the work on "+strings.Join(streams, ", "))
	}
	if releases > 0 {
		parts = append(parts, fmt.Sprintf("pending releases: %d (%s)", releases, strings.Join(nouns, ", ")))
	}
	if len(parts) == 0 {
		return "the driver"
	}
	return strings.Join(parts, ", and ")
}

func (q *Queue) describe() string {
	text := "a stream"
	switch {
	case q == q.Dev.Stream.State:
		text = "the Device's stream"
	case q.parent != nil:
		text = "a branch of Parallel"
	case q.site != "":
		text = "the stream made at " + q.site
	case q.Borrowed != nil:
		text = "a wrapped stream"
	}
	if names := q.latestKernelNames(); len(names) > 0 {
		text += " (lately given kernel " + strings.Join(names, " and ") + ")"
	}
	return text
}

// latestKernels names the kernel of a stream's latest guarded launch, and of its latest other one. One field for both
// would need an atomic write in guarded launches. It has no *Kernel, which would keep the Program and the Device.
type latestKernels struct {
	guarded *string
	other   atomic.Pointer[string]
}

// noteKernel is for a launch whose kernel's verdict is not remembered.
func (w *Work) noteKernel() {
	if latest, name := &w.Queue.latestKernels, w.Kernel.name; w.Guarded() {
		latest.guarded = name
	} else if latest.other.Load() != name {
		latest.other.Store(name)
	}
}

func (q *Queue) latestKernelNames() (names []string) {
	latest := &q.latestKernels
	// No guarded launch gets as far as noteKernel after this. A branch's launches go by another closed bit.
	if q.parent == nil && q.Uses.Closed() && !q.guard.busy() && latest.guarded != nil {
		names = append(names, *latest.guarded)
	}
	if name := latest.other.Load(); name != nil {
		names = append(names, *name)
	}
	return slices.Compact(names)
}
