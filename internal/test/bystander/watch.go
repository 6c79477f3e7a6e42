package bystander

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gocudacore/cuda"
)

// A Watch makes calls while a kernel waits for a flag, and reports those that stop a Loop or that do not return.
// The kernel goes on waiting from one call to the next, so a release that comes late still meets it. The flag is set
// as soon as something is stuck.
//
// Its methods are for one goroutine, but [Watch.Block] and [Watch.SetFlagOn] are for the calls that it makes.
type Watch struct {
	t    testing.TB
	loop *Loop
	flag *flag
	held *cuda.Stream
	// patience is how long the Loop may make no progress. A call gets twice that.
	patience time.Duration
	offences int
	// unattended sets the flag if the test blocks between two of the Watch's calls.
	unattended *time.Timer
}

const (
	// moment is long enough for the releases that a call began to reach the driver.
	moment = 30 * time.Millisecond
	// hang is how long anything may take once the flag is set.
	hang = time.Minute
)

// Patience is how long without progress means that something on dev is stuck.
func Patience(dev *cuda.Device) time.Duration {
	if dev.IsCPU() {
		return 20 * time.Second // it shares its cores with other tests
	}
	return time.Second
}

// ErrHeldUp is matched by a Watch's own errors, as against those of the calls that it makes.
var ErrHeldUp = errors.New("held up")

// NewWatch starts a Loop on dev. Defer the Watch's Close, so that the flag is set before the test's clean-up.
func NewWatch(t testing.TB, dev *cuda.Device) *Watch {
	t.Helper()
	w := &Watch{t: t, patience: Patience(dev)}
	var err error
	if w.loop, err = StartLoop(dev, func(time.Duration) {}); err == nil {
		w.held, err = dev.NewStream(nil)
	}
	if err == nil {
		w.flag, err = newFlag(w.loop.program, w.held)
	}
	if err != nil {
		t.Fatal(err)
	}
	w.unattended = time.AfterFunc(hang, w.flag.set)
	return w
}

// Close checks the Loop for a moment more, and sets the flag. It then has the releases that were put off run, so that
// none is blamed on the next test.
func (w *Watch) Close() {
	w.t.Helper()
	if !w.flag.isSet() {
		if err := w.Returns(func() error { time.Sleep(moment); return nil }); err != nil {
			w.t.Errorf("after the last call: %v", err)
		}
	}
	w.flag.set()
	w.unattended.Stop()
	defer crashAfterHang("closing a Watch").Stop()
	if err := errors.Join(w.held.Sync(), w.loop.Close(), cuda.Close(w.held, w.flag.value, w.flag.started), w.held.Device().Trim()); err != nil {
		w.t.Error(err)
	}
}

// Returns calls f, which must return while the kernel waits.
func (w *Watch) Returns(f func() error) error {
	return w.Each(1, func(int) error { return f() })
}

// Each is Returns for n calls in a row, each of which has the whole time limit.
func (w *Watch) Each(n int, f func(i int) error) error {
	if err := w.hold(); err != nil {
		return err
	}
	c := start(n, f)
	err := w.follow(c, 2*w.patience)
	if err == nil && !c.hasEnded() {
		err = w.offence(fmt.Errorf("call %d of %d waits for the kernel", c.finished.Load()+1, n))
	}
	return errors.Join(err, c.wait())
}

// MayWait calls f, which may wait for the kernel but must not stop the Loop. f may compile for a long time before it
// loads, so the flag is set only briefly at first, and f then meets another waiting kernel.
func (w *Watch) MayWait(f func() error) error {
	const tries, firstPause = 30, 10 * time.Millisecond
	if err := w.hold(); err != nil {
		return err
	}
	c := start(1, func(int) error { return f() })
	for try := range time.Duration(tries) {
		if err := w.hold(); err != nil {
			return errors.Join(err, c.wait())
		}
		if err := w.follow(c, moment); err != nil || c.hasEnded() {
			return errors.Join(err, c.wait())
		}
		w.flag.set()
		select {
		case <-c.ended:
			return c.err
		case <-time.After(firstPause + try*firstPause/5):
		}
	}
	return c.wait()
}

// Release sets the flag and calls f, which is for checking the work that was behind the kernels.
func (w *Watch) Release(f func() error) error {
	w.flag.set()
	return start(1, func(int) error { return f() }).wait()
}

// Block enqueues on s another kernel that waits for the flag.
func (w *Watch) Block(s *cuda.Stream) error { return w.flag.launch(s) }

// SetFlagOn sets the flag by a Fill on s.
func (w *Watch) SetFlagOn(s *cuda.Stream) error {
	return s.Fill(w.flag.value.Unordered(), w.flag.turn.Load())
}

// hold sees to it that a kernel is waiting.
func (w *Watch) hold() error {
	w.unattended.Reset(hang)
	if !w.flag.isSet() {
		return nil
	}
	defer crashAfterHang("starting a kernel that waits").Stop()
	return w.flag.clear(w.held)
}

// follow checks the Loop until c has ended or has made no progress for limit, and then for one whole round more.
func (w *Watch) follow(c *call, limit time.Duration) error {
	finished, since := c.finished.Load(), time.Now()
	for !c.hasEnded() && time.Since(since) < limit {
		if err := w.awaitRound(); err != nil {
			return err
		}
		if now := c.finished.Load(); now != finished {
			finished, since = now, time.Now()
		}
	}
	if err := w.awaitRound(); err != nil {
		return err
	}
	return w.awaitRound()
}

func (w *Watch) awaitRound() error {
	w.unattended.Reset(hang)
	if err := w.loop.Advance(w.patience); err != nil {
		return w.offence(err)
	}
	return nil
}

// offence notes where the goroutines are stuck, and sets the flag.
func (w *Watch) offence(what error) error {
	const many, leastPatience = 10, 250 * time.Millisecond
	err := fmt.Errorf("%w: %w\n%s", ErrHeldUp, what, stuckGoroutines())
	w.flag.set()
	// A run that has failed already should list the other offenders soon.
	if w.offences++; w.offences == many {
		w.patience = max(w.patience/10, leastPatience)
	}
	return err
}

// A call runs on a goroutine of its own, since it may block.
type call struct {
	finished atomic.Int64
	// err is set before ended is closed.
	ended chan struct{}
	err   error
}

func start(n int, f func(i int) error) *call {
	c := &call{ended: make(chan struct{})}
	go c.run(n, f)
	return c
}

func (c *call) run(n int, f func(i int) error) {
	defer close(c.ended)
	defer func() {
		if value := recover(); value != nil {
			cause, _ := value.(error)
			c.err = fmt.Errorf("panic: %w\n%s", cmp.Or(cause, fmt.Errorf("%v", value)), debug.Stack())
		}
	}()
	for i := 0; i < n && c.err == nil; i++ {
		c.err = f(i)
		c.finished.Add(1)
	}
}

func (c *call) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

func (c *call) wait() error {
	defer crashAfterHang("a call, with the flag set,").Stop()
	<-c.ended
	return c.err
}

// crashAfterHang ends the process, because the test's clean-up would hang as well.
func crashAfterHang(what string) *time.Timer {
	return time.AfterFunc(hang, func() {
		debug.SetTraceback("all")
		panic(what + " hangs")
	})
}
