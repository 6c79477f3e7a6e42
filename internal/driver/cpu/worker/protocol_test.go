package worker

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// FuzzMessage reads whatever a worker might send after a kernel has corrupted it.
func FuzzMessage(f *testing.F) {
	f.Add(message(kindFault, 7, append(bytes.Repeat([]byte{1, 0}, 100), "read of {memory}\xff"...)))
	f.Add(binary.LittleEndian.AppendUint64([]byte{0, 0, 0, 0, 0, 0, 0, maxPayload >> 24}, 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Bounded(t, len(data), func() {
			h, payload, err := readMessage(bytes.NewReader(data))
			if err != nil {
				return
			}
			require.Equal(t, data[:headerSize+int(h.Size)], message(h.Kind, h.ID, payload))
			r := parseReport(h.Kind, payload)
			require.True(t, utf8.ValidString(r.Text))
			require.NotContains(t, slices.Concat(r.Calls, r.OtherCalls), uint64(0))
		})
	})
}
