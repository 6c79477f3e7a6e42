package refusals

import (
	"context"
	"io"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestResultsOwnTheirMemoryAndAllStaysCollectable(t *testing.T) {
	for _, name := range []string{"array", "blas", "cudatest.AllClose", "fft", "integrate", "lapack", "linalg", "nccl.Comm.All", "random", "special"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			callAndDrop(t, name)
		})
	}
}

// callAndDrop gives each export with that prefix arrays of its own, and drops them with the results, the stream and
// the Device.
func callAndDrop(t *testing.T, prefix string) {
	dev := must(cuda.OpenDefault(&cuda.DeviceOptions{Logger: slog.New(failingHandler{slog.DiscardHandler, t})}))
	var ran, left []string
	t.Run("calls", func(t *testing.T) {
		w := &world{t: t, dev: dev, s: must(dev.NewStream(nil)), live: map[reflect.Type]reflect.Value{}}
		w.live[reflect.TypeOf(w.s)] = reflect.ValueOf(w.s)
		s := &supply{world: w, ctx: t.Context()}
		for _, e := range exports() {
			if !strings.HasPrefix(e.name, prefix) || strings.HasSuffix(e.name, ".Close") {
				continue
			}
			s.makeArrays()
			args := s.acceptedArguments(e)
			if args == nil {
				left = append(left, e.name)
				continue
			}
			ran = append(ran, e.name)
			for _, result := range invoke(e, args) {
				assertClosingEnds(t, e.name, result)
			}
		}
		require.NoError(t, w.s.Sync())
	})
	t.Logf("%d exports ran, and no arguments were found for %v", len(ran), left)
	if !strings.HasPrefix(prefix, "nccl") { // which may not be installed
		assert.Greater(t, len(ran), len(left))
	}
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		runtime.GC()
		assert.Empty(t, dev.LiveBuffers())
	}, 30*time.Second, time.Millisecond)

	remains := weak.Make(dev)
	dev = nil
	assert.Eventually(t, func() bool {
		runtime.GC()
		return remains.Value() == nil
	}, 30*time.Second, time.Millisecond, "something keeps the Device")
}

// acceptedArguments searches for arguments with which e succeeds, and allocates its results. It drops those.
func (s *supply) acceptedArguments(e export) []reflect.Value {
	for guess := range guesses {
		args := s.withoutDestinations(e, guess)
		if slices.ContainsFunc(args, isMissing) {
			return nil
		}
		if _, err := call(s.t, e.name, e, args); err == nil {
			return args
		}
	}
	return nil
}

// assertClosingEnds checks that a result, or each Buffer that is a field of it, is closed by the result's Close.
func assertClosingEnds(t *testing.T, name string, result reflect.Value) {
	closer, ok := result.Interface().(io.Closer)
	if !ok {
		return
	}
	require.NoError(t, closer.Close(), name)
	parts := []reflect.Value{result}
	for i := range result.Elem().NumField() {
		if field := result.Elem().Field(i); field.CanInterface() {
			parts = append(parts, field)
		}
	}
	for _, part := range parts {
		if b, ok := part.Interface().(*cuda.Buffer); ok {
			assert.Contains(t, b.String(), "(closed)", "%s returns a view; give it the memory with Own", name)
		}
	}
}

// A failingHandler fails the test for anything that is logged.
type failingHandler struct {
	slog.Handler
	t *testing.T
}

func (failingHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (h failingHandler) Handle(_ context.Context, r slog.Record) error {
	h.t.Errorf("logged: %s", r.Message)
	return nil
}
