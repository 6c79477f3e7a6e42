package nvlib

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatCountsAsAFirstUse(t *testing.T) {
	library := New(nil, "", nil)
	const params = "handle, cublasOperation_t, int, float*"
	f, other := library.Declare("cublasSgeam", params), library.Declare("cublasSgemv", params)
	known := f.key([]int{0x1000, 0, 256, 0x2000})
	assert.Equal(t, known, f.key([]int{0x3000, 0, 264, 0x4010}))
	for name, key := range map[string]uint64{
		"function":     other.key([]int{0x1000, 0, 256, 0x2000}),
		"option":       f.key([]int{0x1000, 1, 256, 0x2000}),
		"larger size":  f.key([]int{0x1000, 0, 1024, 0x2000}),
		"odd size":     f.key([]int{0x1000, 0, 257, 0x2000}),
		"even size":    f.key([]int{0x1000, 0, 258, 0x2000}),
		"less aligned": f.key([]int{0x1000, 0, 256, 0x2004}),
	} {
		assert.NotEqual(t, known, key, name)
	}
	for name, loads := range map[string]bool{
		"cublasCreate_v2": true, "cusolverDnCreate": true, "cusolverDnSgetrf": true,
		"cusolverDnCreateParams": false, "cublasSetPointerMode_v2": false, "cusolverDnXgetrf_bufferSize": false,
	} {
		assert.Equal(t, loads, library.Declare(name, "handle").loads, name)
	}
}
