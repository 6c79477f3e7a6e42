//go:build linux && cgo

package api_test

import (
	"errors"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/rawcuda"
)

// setUpBesideC is for tests in which another library uses the same GPU.
func setUpBesideC(t *testing.T) *fixture {
	f := setUp(t)
	needGPU(t, f.dev)
	f.ok(rawcuda.Open(f.dev.Properties().Ordinal))
	return f
}

// memsetInC enqueues as a C library would.
func memsetInC(s *cuda.Stream, b *cuda.Buffer, value uint32) error {
	return s.Native(nil, []*cuda.Buffer{b}, func(stream uintptr) error {
		return rawcuda.Stream(stream).Memset(uintptr(b.Ptr()), value, b.Len())
	})
}

func TestAForeignContextStaysCurrent(t *testing.T) {
	f := setUpBesideC(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	context := must(rawcuda.PushNewContext())
	defer func() { assert.NoError(t, rawcuda.DestroyContext(context)) }()
	s, x := f.stream(), f.upload([]int32{0})
	f.ok(memsetInC(s, x, 4), f.run(s, "append", x, 2))
	assert.Equal(t, []int32{42}, read[int32](t, s, x))
	f.ok(x.Close(), s.Close(), f.dev.Trim())
	assert.Equal(t, context, must(rawcuda.CurrentContext()))
}

func TestAnotherLibrarysMemoryAndStreams(t *testing.T) {
	f := setUpBesideC(t)
	p, owned := must(rawcuda.Alloc(8)), must(rawcuda.NewStream())
	for _, handle := range []uintptr{uintptr(owned), 1} {
		borrowed := must(f.dev.WrapStream(handle))
		array := cuda.ArrayInterface{Ptr: cuda.Ptr(p), DType: cuda.Int32, Shape: []int{2}, Stream: handle}
		f.ok(memsetInC(borrowed, must(borrowed.Wrap(array)), 4), f.run(f.s, "append", array, 2))
		assert.Equal(t, []int32{42, 4}, read[int32](t, borrowed, array))
	}
	f.ok(f.dev.Sync(), rawcuda.Free(p))
	require.ErrorIs(t, f.run(f.s, "bump", cuda.ArrayInterface{Ptr: cuda.Ptr(p), DType: cuda.Int32}, 1), cuda.ErrInvalid)

	borrowed, x, y := must(f.dev.WrapStream(uintptr(owned))), f.upload([]int32{7}), f.upload([]int32{0})
	f.ok(owned.SetCapturing(true))
	require.ErrorIs(t, borrowed.Fill(x, 1), cuda.ErrNotSupported)
	f.ok(x.Close(), f.dev.Sync(), owned.SetCapturing(false))

	// The owner may destroy its stream while our work is on it.
	x = f.upload([]int32{7})
	release := f.hold(borrowed)
	f.ok(borrowed.Copy(y, x), owned.Destroy(), x.Close(), borrowed.Close())
	releaseSoon(release)
	f.ok(f.dev.Sync())
	assert.Equal(t, int32(7), f.int32(y))
}

func TestNativeWorkIsCaptured(t *testing.T) {
	f := setUpBesideC(t)
	x, y, yes := f.upload([]int32{0}), f.upload([]int32{0}), f.upload([]bool{true})
	g := must(f.dev.Capture(func(s *cuda.Stream) error {
		return errors.Join(
			s.If(yes, func(s *cuda.Stream) error { return memsetInC(s, x, 1) }, nil),
			s.Native(nil, []*cuda.Buffer{x, y}, func(stream uintptr) error {
				c := rawcuda.Stream(stream)
				return errors.Join(c.Memset(uintptr(y.Ptr()), 5, 1), s.Copy(x, y), c.Memset(uintptr(y.Ptr()), 6, 1))
			}),
			f.run(s, "append", x, 7))
	}))
	assert.Equal(t, int32(0), f.int32(x))
	f.ok(f.s.LaunchGraph(g))
	assert.Equal(t, []int32{57, 6}, []int32{f.int32(x), f.int32(y)})
}

func TestANativeCallMayAllocateAsItIsCaptured(t *testing.T) {
	f := setUpBesideC(t)
	x := f.upload([]int32{0})
	g, err := f.dev.Capture(func(s *cuda.Stream) error {
		return s.Native(nil, []*cuda.Buffer{x}, func(stream uintptr) error {
			return rawcuda.Stream(stream).MemsetThroughTemporary(uintptr(x.Ptr()), 9)
		})
	})
	if f.dev.Properties().DriverVersion < 12090 {
		require.ErrorIs(t, err, cuda.ErrNotSupported)
		return
	}
	f.ok(err, f.s.LaunchGraph(g), f.s.LaunchGraph(g))
	assert.Equal(t, int32(9), f.int32(x))
}

// The driver can crash when it is the capture of a conditional's body that breaks.
func TestALibraryThatBreaksItsCaptureOnlyFails(t *testing.T) {
	f := setUpBesideC(t)
	x := f.upload([]int32{1})
	for _, breakIt := range []func(stream uintptr) error{
		func(stream uintptr) error { return rawcuda.Stream(stream).Sync() },
		func(uintptr) error { return rawcuda.SyncContext() },
	} {
		err := f.s.While(x, func(s *cuda.Stream) error {
			return s.Native(nil, nil, func(stream uintptr) error {
				assert.Error(t, breakIt(stream))
				return nil
			})
		})
		require.ErrorContains(t, err, "cannot record")
	}
	f.ok(f.s.If(x, func(s *cuda.Stream) error { return memsetInC(s, x, 3) }, nil))
	assert.Equal(t, int32(3), f.int32(x))
}

func TestWhatAKernelPrintsIsOutByTheSync(t *testing.T) {
	if os.Getenv("GOCUDA_TEST_CHILD") == "" {
		assert.Regexp(t, `(?s)from the kernel: 42.*after the sync`, childOutput(t))
		return
	}
	dev := testDevice(t)
	k := must(must(dev.Compile(`__global__ void say(int n) { printf("from the kernel: %d\n", n); }`, nil)).Kernel("say"))
	require.NoError(t, errors.Join(dev.Stream().Launch(k, one, 42), dev.Stream().Sync()))
	must(os.Stdout.WriteString("after the sync\n"))
}
