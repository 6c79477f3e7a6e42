package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestKernelsAreFoundByTheirNamesInTheSource(t *testing.T) {
	f := setUp(t)
	assert.Equal(t, "saxpy(float a, const float* x, float* y, size_t n)", f.kernel("saxpy").String())
	assert.Same(t, f.kernel("ns::inner"), f.kernel("inner"))
	assert.Contains(t, f.program.KernelNames(), "ns::inner")

	x := []int32{0}
	f.ok(f.run(f.s, "ns::inner", x), f.run(f.s, "twice(int*)", x))
	assert.Equal(t, int32(2), x[0])
	f.ok(f.run(f.s, "plain", x, 9))
	assert.Equal(t, int32(9), x[0])

	_, err := f.program.Kernel("twice")
	require.ErrorIs(t, err, cuda.ErrInvalid)
	require.ErrorContains(t, err, "twice(float* x)")
	_, err = f.program.Kernel("absent")
	require.ErrorIs(t, err, cuda.ErrInvalid)
	require.ErrorContains(t, err, "absent")
}

func TestGlobalsAreTypedViews(t *testing.T) {
	f := setUp(t)
	weights, counter := must(f.program.Global("weights")), must(f.program.Global("counter"))
	assert.Equal(t, cuda.Float32, weights.DType())
	assert.Equal(t, []int{2, 3}, weights.Shape())
	out := []float32{0}
	f.ok(f.s.Copy(weights, []float32{1, 2, 3, 4, 5, 6}), counter.Close(), f.run(f.s, "weigh", out), f.run(f.s, "bump", counter, 2))
	assert.Equal(t, float32(42), out[0])
	assert.Equal(t, int32(10), f.int32(counter))

	f.ok(f.s.Fill(must(weights.SliceAxis(1, 2, 3, 1)), 0))
	assert.Equal(t, []float32{1, 2, 0, 4, 5, 0}, read[float32](t, f.s, weights))
	assert.Zero(t, f.dev.Stats())

	f.ok(f.program.Close())
	require.ErrorIs(t, f.s.Fill(counter, 0), cuda.ErrClosed)
}

func TestAProgramClosedUnderWorkStillRunsIt(t *testing.T) {
	f := setUp(t)
	x, bump := f.upload([]int32{1}), f.kernel("bump")
	release := f.hold(f.s)
	f.ok(f.s.Launch(bump, one, x, 1), f.program.Close(), f.program.Close())
	require.ErrorIs(t, f.s.Launch(bump, one, x, 1), cuda.ErrClosed)
	release()
	assert.Equal(t, int32(2), f.int32(x))
}

func TestAKernelKeepsItsProgram(t *testing.T) {
	f := setUp(t)
	bump := must(must(f.dev.Compile(sharedSource, sharedOptions)).Kernel("bump"))
	collectTwice()
	x := []int32{1}
	f.ok(f.s.Launch(bump, one, x, 1))
	assert.Equal(t, int32(2), x[0])
}

// If loading were left to the first launch, that would wait for the held stream.
func TestAFirstLaunchDoesNotWaitForTheDevice(t *testing.T) {
	f := setUp(t)
	other, x, k := f.stream(), f.upload([]int32{0}), f.kernel("plain")
	defer f.hold(f.s)()
	f.ok(other.Launch(k, one, x, 3), other.Fill(must(x.Broadcast(2)), 3))
	assert.Equal(t, []int32{3}, read[int32](t, other, x))
}

func TestCompileErrorsNameTheLine(t *testing.T) {
	_, err := testDevice(t).Compile("\n__global__ void k() { missing(); }", &cuda.CompileOptions{Name: "broken.cu"})
	var compileErr *cuda.CompileError
	require.ErrorAs(t, err, &compileErr)
	require.NotEmpty(t, compileErr.Diagnostics)
	assert.Equal(t, "broken.cu", compileErr.Diagnostics[0].File)
	assert.Equal(t, 2, compileErr.Diagnostics[0].Line)
	assert.Contains(t, compileErr.Log, "missing")
}

func TestCodeWithoutTypesIsCheckedBySize(t *testing.T) {
	dev := testDevice(t)
	needGPU(t, dev)
	code := must(cuda.ParseObjectCode([]byte(`.version 7.0
.target sm_50
.address_size 64
.visible .entry put(.param .u64 out, .param .f32 value) {
	.reg .b64 %p;
	.reg .f32 %v;
	ld.param.u64 %p, [out];
	ld.param.f32 %v, [value];
	st.f32 [%p], %v;
	ret;
}
`)))
	s, put := dev.Stream(), must(must(dev.Load(code)).Kernel("put"))
	slice, buffer := []float32{0}, must(s.Alloc(cuda.Float32))
	require.NoError(t, s.Launch(put, one, slice, 3))
	require.NoError(t, s.Launch(put, one, buffer, 4.5))
	assert.Equal(t, []float32{3, 4.5}, append(slice, read[float32](t, s, buffer)...))
	require.ErrorIs(t, s.Launch(put, one, buffer, buffer), cuda.ErrInvalid)
	require.ErrorIs(t, s.Launch(put, one, buffer), cuda.ErrInvalid)
}

// Unloading would wait for the held stream, and keep the driver from doing anything else meanwhile.
func TestClosingAProgramHoldsUpNothing(t *testing.T) {
	f := setUp(t)
	unused, other, x := must(f.dev.Compile(sharedSource, sharedOptions)), f.stream(), f.upload([]int32{3})
	must(unused.Kernel("bump"))
	assert.Equal(t, int32(3), f.int32(x))
	defer f.hold(f.s)()
	f.ok(unused.Close())
	collectTwice()
	assert.Equal(t, []int32{3}, read[int32](t, other, x))
}
