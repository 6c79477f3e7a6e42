package api_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

type addressOnly uint64

func (a addressOnly) DevicePtr() uint64 { return uint64(a) }

type addressAndSize struct{ address, size uintptr }

func (a addressAndSize) Uintptr() uintptr { return a.address }
func (a addressAndSize) MemSize() uintptr { return a.size }

func TestArraysThatNeverHeardOfUs(t *testing.T) {
	f := setUp(t)
	x := f.upload([]float32{1, 2, 3})
	defer x.Close()
	var decoded map[string]any
	f.ok(json.Unmarshal(fmt.Appendf(nil, `{"shape": [3], "typestr": "<f4", "data": [%d, false], "version": 3}`, x.Ptr()), &decoded))
	bare, sized := addressOnly(x.Ptr()), addressAndSize{uintptr(x.Ptr()), 12}
	for _, array := range []any{decoded, bare, sized, x.Ptr(), x.CUDAArrayInterface(), struct{ *cuda.Buffer }{x}} {
		y := []float32{0, 0, 0}
		f.ok(f.s.Launch(f.kernel("saxpy"), cuda.Cover(3), 2, array, y, 3))
		assert.Equal(t, []float32{2, 4, 6}, y, "%T", array)
	}
	assert.Equal(t, []float32{1, 2, 3}, read[float32](t, f.s, sized))
	assert.Equal(t, []int{12}, must(f.s.Wrap(sized)).Shape())
	require.ErrorContains(t, f.s.Copy(make([]float32, 3), bare), "no size")

	host := []float32{1, 2, 3}
	err := f.run(f.s, "saxpy", 2, addressOnly(uintptr(unsafe.Pointer(&host[0]))), x, 3)
	require.ErrorIs(t, err, cuda.ErrInvalid)
	_, err = f.s.Wrap(host)
	require.ErrorContains(t, err, "use Upload")
}

func TestDescribe(t *testing.T) {
	f := setUp(t)
	b := must(f.upload(make([]int16, 6), 2, 3).Transpose())
	want := cuda.ArrayInterface{Ptr: b.Ptr(), DType: cuda.Int16, Shape: []int{3, 2}, Strides: []int{2, 6}}
	got, kind, err := f.s.Describe(b)
	f.ok(err)
	assert.Equal(t, want, got)
	assert.Equal(t, cuda.DeviceMemory, kind)
	want.Stream = f.s.Handle()
	assert.Equal(t, want, b.CUDAArrayInterface())

	got, kind, err = f.s.Describe([][]float64{{1}, {2}})
	f.ok(err)
	assert.Equal(t, cuda.ArrayInterface{DType: cuda.Float64, Shape: []int{2, 1}}, got)
	assert.Equal(t, cuda.GoMemory, kind)
}

func TestAProducersStreamIsOrderedBothWays(t *testing.T) {
	f := setUp(t)
	for _, wrap := range []bool{false, true} {
		producer, x := f.stream(), f.upload([]int32{0})
		array := foreign(x)
		array.Stream = producer.Handle()
		var arg any = array
		if wrap {
			arg = must(f.s.Wrap(array))
		}
		releaseProducer, releaseOurs := f.hold(producer), f.hold(f.s)
		f.ok(f.run(producer, "append", x, 1), f.run(f.s, "append", arg, 2), f.run(producer, "append", x, 3))
		// Whichever stream is let go first must still wait for the other.
		if wrap {
			releaseProducer, releaseOurs = releaseOurs, releaseProducer
		}
		releaseProducer()
		releaseSoon(releaseOurs)
		assert.Equal(t, []int32{123}, read[int32](t, producer, x))
	}
}

func TestAnExportedStreamCoversAllPendingWork(t *testing.T) {
	f := setUp(t)
	a, b, consumer, x := f.stream(), f.stream(), f.stream(), f.upload([]int32{0, 0})
	defer x.Close()
	release := f.hold(a)
	f.ok(a.Fill(must(x.Slice(0, 1)), 1), b.Fill(must(x.Slice(1, 2)), 2), b.Close())
	exported := x.CUDAArrayInterface()
	f.ok(a.Close())
	releaseSoon(release)
	assert.Equal(t, []int32{1, 2}, read[int32](t, consumer, exported))
}

func TestForeignArraysStayReferencedUntilTheirWorkIsDone(t *testing.T) {
	f := setUp(t)
	x := f.upload([]int32{0})
	var collected atomic.Int32
	watched := func() *foreignArray {
		array := foreign(x)
		runtime.AddCleanup(array, func(int) { collected.Add(1) }, 0)
		return array
	}
	release := f.hold(f.s)
	f.ok(f.run(f.s, "bump", watched(), 1), f.run(f.s, "bump", must(f.s.Wrap(watched())), 1))
	collectTwice()
	assert.Zero(t, collected.Load())
	release()
	collectUntil(t, func() bool { return collected.Load() == 2 })
	assert.Equal(t, int32(2), f.int32(x))
}

func TestAWrappedReadOnlyArrayStaysSo(t *testing.T) {
	f := setUp(t)
	x := f.upload([]float32{1})
	defer x.Close()
	array := foreign(x)
	array.ReadOnly = true
	b := must(f.s.Wrap(array))
	require.ErrorContains(t, f.s.Fill(b, 0), "read-only")
	require.ErrorContains(t, f.run(f.s, "saxpy", 1, x, b, 1), "read-only")
	f.ok(b.Close(), f.run(f.s, "saxpy", 1, b, []float32{0}, 1))
}

func TestAnArrayThatChangesIsCheckedAgain(t *testing.T) {
	f := setUp(t)
	x, y := f.upload([]int32{0}), f.upload([]int32{0})
	array := foreign(x)
	f.ok(f.run(f.s, "bump", array, 1), f.run(f.s, "bump", array, 1))
	require.ErrorContains(t, f.run(f.s, "lanes", array), "int32")
	array.Ptr = y.Ptr()
	f.ok(f.run(f.s, "bump", array, 5))
	array.Shape[0] = 1 << 40
	require.ErrorContains(t, f.run(f.s, "bump", array, 1), "allocation of")
	assert.Equal(t, []int32{2, 5}, []int32{f.int32(x), f.int32(y)})
}
