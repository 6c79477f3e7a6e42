package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestRun(t *testing.T) {
	if _, err := cuda.Compile(plugins[0].source, nil); errors.Is(err, cuda.ErrNotSupported) {
		t.Skip(err)
	}
	require.NoError(t, run())
}
