// Package nvtx names stretches of time for profilers.
//
// NVTX has no library to call. A tool names one of its own in an environment variable, and each client in the
// process loads that and lets it fill in a table of functions.
package nvtx

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
)

const variable = "NVTX_INJECTION64_PATH"

var attachOnce = sync.OnceValues(func() (path string, err error) {
	if path = os.Getenv(variable); path == "" {
		return "", nil
	}
	if err = attach(path); err != nil {
		err = fmt.Errorf("%s names %s: %w", variable, path, err)
		slog.Warn("cuda: a profiler will not see this program's ranges", "error", err)
	}
	return path, err
})

// Attached reports whether a tool listens. Start, End and Mark may be called only if one does.
func Attached() bool {
	path, err := attachOnce()
	return path != "" && err == nil
}

// Describe names the tool that listens.
func Describe() (string, error) {
	path, err := attachOnce()
	if path == "" {
		return "no profiler is attached", nil
	}
	return path, err
}
