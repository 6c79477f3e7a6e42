package image

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// Loading real programs is tested in package cpu. These are the cases that its compilers may not produce.

func TestPackedRelocations(t *testing.T) {
	words, err := binary.Append(nil, binary.LittleEndian, []uint64{16, 1 | 1<<1 | 1<<63, 1 | 1<<2, 8 * 200})
	require.NoError(t, err)
	l := linker{memory: make([]byte, 8*256), base: 1000}
	l.memory[16] = 7
	require.NoError(t, l.relocatePacked(words))

	var got [256]uint64
	_, err = binary.Decode(l.memory, binary.LittleEndian, &got)
	require.NoError(t, err)
	assert.Equal(t, [256]uint64{2: 1007, 3: 1000, 65: 1000, 67: 1000, 200: 1000}, got)
}

func TestLocalName(t *testing.T) {
	for symbol, want := range map[string]string{
		"_ZZ1kPfE4tile":           "tile",
		"_ZZ1kPfE4tile_0":         "tile",
		"_ZZ1kIfLi32EEvPT_E3sE1":  "sE1",
		"_ZZ6reduceE10partial_16": "partial_16",
		"_ZN2ns4tileE":            "ns::tile",
		"tile":                    "tile",
	} {
		assert.Equal(t, want, localName(symbol), symbol)
	}
}

// FuzzUnmarshal reads what a cache entry holds once its checksum has passed.
func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(`{"Kernels":[{"symbol":"_ZZ1kPfE4tile_0","params":[{"type":{"kind":"int","size":4}}],"Shared":[{"Size":4}]}],"Size":9}` + "\x00\x7fELF\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m *Image
		var err error
		if fuzztest.Bounded(t, len(data), func() { m, err = Unmarshal(data) }); err != nil {
			return
		}
		written, err := m.Marshal()
		require.NoError(t, err)
		again, err := Unmarshal(written)
		require.NoError(t, err)
		require.Equal(t, string(m.linked), string(again.linked))
		rewritten, err := again.Marshal()
		require.NoError(t, err)
		require.Equal(t, written, rewritten)
		for _, k := range m.Kernels {
			if strings.HasPrefix(k.Symbol, "_ZZ") {
				require.Contains(t, k.Symbol, localName(k.Symbol))
			}
		}
	})
}
