package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/examples/server/internal/disturb"
)

func TestEveryDisturbanceRunsBesideTheLoad(t *testing.T) {
	// cudatest would report the dropped buffers as leaks.
	dev, err := cuda.OpenDefault(nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	sv := newServer(t, dev, onALine)
	sv.admitted = make(chan struct{}, 1024)
	all, err := disturb.Choose("all")
	require.NoError(t, err)
	var report strings.Builder
	require.NoError(t, load{duration: 200 * time.Millisecond, clients: 2, disturbances: all}.run(t.Context(), sv, onALine, &report), &report)
	assert.Regexp(t, `^quiet: .* \(99%\).*\ndisturbed: .* \(99%\)`, report.String())
	for _, name := range disturb.Names() {
		steps := `[1-9]`
		if name == "textures" && dev.IsCPU() {
			steps = "left out: .* no texture hardware"
		}
		assert.Regexp(t, `\n`+name+` +`+steps, report.String())
	}
	assert.Regexp(t, `the 99th percentile was [\d.]+ times the quiet one`, report.String())
}

func TestBadDisturbancesAreExplained(t *testing.T) {
	s := settings{dims: 2, concurrency: 1, maxRequests: 2, clients: 1, timeout: time.Second, disturb: "pools,noise"}
	require.ErrorContains(t, run(t.Context(), s, io.Discard), "-disturb needs -load")
	s.load = time.Second
	require.ErrorContains(t, run(t.Context(), s, io.Discard), `no disturbance "noise"; want all, or some of compile,streams`)
}
