//go:build cgo

package api_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/arrays/dlpack/dlpacktest"
)

// A handMadeTensor is laid out word by word, apart from the product's own structs.
type handMadeTensor struct {
	words          [15]uint64
	deletions      atomic.Uint64
	shape, strides [2]int64
	legacy         bool
}

// The words of a DLTensor.
const dataWord, deviceWord, typeWord, shapeWord, stridesWord, offsetWord = 0, 1, 2, 3, 4, 5

const float32Matrix = 2 | 2<<32 | 32<<40 | 1<<48 // ndim, code, bits and lanes

func handMade(t *testing.T, legacy bool, data cuda.Ptr, rows, columns int64) *handMadeTensor {
	m := &handMadeTensor{shape: [2]int64{rows, columns}, legacy: legacy}
	t.Cleanup(func() { runtime.KeepAlive(m) })
	if legacy {
		m.words[7] = dlpacktest.Deleter()
	} else {
		m.words[0], m.words[2] = 1|9<<32, dlpacktest.Deleter() // version 1.9
	}
	copy(m.body(), []uint64{uint64(data), 2, float32Matrix, uint64(uintptr(unsafe.Pointer(&m.shape)))})
	return m
}

func (m *handMadeTensor) body() []uint64 {
	if m.legacy {
		return m.words[:]
	}
	return m.words[4:]
}

func (m *handMadeTensor) tensor() cuda.DLPackTensor {
	return cuda.DLPackTensor{Pointer: unsafe.Pointer(m), Legacy: m.legacy}
}

func TestDLPackImportDeletesOnceAfterOurWork(t *testing.T) {
	for _, legacy := range []bool{false, true} {
		f := setUp(t)
		values := randomFloats(1, 7)
		memory, out := f.upload(values), must(f.s.Alloc(cuda.Float32, 6))
		m := handMade(t, legacy, memory.Ptr(), 3, 2)
		m.strides = [2]int64{1, 3}
		m.body()[stridesWord], m.body()[offsetWord] = uint64(uintptr(unsafe.Pointer(&m.strides))), 4
		b := must(f.dev.ImportDLPack(m.tensor()))
		assert.Equal(t, []int{4, 12}, b.Strides())

		release := f.hold(f.s)
		f.ok(f.s.Copy(out, b), b.Close(), b.Close())
		time.Sleep(10 * time.Millisecond)
		assert.Zero(t, m.deletions.Load())
		release()
		assert.Equal(t, []float32{values[1], values[4], values[2], values[5], values[3], values[6]}, read[float32](t, f.s, out))
		f.ok(memory.Close(), f.dev.Close())
		assert.EqualValues(t, 1, m.deletions.Load())
	}
}

func TestDLPackTensorIsAKernelsArgument(t *testing.T) {
	f := setUp(t)
	a, b, want := randomFloats(1, 6), randomFloats(2, 6), make([]float32, 6)
	for i := range want {
		want[i] = a[i] + b[i]
	}
	memory := f.upload(a)
	onDevice, onHost := handMade(t, false, memory.Ptr(), 2, 3), handMade(t, true, cuda.Ptr(unsafe.Pointer(&b[0])), 2, 3)
	onHost.body()[deviceWord] = 1
	f.ok(f.s.Launch(f.kernel("add"), cuda.Cover(6), onDevice.tensor(), onHost.tensor(), onHost.tensor(), 6))
	assert.Equal(t, want, b)
	assert.Equal(t, []int{2, 3}, must(f.s.Upload(onHost.tensor())).Shape())

	onDevice.words[3] = 1 // read-only
	require.ErrorContains(t, f.s.Launch(f.kernel("add"), cuda.Cover(6), a, a, onDevice.tensor(), 6), "read-only")
	f.ok(memory.Close(), f.dev.Close())
	assert.Zero(t, onDevice.deletions.Load()+onHost.deletions.Load())
}

func TestDLPackImportDeletesWhatItRefuses(t *testing.T) {
	f := setUp(t)
	memory, host := f.upload(make([]float32, 6)), make([]float32, 6)
	for want, spoil := range map[string]func(m *handMadeTensor){
		"DLPack 2.0":         func(m *handMadeTensor) { m.words[0] = 2 },
		"neither CUDA":       func(m *handMadeTensor) { m.body()[deviceWord] = 10 },
		"type code 2 with 8": func(m *handMadeTensor) { m.body()[typeWord] -= 24 << 40 },
		"0 lanes":            func(m *handMadeTensor) { m.body()[typeWord] -= 1 << 48 },
		"99 axes":            func(m *handMadeTensor) { m.body()[typeWord] += 97 },
		"no shape":           func(m *handMadeTensor) { m.body()[shapeWord] = 0 },
		"-1":                 func(m *handMadeTensor) { m.shape[0] = -1 },
		"spans bytes":        func(m *handMadeTensor) { m.shape[0] = 1 << 30 },
		"is not memory":      func(m *handMadeTensor) { m.body()[dataWord] = 0 },
		"use Upload": func(m *handMadeTensor) {
			m.body()[dataWord], m.body()[deviceWord] = uint64(uintptr(unsafe.Pointer(&host[0]))), 1
		},
	} {
		m := handMade(t, false, memory.Ptr(), 2, 3)
		spoil(m)
		_, err := f.dev.ImportDLPack(m.tensor())
		require.ErrorContains(t, err, want)
		assert.EqualValues(t, 1, m.deletions.Load(), want)
	}
	lanes := handMade(t, false, memory.Ptr(), 1, 3)
	lanes.body()[typeWord] += 1 << 48
	assert.Equal(t, []int{1, 3, 2}, must(f.dev.ImportDLPack(lanes.tensor())).Shape())
	f.ok(f.dev.Close())
	late := handMade(t, true, 0, 0, 0)
	_, err := f.dev.ImportDLPack(late.tensor())
	require.ErrorIs(t, err, cuda.ErrClosed)
	assert.EqualValues(t, 1, late.deletions.Load())
	runtime.KeepAlive([]any{host, memory})
}

func TestDLPackExportDescribesTheBuffer(t *testing.T) {
	f := setUp(t)
	for deviceType, alloc := range map[uint64]func(cuda.DType, ...int) (*cuda.Buffer, error){2: f.s.Alloc, 3: f.s.AllocPinned, 13: f.s.AllocManaged} {
		if f.dev.IsCPU() {
			deviceType = 1
		}
		b := must(alloc(cuda.Float32, 4, 6))
		view := must(b.SliceAxis(1, 0, 6, -2))
		tensor := must(view.ExportDLPack(nil))
		words := (*[10]uint64)(tensor.Pointer)
		assert.Equal(t, []uint64{1, 0}, []uint64{words[0], words[3]}, "version and flags")
		assert.Equal(t, []uint64{uint64(view.Ptr()), deviceType, float32Matrix, 0},
			[]uint64{words[4+dataWord], words[4+deviceWord] & 0xFFFFFFFF, words[4+typeWord], words[4+offsetWord]})
		assert.Equal(t, [2]int64{4, 3}, **(**[2]int64)(unsafe.Pointer(&words[4+shapeWord])))
		assert.Equal(t, [2]int64{6, -2}, **(**[2]int64)(unsafe.Pointer(&words[4+stridesWord])))
		f.ok(b.Close())
		assert.Equal(t, 1, f.dev.Stats().Buffers)
		f.ok(tensor.Delete())
		assert.Zero(t, f.dev.Stats())
	}
}

func TestDLPackRoundTripsEveryType(t *testing.T) {
	f := setUp(t)
	for i, dtype := range []cuda.DType{
		cuda.Bool, cuda.Int8, cuda.Int16, cuda.Int32, cuda.Int64, cuda.Uint8, cuda.Uint16, cuda.Uint32, cuda.Uint64,
		cuda.Float16, cuda.BFloat16, cuda.Float32, cuda.Float64, cuda.Complex64, cuda.Complex128,
	} {
		b := must(f.s.Alloc(dtype, [][]int{{}, {0, 2}, {2, 3}}[i%3]...))
		back := must(f.dev.ImportDLPack(must(b.ExportDLPack(&cuda.DLPackOptions{Legacy: i%2 == 0}))))
		assert.Equal(t, []any{b.Ptr(), dtype, b.Shape()}, []any{back.Ptr(), back.DType(), back.Shape()})
		f.ok(b.Close(), back.Close())
	}
	pairs := f.upload([]struct{ X, Y float32 }{{1, 2}})
	_, err := pairs.ExportDLPack(nil)
	require.ErrorIs(t, err, cuda.ErrNotSupported)
	f.ok(pairs.Close())
	require.Eventually(t, func() bool { return f.dev.Stats() == cuda.Stats{} }, 10*time.Second, time.Millisecond)
}

func TestDLPackExportFollowsTheConsumersStream(t *testing.T) {
	f := setUp(t)
	pool, consumer := must(f.dev.NewPool(nil)), f.stream()
	b := f.frame(pool, 1)
	release := f.hold(f.s)
	if f.ok(f.s.Fill(b, 5)); f.dev.IsCPU() {
		releaseSoon(release)
	}
	tensor := must(b.ExportDLPack(&cuda.DLPackOptions{Stream: consumer.Handle()}))
	if !f.dev.IsCPU() {
		require.ErrorIs(t, consumer.SyncContext(briefly(t)), context.DeadlineExceeded)
		release()
	}
	assert.Equal(t, repeat[int32](5, frameLen), read[int32](t, consumer, tensor))

	release = f.hold(consumer)
	f.ok(b.Close(), tensor.Delete())
	time.Sleep(10 * time.Millisecond)
	assert.Positive(t, must(pool.Stats()).BytesInUse)
	release()
	requireEmpty(t, pool)
	f.ok(consumer.Close())
}

func TestATensorLaunchesInEveryPlace(t *testing.T) {
	f := setUp(t)
	for place, launch := range launchPlaces(f) {
		x := f.upload([]int32{0})
		tensor := must(x.ExportDLPack(nil))
		require.NoError(t, launch(tensor), place)
		assert.Equal(t, int32(7), f.int32(x), place)
		f.ok(tensor.Delete())
	}
}
