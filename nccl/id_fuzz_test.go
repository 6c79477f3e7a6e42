package nccl_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/fuzztest"
	"github.com/gocudacore/cuda/nccl"
)

func FuzzID(f *testing.F) {
	f.Add(strings.Repeat("0aF9", 64))
	f.Fuzz(func(t *testing.T, text string) {
		var id nccl.ID
		if err := id.UnmarshalText([]byte(text)); err != nil {
			fuzztest.Refused(t, err)
			require.Zero(t, id)
			return
		}
		written, err := id.MarshalText()
		require.NoError(t, err)
		require.Equal(t, strings.ToLower(text), string(written))
	})
}
