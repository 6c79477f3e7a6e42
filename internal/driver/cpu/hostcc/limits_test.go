//go:build linux && (amd64 || arm64)

package hostcc

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/driver/cpu/image"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
)

func hostCompiler(t *testing.T) *Compiler {
	c, err := Find()
	require.NoError(t, err)
	return c
}

// inflating returns the host's compiler, except that the named output is a sparse file of that size.
func inflating(t *testing.T, output string, size int) *Compiler {
	path := filepath.Join(t.TempDir(), "c++")
	script := fmt.Sprintf("#!/bin/sh\ncase $3 in */%s) exec truncate -s %d \"$3\";; esac\nexec '%s' \"$@\"\n", output, size, hostCompiler(t).Path)
	require.NoError(t, os.WriteFile(path, []byte(script), 0o700))
	return lookPath(path)
}

func compile(t *testing.T, c *Compiler, text string) (*image.Image, error) {
	u, err := source.Prepare(object.Source{Text: text})
	require.NoError(t, err)
	return c.Compile(t.Context(), u, false)
}

func TestLimitsOnOutput(t *testing.T) {
	for output, limit := range map[string]int{"preprocessed.ii": 64 << 20, "compiled.o": 1 << 30, "linked.so": 1 << 30} {
		_, err := compile(t, inflating(t, output, limit+1), "__device__ int a;")
		require.ErrorIs(t, err, errclass.ErrNotSupported, output)
		require.ErrorContains(t, err, fmt.Sprintf("as %s, and the CPU device's limit is %d MiB", output, limit>>20))
	}
	// Every step compares in this one place, and an output at the larger limit would be read whole.
	b := buildWith("", "")
	b.compiler, b.dir = inflating(t, "out", 64<<20), t.TempDir()
	data, err := b.step(t.Context(), "in", nil, "out", maxPreprocessed, nil)
	require.NoError(t, err)
	assert.Equal(t, 64<<20, len(data)) //nolint:testifylint // Len would print them all.
}

// Nothing is loaded here, so the variables take no memory.
func TestLimitOnVariables(t *testing.T) {
	// A static variable is addressed from the code, and either order leaves a small one beyond the large one.
	const text = "static __device__ char a, large[%d], b; __global__ void k(int i) { large[i] = a++ + b++; }"
	const limit, margin = 2 << 30, 1 << 20
	m, err := compile(t, hostCompiler(t), fmt.Sprintf(text, limit-margin))
	require.NoError(t, err)
	assert.Greater(t, m.Size, limit-margin)
	_, err = compile(t, hostCompiler(t), fmt.Sprintf(text, limit))
	require.ErrorIs(t, err, errclass.ErrNotSupported)
	require.ErrorContains(t, err, "limit of 2 GiB")
}

func TestLimitOnSharedVariables(t *testing.T) {
	endingAt := func(end int) error {
		last := image.Kernel{Shared: []image.Range{{Offset: end - 4, Size: 4}}}
		return buildWith("", "").check(&image.Image{Kernels: []image.Kernel{{}, last}}, nil)
	}
	require.NoError(t, endingAt(15<<20))
	err := endingAt(15<<20 + 1)
	require.ErrorIs(t, err, errclass.ErrNotSupported)
	require.ErrorContains(t, err, "limit of 15728640 bytes")
}
