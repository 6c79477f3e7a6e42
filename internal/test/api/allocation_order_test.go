package api_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// A first kernel that may write a whole new buffer goes ahead of the event that other streams wait for.
func TestAnotherStreamWaitsForNewMemoryAndNoLaterWork(t *testing.T) {
	for name, first := range map[string]func(f *fixture, b *cuda.Buffer){
		"nothing":         func(*fixture, *cuda.Buffer) {},
		"a whole write":   func(f *fixture, b *cuda.Buffer) { f.ok(f.run(f.s, "bump", b, 1)) },
		"a partial write": func(f *fixture, b *cuda.Buffer) { f.ok(f.run(f.s, "bump", must(b.Slice(0, 1)), 1)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			other, warm := f.stream(), f.upload([]int32{0})
			f.ok(f.run(f.s, "bump", warm, 1), other.Fill(must(other.Alloc(cuda.Int32, 1)), 0), f.dev.Sync())

			releaseEarlier := f.hold(f.s)
			b := must(f.s.Alloc(cuda.Int32, 2))
			first(f, b)
			f.hold(f.s)
			last := must(b.Slice(1, 2))
			f.ok(other.Fill(last, 7))
			brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			require.ErrorIs(t, other.SyncContext(brief), context.DeadlineExceeded, "the memory may still be an earlier buffer's")
			releaseEarlier()
			assert.Equal(t, []int32{7}, read[int32](t, other, last))
		})
	}
}

func TestSlicesDoNotKeepADroppedBuffer(t *testing.T) {
	for _, detect := range []bool{false, true} {
		f := setUpWith(t, cuda.DeviceOptions{DetectRaces: detect})
		func() {
			b := f.upload(make([]int32, 100))
			for i := range 100 {
				f.ok(f.run(f.s, "bump", must(b.Slice(i, i+1)), i))
			}
			for i, got := range read[int32](t, f.s, b) {
				require.Equal(t, int32(i), got)
			}
			f.ok(f.run(f.s, "bump", must(b.Slice(0, 1)), 1))
		}()
		collectUntil(t, func() bool { return f.dev.Stats().Buffers == 0 })
	}
}

func TestRunningOutOfMemoryCollectsEveryDroppedBufferAtOnce(t *testing.T) {
	const buffers, each = 500, 1 << 10
	dev := openDevice(t, cuda.DeviceOptions{MemoryLimit: buffers * each})
	for range 10 {
		for range buffers {
			must(dev.Stream().Alloc(cuda.Uint8, each))
		}
		require.NoError(t, must(dev.Stream().Alloc(cuda.Uint8, buffers*each)).Close())
	}
}
