//go:build linux && cgo

package gpu

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver"
)

func TestHostCacheIsAListFromOldestToNewest(t *testing.T) {
	const limit = 20
	var cache hostCache
	var model []hostBlock
	addresses := func(blocks []hostBlock) (all []driver.Ptr) {
		for _, b := range blocks {
			all = append(all, b.ptr)
		}
		return all
	}
	r := rand.New(rand.NewPCG(1, 2))
	for p := driver.Ptr(1); p < 5000; p++ {
		bytes := []int{1, 2, 3, 7, limit, limit + 1}[r.IntN(6)]
		if r.IntN(3) == 0 {
			var want driver.Ptr
			for i, b := range slices.Backward(model) {
				if b.bytes == bytes {
					want, model = b.ptr, slices.Delete(model, i, i+1)
					break
				}
			}
			got, found := cache.take(bytes)
			require.Equal(t, want, got)
			require.Equal(t, want != 0, found)
			continue
		}
		evicted := []hostBlock{{ptr: p}}
		if bytes <= limit {
			model = append(model, hostBlock{ptr: p, bytes: bytes})
			first := len(model)
			for room := limit; first > 0 && model[first-1].bytes <= room; first-- {
				room -= model[first-1].bytes
			}
			evicted, model = model[:first], model[first:]
		}
		require.Equal(t, addresses(evicted), addresses(cache.put(p, bytes, limit)))
	}
	require.ElementsMatch(t, addresses(model), addresses(cache.drain()))
}
