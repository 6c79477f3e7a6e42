package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFramesCrossBetweenProcesses(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	if socket := os.Getenv("PRODUCE_AT"); socket != "" {
		require.NoError(t, run(ctx, produce, socket, io.Discard))
		return
	}
	socket := filepath.Join(t.TempDir(), "s")
	var got, want, printed strings.Builder
	producer := exec.CommandContext(ctx, os.Args[0])
	producer.Env, producer.Stdout, producer.Stderr = append(os.Environ(), "PRODUCE_AT="+socket), &printed, &printed
	require.NoError(t, producer.Start())
	require.NoError(t, run(ctx, consume, socket, &got))
	require.NoError(t, producer.Wait(), &printed)

	for number := range frames {
		sum := 0
		for i := range height * width {
			sum += (i + 3*number) % 251
		}
		fmt.Fprintf(&want, "frame %d: [90 160], brightness %d\n", number, sum)
	}
	require.Equal(t, want.String(), got.String())
}
