package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// version1 returns a message of each type. The file must never change: programs that speak it exist.
func version1(t testing.TB) (messages [][]byte) {
	text, err := os.ReadFile("testdata/version1.hex")
	require.NoError(t, err)
	for _, line := range strings.Fields(string(text)) {
		message, err := hex.DecodeString(line)
		require.NoError(t, err)
		messages = append(messages, message)
	}
	return messages
}

func TestVersion1(t *testing.T) {
	pool := [16]byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}
	var descriptor driver.Descriptor
	for i := range descriptor {
		descriptor[i] = byte(i)
	}
	runs := []dtype.Run{{Kind: ctype.Float, Size: 4, Count: 3}, {Kind: ctype.Bool, Size: 1, Offset: 12, Count: 1}}
	fixture := version1(t)
	for i, want := range []Message{
		&Hello{4321}, &Pool{pool, driver.Pinned, "cpu"}, &Block{7, pool, 4096, descriptor},
		&Loan{9, 7, driver.Pinned, Fence{5, 6}, 40, []int{3, 2}, []int{-16, 64}, Element{"main.Body", 16, runs}, []byte("frame 7")},
		&Return{9, Fence{FenceSlots - 1, math.MaxUint32}}, &Forget{7}, &Forgotten{7}, &DropPool{pool}, &Goodbye{},
	} {
		got, n, err := Decode(slices.Concat(fixture[i:]...))
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Len(t, fixture[i], n)
		encoded, err := Encode(want)
		require.NoError(t, err)
		assert.Equal(t, fixture[i], encoded)
	}
}

func TestDamageIsNeverDecoded(t *testing.T) {
	for _, message := range version1(t) {
		for i := range message {
			m, n, err := Decode(message[:i])
			require.NoError(t, err, "more may come")
			assert.True(t, m == nil && n == 0)

			flipped := slices.Concat(message, make([]byte, MaxBytes))
			flipped[i] ^= 0x10
			_, _, err = Decode(flipped)
			require.Error(t, err)

			if i >= HeaderBytes {
				_, _, err = Decode(sealed(message[:i]))
				require.ErrorIs(t, err, errclass.ErrInvalid)
			}
		}
		_, _, err := Decode(sealed(append(message, 0)))
		require.ErrorContains(t, err, "too many")
	}
}

func TestEncodeRefusesWhatDecodeWould(t *testing.T) {
	for _, m := range []Message{
		&Loan{Note: make([]byte, MaxNote+1)}, &Loan{Offset: -1}, &Pool{Kind: driver.Managed}, &Return{Done: Fence{Slot: FenceSlots}},
		&Loan{Element: Element{Runs: []dtype.Run{{Kind: ctype.Opaque}}}},
	} {
		_, err := Encode(m)
		require.ErrorIs(t, err, errclass.ErrInvalid)
	}
	largest, err := Encode(&Loan{
		Shape: make([]int, driver.MaxRank), Strides: make([]int, driver.MaxRank), Note: make([]byte, MaxNote),
		Element: Element{Name: strings.Repeat("x", 1024), Runs: slices.Repeat([]dtype.Run{{Kind: ctype.Int}}, 2048)},
	})
	require.NoError(t, err)
	assert.LessOrEqual(t, len(largest), MaxBytes)
}

func TestLimitOnElementSize(t *testing.T) {
	loan := &Loan{Element: Element{Size: 1 << 30, Runs: []dtype.Run{{Kind: ctype.Uint, Size: 1, Count: 1 << 30}}}}
	data, err := Encode(loan)
	require.NoError(t, err)
	got, _, err := Decode(data)
	require.NoError(t, err)
	assert.Equal(t, loan, got)

	loan.Element.Size++
	_, encodeErr := Encode(loan)
	_, _, decodeErr := Decode(sealed(bytes.Replace(data, []byte{0, 0, 0, 0x40}, []byte{1, 0, 0, 0x40}, 1)))
	for _, err := range []error{encodeErr, decodeErr} {
		require.ErrorIs(t, err, errclass.ErrInvalid)
		require.ErrorContains(t, err, "size is 1073741825, and may be 0 to 1073741824")
	}
}

// sealed mends a message's length and checksum.
func sealed(message []byte) []byte {
	message = bytes.Clone(message)
	binary.LittleEndian.PutUint32(message[8:], uint32(len(message)))
	binary.LittleEndian.PutUint32(message[12:], checksum(message))
	return message
}

func FuzzDecode(f *testing.F) {
	for _, message := range version1(f) {
		f.Add(message, true)
	}
	f.Fuzz(func(t *testing.T, data []byte, seal bool) {
		if seal && len(data) >= HeaderBytes {
			data = sealed(data)
		}
		var m Message
		var n int
		var err error
		if fuzztest.Bounded(t, len(data), func() { m, n, err = Decode(data) }); m == nil {
			if require.Zero(t, n); err != nil {
				fuzztest.Refused(t, err)
			}
			return
		}
		require.NoError(t, err)
		again, err := Encode(m)
		require.NoError(t, err)
		require.Equal(t, data[:n], again)
		if loan, ok := m.(*Loan); ok {
			if element, err := dtype.FromRuns(loan.Element.Name, loan.Element.Size, loan.Element.Runs); err == nil {
				require.Equal(t, loan.Element.Size, element.Size())
			} else {
				fuzztest.Refused(t, err)
			}
		}
	})
}
