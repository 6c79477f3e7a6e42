package walk

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda"
)

// failures shows the first failure of each kind as it happens, so that one walk can find several.
type failures struct {
	out io.Writer
	// hopeless is set when there is no point in walking on.
	hopeless atomic.Bool

	mu     sync.Mutex
	first  error
	counts map[string]int
}

var numbers = regexp.MustCompile(`0x[0-9a-f]+|\d+`)

func (f *failures) add(err error, details string) {
	const maxKinds = 20
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.first == nil {
		f.first, f.counts = err, map[string]int{}
	}
	kind := numbers.ReplaceAllString(err.Error(), "N")
	if f.counts[kind]++; f.counts[kind] == 1 {
		fmt.Fprintf(f.out, "FAIL: %v\n%s\n", err, details)
	}
	if len(f.counts) >= maxKinds || errors.Is(err, cuda.ErrDeviceLost) {
		f.hopeless.Store(true)
	}
}

// summary shows how often each kind came, and returns the first failure.
func (f *failures) summary() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for kind, count := range f.counts {
		fmt.Fprintf(f.out, "%d times: %s\n", count, kind)
	}
	return f.first
}

// logger makes an error in the background a failure.
func (f *failures) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(f, &slog.HandlerOptions{Level: slog.LevelError}))
}

func (f *failures) Write(line []byte) (int, error) {
	f.add(fmt.Errorf("logged: %s", line), "")
	return len(line), nil
}
