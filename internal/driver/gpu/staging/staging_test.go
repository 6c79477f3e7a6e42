package staging_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/driver/gpu/staging"
)

// Small pieces and few lanes make every copy wrap around its lane and compete for it.
func TestConcurrentCopiesOfEverySizeArriveWhole(t *testing.T) {
	device, err := cpu.Open(cpu.Options{})
	if err != nil {
		t.Skip(err)
	}
	defer func() { assert.NoError(t, device.Release()) }()
	pool := staging.NewPool(device, staging.Tuning{Lanes: 6, UploadLanes: 3, DownloadLanes: 4, Threads: 4, Chunk: 4096, MaxPiece: 16384, BytesPerThread: 8192})
	var wg sync.WaitGroup
	for seed, size := range []int{1, 4095, 4096, 4097, 8192, 24575, 24576, 256 << 10, 256<<10 + 1, 1<<20 + 7, 3 << 20} {
		s, err := device.NewStream(0)
		require.NoError(t, err)
		// Pinned memory lets the test see what arrived.
		p, err := device.AllocHost(driver.Pinned, size)
		require.NoError(t, err)
		want, got := make([]byte, size), make([]byte, size)
		_, err = rand.NewChaCha8([32]byte{byte(seed)}).Read(want)
		require.NoError(t, err)
		wg.Add(1)
		go func() {
			defer wg.Done()
			assert.NoError(t, pool.Upload(s, p, want))
			assert.True(t, bytes.Equal(want, p.HostBytes(size)), "%d bytes up", size)
			assert.NoError(t, pool.Download(s, got, p))
			assert.True(t, bytes.Equal(want, got), "%d bytes down", size)
		}()
	}
	wg.Wait()
	require.NoError(t, pool.Trim())
}

func TestLargeDownloadsAndMostUploadsBypassTheCaches(t *testing.T) {
	device, err := cpu.Open(cpu.Options{})
	if err != nil {
		t.Skip(err)
	}
	defer func() { assert.NoError(t, device.Release()) }()
	const size = 33<<20 + 1
	var streamed atomic.Int64
	tuning := staging.DefaultTuning()
	tuning.Stream = func(dst, src []byte) { streamed.Add(int64(copy(dst, src))) }
	s, err := device.NewStream(0)
	require.NoError(t, err)
	p, err := device.AllocHost(driver.Pinned, size)
	require.NoError(t, err)
	_, err = rand.NewChaCha8([32]byte{}).Read(p.HostBytes(size))
	require.NoError(t, err)
	pool, got := staging.NewPool(device, tuning), make([]byte, size)
	require.NoError(t, pool.Download(s, got[:1<<20], p))
	require.NoError(t, pool.Download(s, got, p))
	assert.EqualValues(t, size, streamed.Load())
	assert.True(t, bytes.Equal(p.HostBytes(size), got))
	require.NoError(t, pool.Upload(s, p, got))
	require.NoError(t, pool.Upload(s, p, got[:1<<20]))
	assert.EqualValues(t, 2*size+1<<20, streamed.Load())
}

// A failingStream fails one of its copies.
type failingStream struct {
	driver.Stream
	copiesLeft int
}

var errCopy = errors.New("the copy failed")

func (s *failingStream) Copy(dst, src driver.Ptr, bytes int) error {
	if s.copiesLeft--; s.copiesLeft == -1 {
		return errCopy
	}
	return s.Stream.Copy(dst, src, bytes)
}

// The race detector would see a helper that went on with the slice.
func TestAFailedCopyLetsGoOfItsSliceAndLanes(t *testing.T) {
	device, err := cpu.Open(cpu.Options{})
	if err != nil {
		t.Skip(err)
	}
	defer func() { assert.NoError(t, device.Release()) }()
	const size, pieces = 1 << 20, 64
	pool := staging.NewPool(device, staging.Tuning{Lanes: 8, UploadLanes: 8, DownloadLanes: 8, Threads: 4, Chunk: 4096, MaxPiece: size / pieces, BytesPerThread: 1})
	s, err := device.NewStream(0)
	require.NoError(t, err)
	p, err := device.AllocHost(driver.Pinned, size)
	require.NoError(t, err)
	want, got, random := make([]byte, size), make([]byte, size), rand.NewChaCha8([32]byte{})
	for failing := 0; failing < pieces; failing += 7 {
		require.ErrorIs(t, pool.Upload(&failingStream{s, failing}, p, want), errCopy)
		_, err = random.Read(want)
		require.NoError(t, err)
		require.ErrorIs(t, pool.Download(&failingStream{s, failing}, got, p), errCopy)
		clear(got)
		require.NoError(t, pool.Upload(s, p, want))
		require.NoError(t, pool.Download(s, got, p))
		require.True(t, bytes.Equal(want, got), "after copy %d failed", failing)
	}
}

func TestTheDefaultHoldsAtMost64MiB(t *testing.T) {
	tuning := staging.DefaultTuning()
	assert.LessOrEqual(t, tuning.Lanes*tuning.MaxPiece+8<<20, 64<<20)
}
