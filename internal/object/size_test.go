//go:build linux && (amd64 || arm64)

package object

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

func TestLimitOnSize(t *testing.T) {
	// Only the cubin at its start is ever touched.
	data, err := syscall.Mmap(-1, 0, 2<<30, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, syscall.Munmap(data)) })
	copy(data, fixture(t, "fill13.cubin"))

	fuzztest.Bounded(t, 0, func() {
		require.NoError(t, Validate(Image{Format: Cubin, Data: data[:len(data)-1]}))

		half := Image{Format: Cubin, Data: data[:len(data)/2]}
		_, parseErr := Parse(data)
		_, marshalErr := (&Code{Images: []Image{half, half}}).Marshal()
		for _, err := range []error{Validate(Image{Format: Cubin, Data: data}), parseErr, marshalErr} {
			require.ErrorIs(t, err, errclass.ErrInvalid)
			require.ErrorContains(t, err, "the limit is 2147483647")
		}
	})
}
