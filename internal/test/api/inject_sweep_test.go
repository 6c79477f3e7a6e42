//go:build linux && cgo

package api_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu"
	"github.com/gocudacore/cuda/internal/test/inject"
)

// A scenario is a few calls of the public API, each of which it makes through a trial.
type scenario struct {
	name string
	// needsGPUs is the least number that it can run on.
	needsGPUs int
	// absorbs names the calls whose failure has a fallback here, so that nobody need hear of it.
	absorbs string
	// spares names those that never fail, as the scenario would then go on and make what it keeps.
	spares string
	// keeps is what the driver makes once for the process. Such a scenario runs cold, and each retry is the next trial.
	keeps map[string]int
	// trims is set if what it closes is released only when the GPU is idle.
	trims bool
	play  func(*trial)
}

// A sweep plays one scenario again and again, failing each time a call that has not failed yet, until none is left.
type sweep struct {
	t *testing.T
	rig
	scenario
	injector inject.Injector
	log      sharedText
	injected []string

	// These are what there is between trials.
	objects    map[string]int
	goroutines int
	files      []string

	lender *remoteLender
}

// A response is what a trial injects, and what its caller does about it.
type response struct{ outOfMemory, retry bool }

func newSweep(t *testing.T, r rig, s scenario) *sweep {
	w := &sweep{t: t, rig: r, scenario: s, injector: inject.NewBackend()}
	if r.libcuda {
		w.injector = must(inject.OpenLibcuda())
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(&w.log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	// The collector's backstop would hide what was not closed.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(512 << 20)
	return w
}

// maxAlike ends the trials of a call that is made in a long loop.
const maxAlike = 64

func (w *sweep) run() {
	responses := []response{{retry: true}, {}, {outOfMemory: true, retry: true}}
	for ordinal := range min(w.gpus, max(1, w.needsGPUs)) {
		if !w.libcuda || w.keeps["primary context"] == 0 {
			must(gpu.Open(ordinal, driver.Limits{})) // so that no trial's Close gives it back
		}
	}
	if w.keeps == nil || !w.libcuda {
		w.keeps = nil
		w.playOnce(nil, response{})
	} else {
		responses = []response{{}}
		if w.keeps["primary context"] == 0 {
			must(cuda.Open(0, nil)).Close()
		}
	}
	w.objects, w.goroutines, w.files = w.settledObjects(), runtime.NumGoroutine(), openFiles()
	for _, response := range responses {
		plan := inject.Plan{Spared: map[string]int{}, OutOfMemory: response.outOfMemory}
		for name := range strings.FieldsSeq(w.spares) {
			plan.Spared[name] = math.MaxInt
		}
		for w.try(plan, response) {
			w.injected = append(w.injected, w.injector.Failed())
			if plan.Spared[w.injector.Failed()]++; plan.Spared[w.injector.Failed()] == maxAlike {
				plan.Spared[w.injector.Failed()] = math.MaxInt
			}
		}
	}
	if len(w.injected) == 0 {
		w.t.Error("the scenario made no call")
	}
	fmt.Println("injected:", w.injected)
	switch injector := w.injector.(type) {
	case *inject.Backend:
		fmt.Println("reached:", injector.Reached())
	case *inject.Libcuda:
		fmt.Println("reached:", w.injected)
		fmt.Println("functions:", injector.Functions())
	}
}

// settledObjects lets releases in the background finish first.
func (w *sweep) settledObjects() map[string]int {
	for {
		before := w.injector.Live()
		time.Sleep(50 * time.Millisecond)
		if maps.Equal(before, w.injector.Live()) {
			return before
		}
	}
}

// try reports whether a call was made to fail.
func (w *sweep) try(plan inject.Plan, response response) bool {
	r := w.playOnce(&plan, response)
	failed, logged := w.injector.Failed(), w.log.take()
	logs := func() bool { // the last thing that a release does
		logged += w.log.take()
		return isInjected(logged)
	}
	switch {
	case failed == "" && (r.returned != nil || logged != ""):
		r.errorf("the scenario returned %v, and logged %q", r.returned, logged)
	case failed != "" && r.returned == nil && !slices.Contains(strings.Fields(w.absorbs), failed) && !eventually(logs):
		r.errorf("the failure was neither returned nor logged")
	case response.outOfMemory && r.returned != nil && !errors.Is(r.returned, cuda.ErrOutOfMemory):
		r.errorf("the error does not match ErrOutOfMemory: %v", r.returned)
	}
	return r.begun && failed != ""
}

func (w *sweep) playOnce(plan *inject.Plan, response response) *trial {
	r := &trial{sweep: w, plan: plan, response: response}
	defer time.AfterFunc(6*patience, func() {
		debug.SetTraceback("all")
		panic(r.String() + ": it hangs")
	}).Stop()
	if w.keeps["primary context"] == 0 {
		r.dev = r.open(0, cuda.DeviceOptions{})
	}
	r.playOrGiveUp()
	r.closeAll()
	if plan != nil {
		r.checkNothingIsLeft()
	}
	return r
}

// A trial is one playing of a scenario. Nothing fails before begin.
type trial struct {
	*sweep
	response
	plan     *inject.Plan
	dev      *cuda.Device
	devices  []*cuda.Device
	closers  []io.Closer
	releases []func()
	begun    bool
	returned error
}

func (r *trial) String() string {
	failed := r.injector.Failed()
	if !r.begun || failed == "" {
		return "with no failure"
	}
	return fmt.Sprintf("call %d of %s, %+v", r.plan.Spared[failed]+1, failed, r.response)
}

func (r *trial) errorf(format string, args ...any) {
	r.t.Errorf("%v: %s", r, fmt.Sprintf(format, args...))
}

func (r *trial) begin() {
	if r.begun = r.plan != nil; r.begun {
		r.injector.Arm(*r.plan)
	}
}

var errGaveUp = errors.New("the caller gave up")

func (r *trial) playOrGiveUp() {
	defer func() {
		if value := recover(); value != nil && value != errGaveUp { //nolint:errorlint // it is panicked bare
			r.errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	r.play(r)
}

// do makes a call. If that fails by injection it makes it again, or gives up the scenario.
func (r *trial) do(call func() error) {
	if r.attempt(call) {
		return
	}
	if !r.retry {
		panic(errGaveUp)
	}
	if err := call(); err != nil {
		r.errorf("the retry failed: %v", err)
		panic(errGaveUp)
	}
}

func (r *trial) attempt(call func() error) (succeeded bool) {
	err := call()
	if r.begun && r.injector.Failed() != "" {
		r.injector.Disarm()
	}
	if err != nil && (!isInjected(err.Error()) || r.returned != nil) {
		r.errorf("another error: %v", err)
	}
	r.returned = cmp.Or(r.returned, err)
	return err == nil
}

func isInjected(text string) bool {
	return strings.Contains(text, inject.GenericText) || strings.Contains(text, inject.OutOfMemoryText)
}

// get is do for a call with a result, which is closed at the end if it can be.
func get[T any](r *trial, call func() (T, error)) (value T) {
	r.do(func() (err error) {
		value, err = call()
		return err
	})
	if closer, ok := any(value).(io.Closer); ok {
		r.closers = append(r.closers, closer)
	}
	return value
}

func (r *trial) closeAll() {
	for _, release := range r.releases {
		release()
	}
	for _, closer := range slices.Backward(r.closers) {
		r.attempt(closer.Close)
	}
	for _, dev := range r.devices {
		// An open Device has itself and its stream.
		if !eventually(func() bool { return len(unreleased(dev)) <= 2 && dev.Stats() == cuda.Stats{} }) {
			r.errorf("all is closed, and the Device has %v, %+v", unreleased(dev), dev.Stats())
		}
		if r.libcuda && r.trims {
			r.attempt(dev.Trim)
		}
	}
	r.injector.Disarm()
	for _, dev := range r.devices {
		r.attempt(dev.Close)
		if !eventually(func() bool { return len(unreleased(dev)) == 0 }) {
			r.errorf("the closed Device has %v", unreleased(dev))
		}
	}
}

// checkNothingIsLeft moves the baseline up to a leak, so that each is reported once.
func (r *trial) checkNothingIsLeft() {
	if !eventually(func() bool { return runtime.NumGoroutine() <= r.goroutines }) {
		var stacks bytes.Buffer
		must(0, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		r.errorf("goroutines are left: %s", &stacks)
		r.goroutines = runtime.NumGoroutine()
	}
	r.goroutines = min(r.goroutines, runtime.NumGoroutine())

	var objects, changed map[string]int
	if !eventually(func() bool {
		objects, changed = r.injector.Live(), map[string]int{}
		for kind, n := range objects {
			if more := n - r.objects[kind]; more < 0 || more > r.keeps[kind] {
				changed[kind] = more
			}
		}
		return len(changed) == 0
	}) {
		r.errorf("objects are left: %v", changed)
		for kind := range maps.Keys(changed) {
			r.objects[kind] = objects[kind]
		}
	}

	// The driver opens files of its own for what it keeps.
	if r.keeps == nil && !eventually(func() bool { return len(openFiles()) <= len(r.files) }) {
		r.errorf("the open files were %v, and are %v", r.files, openFiles())
		r.files = openFiles()
	}
}

// patience bounds the wait for what is released in the background. Each leak costs that long, so it can be shortened.
var patience = must(time.ParseDuration(cmp.Or(os.Getenv("GOCUDA_TEST_PATIENCE"), "15s")))

func eventually(done func() bool) bool {
	for start := time.Now(); !done(); time.Sleep(time.Since(start)/8 + 20*time.Microsecond) {
		if time.Since(start) > patience {
			return false
		}
	}
	return true
}

func openFiles() (names []string) {
	for _, entry := range must(os.ReadDir("/proc/self/fd")) {
		if name, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil {
			names = append(names, name)
		}
	}
	return names
}

type sharedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedText) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *sharedText) take() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.text.Reset()
	return s.text.String()
}
