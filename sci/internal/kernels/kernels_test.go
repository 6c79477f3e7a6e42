package kernels

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
)

const source = "#include <sci/types.h>\n__global__ void first(c64 *z) { *z = sci_conj(*z); }\n__global__ void second() {}\n"

func TestCompilesOnceAndKeepsNoDevice(t *testing.T) {
	var compiles atomic.Int32
	cache := Cache[string]{Source: func(key string) string {
		compiles.Add(1)
		return key
	}}
	var hint Hint[string]
	t.Run("open", func(t *testing.T) {
		s := cudatest.Device(t).Stream()
		var group sync.WaitGroup
		for _, name := range []string{"first", "second", "first", "second"} {
			group.Add(1)
			go func() {
				defer group.Done()
				k, err := cache.Kernel(s, source, name)
				assert.NoError(t, err)
				assert.Equal(t, name, k.Name())
			}()
		}
		group.Wait()
		assert.EqualValues(t, 1, compiles.Load())
		assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = cache.Kernel(s, source, "first") }))

		for _, name := range []string{"first", "first", "second"} {
			k, err := cache.HintedKernel(s, &hint, source, name)
			require.NoError(t, err)
			assert.Equal(t, name, k.Name())
		}
		assert.NotNil(t, hint.entry())

		// A failure is not remembered, as installing a compiler may mend it.
		for range 2 {
			_, err := cache.Kernel(s, "not C++", "first")
			require.ErrorAs(t, err, new(*cuda.CompileError))
		}
		assert.EqualValues(t, 3, compiles.Load())
	})
	assert.Eventually(t, func() bool {
		defer runtime.GC()
		return hint.entry() == nil
	}, 5*time.Second, time.Millisecond)

	_, err := cache.Kernel(nil, source, "first")
	require.ErrorIs(t, err, cuda.ErrInvalid)
}

func BenchmarkLookup(b *testing.B) {
	s := cudatest.DeviceWith(b, nil).Stream()
	cache := Cache[int]{Source: func(int) string { return source }}
	_, err := cache.Kernel(s, 1, "first")
	require.NoError(b, err)
	for b.Loop() {
		_, _ = cache.Kernel(s, 1, "first")
	}
}
