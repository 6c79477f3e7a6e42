//go:build linux && (amd64 || arm64)

package hostcc

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/object"
)

func TestCancellingEndsTheCompilersChildren(t *testing.T) {
	// The first step starts a child that keeps a pipe open for as long as it lives.
	dir := t.TempDir()
	path, pipe := filepath.Join(dir, "c++"), filepath.Join(dir, "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	script := fmt.Sprintf("#!/bin/sh\ncase $2 in -o) sleep 120 >'%s' & wait;; esac\nexec '%s' \"$@\"\n", pipe, hostCompiler(t).Path)
	require.NoError(t, os.WriteFile(path, []byte(script), 0o700))
	u, err := source.Prepare(object.Source{Text: "__device__ int a;"})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := lookPath(path).Compile(ctx, u, false)
		ended <- err
	}()

	child, err := os.Open(pipe)
	require.NoError(t, err)
	defer child.Close()
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	require.NoError(t, child.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = child.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}
