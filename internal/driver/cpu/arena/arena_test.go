//go:build linux && (amd64 || arm64)

package arena

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

func open(t *testing.T) *Arena {
	a, err := New()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, a.Close()) })
	return a
}

// allowed asks the table as the worker does.
func (a *Arena) allowed(p driver.Ptr) bool {
	offset := int(p - a.base)
	return offset%Granule < int(binary.LittleEndian.Uint16(a.table[offset/Granule*2:]))
}

// The large sizes take the cursor round the address space several times.
func TestRandomAllocationsStayApart(t *testing.T) {
	a := open(t)
	random := rand.New(rand.NewPCG(1, 1))
	var live []Allocation
	for range 3000 {
		if len(live) == 40 {
			i := random.IntN(len(live))
			require.True(t, a.Free(live[i].Base))
			require.False(t, a.Free(live[i].Base))
			require.False(t, a.allowed(live[i].Base))
			live = slices.Delete(live, i, i+1)
		}
		free, _ := a.Usage()
		size := []int{1 + random.IntN(2*Granule), Granule, 1 + random.IntN(free/8)}[random.IntN(3)]
		p, err := a.Alloc(driver.Pinned, size)
		require.NoError(t, err)
		end := p + driver.Ptr(size)
		require.Equal(t, []bool{false, true, true, false}, []bool{a.allowed(p - 1), a.allowed(p), a.allowed(end - 1), a.allowed(end)})
		for _, other := range live {
			require.True(t, end+Granule <= other.Base || other.Base+driver.Ptr(other.Bytes)+Granule <= p)
		}
		live = append(live, Allocation{Base: p, Bytes: size, Kind: driver.Pinned})
		for _, near := range []driver.Ptr{p - 1, p, end} {
			found, _ := a.Nearest(near)
			require.Equal(t, live[len(live)-1], found)
		}
	}
	for _, l := range live {
		require.True(t, a.Free(l.Base))
	}
	free, total := a.Usage()
	assert.Equal(t, total, free)
}

func TestFreedAddressesRestBeforeReuse(t *testing.T) {
	a := open(t)
	var seen []driver.Ptr
	for range 3 * quarantineBlocks {
		p, err := a.Alloc(driver.Device, 100)
		require.NoError(t, err)
		require.NotContains(t, seen[max(0, len(seen)-quarantineBlocks):], p)
		require.True(t, a.Free(p))
		seen = append(seen, p)
	}
	assert.Len(t, a.blocks, quarantineBlocks+1)
}

func TestPagesAreCommittedLateAndTrimmed(t *testing.T) {
	a := open(t)
	committed := func() int {
		var stat syscall.Stat_t
		require.NoError(t, syscall.Fstat(int(a.File().Fd()), &stat))
		return int(stat.Blocks) * 512
	}
	const size = 32 << 20
	p, err := a.Alloc(driver.Device, size)
	require.NoError(t, err)
	assert.Less(t, committed(), size/4)
	clear(a.Bytes(p, size))
	assert.GreaterOrEqual(t, committed(), size)
	a.Free(p)
	a.Trim()
	assert.Less(t, committed(), size/4)

	_, err = a.Alloc(driver.Device, math.MaxInt)
	assert.ErrorIs(t, err, errclass.ErrOutOfMemory)
}
