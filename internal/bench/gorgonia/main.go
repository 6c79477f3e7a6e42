// Command gorgonia times a launch through gorgonia.org/cu beside ours. Building it needs CUDA 12's headers and a
// libcuda to link against, which is why it is a module of its own.
package main

import (
	"errors"
	"fmt"
	"log"
	"runtime"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/bench/measure"
)

const (
	source = `extern "C" __global__ void add(const float *a, const float *b, float *sum, int n) {
	if (threadIdx.x < n) sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}`
	n, batch = 256, 500
)

func main() {
	dev := must(cuda.Open(0, nil))
	defer dev.Close()
	p := dev.Properties()
	code := must(cuda.Compile(source, &cuda.CompileOptions{Arch: fmt.Sprintf("compute_%d%d", p.Major, p.Minor)}))
	s, kernel := dev.Stream(), must(must(dev.Load(code)).Kernel("add"))
	a, b, c := must(s.Alloc(cuda.Float32, n)), must(s.Alloc(cuda.Float32, n)), must(s.Alloc(cuda.Float32, n))
	ours := func() error { return s.Launch(kernel, cuda.Cover(n), a, b, c, n) }

	runtime.LockOSThread()
	ctx := cu.NewContext(0, cu.SchedAuto)
	check(cu.SetCurrentContext(ctx.CUDAContext()))
	function := must(must(cu.LoadData(string(code.Images()[0].Data))).Function("add"))
	stream := must(cu.MakeStream(cu.NonBlocking))
	x, y, z, count := must(cu.MemAlloc(4*n)), must(cu.MemAlloc(4*n)), must(cu.MemAlloc(4*n)), int64(n)
	args := []unsafe.Pointer{unsafe.Pointer(&x), unsafe.Pointer(&y), unsafe.Pointer(&z), unsafe.Pointer(&count)}
	locked := func() error { return function.Launch(1, 1, 1, n, 1, 1, 0, stream, args) }

	// Each side finds its own context current, as it would in a program of its own.
	primary := must(cu.Device(0).RetainPrimaryCtx())
	within := func(c cu.CUContext, launch func() error) func() error {
		return func() error { return errors.Join(cu.SetCurrentContext(c), measure.Times(batch, launch)()) }
	}
	check(measure.Compare("launch, host time", 41, batch,
		measure.Contender{Name: "ours", Run: within(primary, ours), After: s.Sync},
		measure.Contender{Name: "gorgonia/cu, locked thread", Run: within(ctx.CUDAContext(), locked), After: stream.Synchronize},
		measure.Contender{Name: "gorgonia/cu, any goroutine", Run: measure.Times(batch, func() error { return ctx.Do(locked) }), After: stream.Synchronize},
	))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
