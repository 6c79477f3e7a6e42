package api_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/usage"
)

// testdata/recursive.fatbin has this for sm_90 and compute_75, from NVRTC 13.0 and fatbinary --compress-all.
const recursiveSource = `
__device__ __noinline__ unsigned descend(int depth, unsigned seed) {
    volatile unsigned kept[8];
    for (int i = 0; i < 8; i++) kept[i] = seed * (i + 3) + depth;
    if (depth == 0) return seed;
    unsigned below = descend(depth - 1, kept[seed % 8]);
    return below * 31 + kept[below % 8];
}
extern "C" __global__ void recurse(int depth, unsigned *x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = descend(depth, x[i]);
}
extern "C" __global__ void under_a_large_frame(int depth, unsigned *x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    volatile unsigned large[5000];
    large[x[i] % 5000] = x[i];
    large[0] = descend(depth, large[x[i] % 5000]);
    x[i] = large[0];
}`

func descend(depth int, seed uint32) uint32 {
	if depth == 0 {
		return seed
	}
	kept := func(i uint32) uint32 { return seed*(i%8+3) + uint32(depth) }
	below := descend(depth-1, kept(seed))
	return below*31 + kept(below)
}

func checkRecursion(t *testing.T, s *cuda.Stream, k *cuda.Kernel, depth int) {
	t.Helper()
	r := rand.New(rand.NewPCG(uint64(depth), 2))
	x, want := make([]uint32, 512), make([]uint32, 512)
	for i := range x {
		x[i] = r.Uint32()
		want[i] = descend(depth, x[i])
	}
	require.NoError(t, s.Launch(k, cuda.Cover(len(x)), int32(depth), x))
	assert.Equal(t, want, x)
}

func archOf(dev *cuda.Device) string {
	return fmt.Sprintf("sm_%d%d", dev.Properties().Major, dev.Properties().Minor)
}

// Each way has a process, as a GPU's stack never shrinks.
func TestRecursionHasRoomHoweverItIsLoaded(t *testing.T) {
	compiled := func(t *testing.T, dev *cuda.Device, opts cuda.CompileOptions) *cuda.ObjectCode {
		needNVRTC(t)
		if opts.Target == cuda.TargetCubin {
			opts.Arch = archOf(dev)
		}
		return mustCompile(t, recursiveSource, opts)
	}
	for name, load := range map[string]func(*testing.T, *cuda.Device) (*cuda.Program, error){
		"source": func(_ *testing.T, dev *cuda.Device) (*cuda.Program, error) { return dev.Compile(recursiveSource, nil) },
		"stored cubin": func(t *testing.T, dev *cuda.Device) (*cuda.Program, error) {
			return dev.Load(must(cuda.ParseObjectCode(must(compiled(t, dev, cuda.CompileOptions{Target: cuda.TargetCubin}).MarshalBinary()))))
		},
		"PTX": func(t *testing.T, dev *cuda.Device) (*cuda.Program, error) {
			return dev.Load(compiled(t, dev, cuda.CompileOptions{Target: cuda.TargetPTX}))
		},
		"linked": func(t *testing.T, dev *cuda.Device) (*cuda.Program, error) {
			return dev.Link([]*cuda.ObjectCode{compiled(t, dev, cuda.CompileOptions{Target: cuda.TargetCubin, Relocatable: true})}, nil)
		},
		"compressed fatbin": func(t *testing.T, dev *cuda.Device) (*cuda.Program, error) {
			needGPU(t, dev)
			return dev.Load(must(cuda.ParseObjectCode(must(os.ReadFile("testdata/recursive.fatbin")))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			if !inChild(t) {
				return
			}
			dev := testDevice(t)
			program, err := load(t, dev)
			require.NoError(t, err)
			for _, kernel := range []string{"recurse", "under_a_large_frame"} {
				checkRecursion(t, dev.Stream(), must(program.Kernel(kernel)), 40)
				checkRecursion(t, dev.Stream(), must(program.Kernel(kernel)), 100)
			}
		})
	}
}

func TestRecursionPastTheLimitNamesTheOption(t *testing.T) {
	if !inChild(t) {
		return
	}
	dev := testDevice(t)
	err := dev.Stream().Launch(must(must(dev.Compile(recursiveSource, nil)).Kernel("recurse")), one, 400, []uint32{1})
	require.ErrorIs(t, err, cuda.ErrDeviceLost)
	assert.ErrorContains(t, err, "DeviceOptions.StackBytes")
}

func TestBoundedStacksGetOnlyTheirFrames(t *testing.T) {
	if !inChild(t) {
		return
	}
	dev := testDevice(t)
	before := must(dev.Limits())
	k := must(must(dev.Compile(`
__device__ __noinline__ int large(int n) { volatile int a[5000]; a[n] = n; a[4999] = 2; return a[n] * a[4999]; }
__device__ __noinline__ int small(int n) { return large(n) + 1; }
__device__ int (*table[])(int) = {large, small};
__global__ void call(int *x) { *x = table[*x % 2](*x); }`, nil)).Kernel("call"))
	assert.LessOrEqual(t, must(dev.Limits()).StackBytes, max(before.StackBytes, 5000*4+1024))
	x := []int32{21}
	require.NoError(t, dev.Stream().Launch(k, one, x))
	assert.Equal(t, []int32{43}, x)
}

func TestOptionsSetTheLimits(t *testing.T) {
	if !inChild(t) {
		return
	}
	want := cuda.Limits{StackBytes: 64 << 10, HeapBytes: 64 << 20, PrintBytes: 200 << 20}
	dev := openDevice(t, cuda.DeviceOptions{StackBytes: want.StackBytes, HeapBytes: want.HeapBytes, PrintBytes: want.PrintBytes})
	devices := []*cuda.Device{dev}
	if !dev.IsCPU() {
		devices = append(devices, split(t, dev, 16)[0], openDevice(t, cuda.DeviceOptions{StackBytes: 2048, HeapBytes: 1 << 20}))
	}
	for _, dev := range devices {
		assert.Equal(t, want, must(dev.Limits()))
	}
	for _, dev := range devices {
		checkRecursion(t, dev.Stream(), must(must(dev.Compile(recursiveSource, nil)).Kernel("recurse")), 400)
		assert.True(t, mallocs(t, dev, 48<<20))
		assert.False(t, mallocs(t, dev, 80<<20))
	}
}

// mallocs reports whether a kernel can have so many bytes of the heap.
func mallocs(t *testing.T, dev *cuda.Device, bytes int) bool {
	t.Helper()
	k := must(must(dev.Compile(`__global__ void allocate(size_t n, int *got) {
    volatile char *p = (char *)malloc(n);
    if (p) { p[n - 1] = 1; *got = p[n - 1]; free((void *)p); }
}`, nil)).Kernel("allocate"))
	got := []int32{0}
	require.NoError(t, dev.Stream().Launch(k, one, bytes, got))
	return got[0] == 1
}

func TestLimitsThatKernelsHaveFixed(t *testing.T) {
	if !inChild(t) {
		return
	}
	f := printingDevice(t, cuda.DeviceOptions{})
	assert.True(t, mallocs(t, f.dev, 4<<20))
	assert.False(t, mallocs(t, f.dev, 16<<20))
	if f.dev.IsCPU() {
		return // each has its own
	}
	f.ok(f.run(f.s, "say", 1), f.s.Sync())
	checkLimitsAreFixed(t, f.dev)
}

func checkLimitsAreFixed(t *testing.T, dev *cuda.Device) {
	t.Helper()
	had, ordinal := must(dev.Limits()), dev.Properties().Ordinal
	for name, opts := range map[string]cuda.DeviceOptions{"HeapBytes": {HeapBytes: 2 * had.HeapBytes}, "PrintBytes": {PrintBytes: 2 * had.PrintBytes}} {
		_, err := cuda.Open(ordinal, &opts)
		require.ErrorIs(t, err, cuda.ErrInvalid)
		assert.Regexp(t, name+".*first Device", err.Error())
	}
	for _, opts := range []*cuda.DeviceOptions{nil, {HeapBytes: had.HeapBytes, PrintBytes: had.PrintBytes}} {
		require.NoError(t, must(cuda.Open(ordinal, opts)).Close())
	}
	assert.Equal(t, had, must(dev.Limits()))
}

// The shares and the graph are made before the stack grows.
func TestRecursionOnASharedGPU(t *testing.T) {
	if !inChild(t) {
		return
	}
	f := setUp(t)
	needGPU(t, f.dev)
	share, b := split(t, f.dev, 16)[0], f.upload([]int32{0})
	g := must(f.dev.Capture(func(s *cuda.Stream) error { return f.run(s, "bump", b, 1) }))
	f.ok(f.s.LaunchGraph(g), f.s.Sync())
	k := must(must(share.Compile(recursiveSource, nil)).Kernel("recurse"))
	checkRecursion(t, share.Stream(), k, 100)
	f.ok(f.s.LaunchGraph(g))
	assert.EqualValues(t, 2, f.int32(b))

	x := must(share.Stream().Upload([]uint32{7}))
	g = must(share.Capture(func(s *cuda.Stream) error { return s.Launch(k, one, 100, x) }))
	f.ok(share.Stream().LaunchGraph(g))
	assert.Equal(t, []uint32{descend(100, 7)}, read[uint32](t, share.Stream(), x))
}

func TestLimitsOutOfRange(t *testing.T) {
	for _, bytes := range []int{-1, math.MaxInt} {
		for name, opts := range map[string]cuda.DeviceOptions{
			"StackBytes": {StackBytes: bytes}, "HeapBytes": {HeapBytes: bytes}, "PrintBytes": {PrintBytes: bytes},
		} {
			_, err := cuda.OpenDefault(&opts)
			require.ErrorIs(t, err, cuda.ErrInvalid)
			assert.ErrorContains(t, err, fmt.Sprint(name, " is ", bytes))
		}
	}
}

func TestLinkedCodeShowsItsLargestFrame(t *testing.T) {
	linkInputs(t, cuda.TargetCubin, "sm_90")
	code := mustCompile(t, recursiveSource, cuda.CompileOptions{Target: cuda.TargetCubin, Arch: "sm_90", Relocatable: true})
	linked := must(cuda.Link([]*cuda.ObjectCode{code}, &cuda.LinkOptions{Arch: "sm_90"}))
	assert.InDelta(t, 20000, usage.Of(object.Cubin, linked.Images()[0].Data, 90).LargestFrame, 100)
}
