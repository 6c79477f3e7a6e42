// Package fuzztest has what is asked of every parser, whatever its input.
package fuzztest

import (
	"errors"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/gocudacore/cuda/internal/errclass"
)

const (
	fixedBytes   = 32 << 20
	bytesPerByte = 4 << 10
	// patience tells a parser that is lost from a machine that is slow.
	patience = time.Minute
)

// Bounded runs parse, and fails unless what it allocates is in proportion to size bytes of input, and it ends soon.
// It counts the whole process's allocations, so no other test may run beside it.
func Bounded(t testing.TB, size int, parse func()) {
	t.Helper()
	before, start := allocated(), time.Now()
	parse()
	if used, most := allocated()-before, fixedBytes+bytesPerByte*uint64(size); used > most {
		t.Fatalf("%d bytes of input made it allocate %d, which is more than %d", size, used, most)
	}
	if took := time.Since(start); took > patience {
		t.Fatalf("%d bytes of input took %v", size, took)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Refused fails unless err is of a class that callers test for, and has a message.
func Refused(t testing.TB, err error) {
	t.Helper()
	if !errors.Is(err, errclass.ErrInvalid) && !errors.Is(err, errclass.ErrNotSupported) || strings.TrimSpace(err.Error()) == "" {
		t.Fatalf("want ErrInvalid or ErrNotSupported with a message, got %q", err)
	}
}
