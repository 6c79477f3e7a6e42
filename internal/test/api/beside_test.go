package api_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/bystander"
)

// These are the cases beside a waiting kernel that take more than one call. Package refusals tries each export alone.

// A countedStream is a stream, and a count that its kernels raise.
type countedStream struct {
	s     *cuda.Stream
	count *cuda.Buffer
	bump  *cuda.Kernel
}

func (f *fixture) countedStreams(n int) []countedStream {
	all := make([]countedStream, n)
	for i := range all {
		s := f.stream()
		all[i] = countedStream{s, must(s.Upload([]int32{0})), f.kernel("bump")}
	}
	return all
}

func (c countedStream) raise() error { return c.s.Launch(c.bump, one, c.count, 1) }

func (c countedStream) reaches(want int) error {
	got, err := cuda.Item[int32](c.s, c.count)
	if err == nil && int(got) != want {
		err = fmt.Errorf("the count is %d; want %d", got, want)
	}
	return err
}

func TestTwoThousandStreamsFinishBesideAWaitingKernelOnOneOfThem(t *testing.T) {
	f := setUp(t)
	all := f.countedStreams(2000)
	blocked, others := all[0], all[1:]
	w := bystander.NewWatch(t, f.dev)
	defer w.Close()
	require.NoError(t, w.Returns(func() error { return cmp.Or(blocked.raise(), w.Block(blocked.s)) }))
	require.NoError(t, w.Each(len(others), func(i int) error { return others[i].raise() }))
	require.NoError(t, w.Each(len(others), func(i int) error { return others[i].reaches(1) }))
	require.NoError(t, w.Release(func() error { return blocked.reaches(1) }))
}

func TestFullStreamsBesideAWaitingKernelBlockNoIdleOne(t *testing.T) {
	for _, streams := range []int{4, 24} {
		t.Run(fmt.Sprint(streams), func(t *testing.T) {
			f := setUp(t)
			launches := 1200 // more than a GPU's queue holds
			if f.dev.IsCPU() {
				launches = 50 // its queues are never full
			}
			full, idle := f.countedStreams(streams), f.countedStreams(1)[0]
			w := bystander.NewWatch(t, f.dev)
			defer w.Close()
			require.NoError(t, w.Each(streams, func(i int) error { return w.Block(full[i].s) }))

			var launched atomic.Int64
			results := make(chan error, streams)
			for _, c := range full {
				go func() {
					var err error
					for range launches {
						err = cmp.Or(err, c.raise())
						launched.Add(1)
					}
					results <- cmp.Or(err, c.reaches(launches))
				}()
			}
			assert.NoError(t, w.Returns(func() error {
				for before := int64(-1); before != launched.Load(); time.Sleep(50 * time.Millisecond) {
					before = launched.Load()
				}
				t.Logf("%d launches of %d have returned", launched.Load(), streams*launches)
				return nil
			}), "while the streams fill")
			assert.NoError(t, w.Returns(idle.raise), "launching on an idle stream")
			assert.NoError(t, w.Returns(func() error { return idle.reaches(1) }), "waiting for it")
			assert.NoError(t, w.Returns(func() error {
				c := f.countedStreams(1)[0]
				return cmp.Or(c.raise(), c.reaches(1))
			}), "using a new stream")
			require.NoError(t, w.Release(func() (err error) {
				for range full {
					err = cmp.Or(err, <-results)
				}
				return err
			}))
		})
	}
}

// The driver sets memory aside at the first launch that needs it, once for the process.
func TestAFirstLaunchBesideAWaitingKernelDoesNotWait(t *testing.T) {
	for name, body := range map[string]string{
		"large frame": `volatile int a[2000]; a[*x] = 1; a[1999] = 2; *x = a[*x] * a[1999] - 1;`,
		"recursion":   `*x = depth(*x + 3) - 2;`,
		"malloc":      `volatile int *p = (int *)malloc(4); *p = 1; *x = *p; free((void *)p);`,
		"printf":      `printf("%s", ""); *x = 1;`,
	} {
		t.Run(name, func(t *testing.T) {
			if !inChild(t) {
				return
			}
			source := `__global__ void first(int *x) { ` + body + ` }`
			if name == "recursion" {
				source = `__device__ __noinline__ int depth(int n) { volatile int k = 1; return n ? depth(n - 1) + k : 0; }` + "\n" + source
			}
			dev := testDevice(t)
			c := countedStream{s: dev.Stream(), count: must(dev.Stream().Upload([]int32{0}))}
			w := bystander.NewWatch(t, dev)
			defer w.Close()
			var k *cuda.Kernel
			assert.NoError(t, w.MayWait(func() (err error) {
				k, err = must(dev.Compile(source, nil)).Kernel("first")
				return err
			}), "loading")
			assert.NoError(t, w.Returns(func() error { return cmp.Or(c.s.Launch(k, one, c.count), c.reaches(1)) }), "launching")
		})
	}
}

// These use the library's own kernels and staging memory, which it may get only when they are first wanted.
func TestFirstTransfersBesideAWaitingKernelDoNotWait(t *testing.T) {
	if !inChild(t) {
		return
	}
	f := setUp(t)
	bump, m := f.kernel("bump"), must(f.s.Alloc(cuda.Float64, 4, 4, 4))
	flipped, large := must(m.Transpose()), make([]byte, 16<<20)
	w := bystander.NewWatch(t, f.dev)
	defer w.Close()
	for name, call := range map[string]func() error{
		"a wide Fill":           func() error { return f.s.Fill(m, 1.5) },
		"a strided Fill":        func() error { return f.s.Fill(must(flipped.SliceAxis(0, 0, 4, 2)), 1.5) },
		"a strided Copy":        func() error { return f.s.Copy(m, flipped) },
		"a strided download":    func() error { return f.s.Copy(make([]float64, m.Len()), flipped) },
		"a launch on Go memory": func() error { return f.s.Launch(bump, one, []int32{0}, 1) },
		"a large round trip":    func() error { return f.s.Copy(large, f.upload(large)) },
		"a large Alloc":         func() error { return must(f.s.Alloc(cuda.Uint8, 1<<30)).Close() },
	} {
		assert.NoError(t, w.Returns(func() error { return cmp.Or(call(), f.s.Sync()) }), name)
	}
}

func TestClosingADeviceBesideAWaitingKernelOfItsOwnHoldsUpNobody(t *testing.T) {
	f, other := setUp(t), testDevice(t)
	needGPU(t, f.dev) // CPU devices cannot share a flag
	w := bystander.NewWatch(t, f.dev)
	defer w.Close()
	require.NoError(t, w.Returns(func() error {
		must(other.Stream().AllocManaged(cuda.Int32, 1))
		return w.Block(other.Stream())
	}))
	require.NoError(t, w.MayWait(other.Close))
}

func TestRaisingLimitsBesideAWaitingKernelHoldsUpNobody(t *testing.T) {
	if !inChild(t) {
		return
	}
	w := bystander.NewWatch(t, testDevice(t))
	defer w.Close()
	for _, opts := range []cuda.DeviceOptions{{StackBytes: 8 << 10}, {HeapBytes: 32 << 20}, {PrintBytes: 160 << 20}} {
		assert.NoError(t, w.MayWait(func() error {
			dev, err := cuda.OpenDefault(&opts)
			return cmp.Or(err, cuda.Close(dev))
		}), "%+v", opts)
	}
}

const lateSource = `__global__ void late(int *x) { *x += 1; }`

// compiledOnce makes the next Compile of lateSource come straight to its load.
func compiledOnce(t *testing.T) *fixture {
	f := setUp(t)
	f.ok(must(f.dev.Compile(lateSource, nil)).Close(), f.dev.Trim())
	return f
}

func (f *fixture) runLate(program *cuda.Program, err error) error {
	if err != nil {
		return err
	}
	c := f.countedStreams(1)[0]
	c.bump = must(program.Kernel("late"))
	return cmp.Or(c.s.Launch(c.bump, one, c.count), c.reaches(1))
}

func TestACompileBesideAWaitingKernelLetsThroughTheFillThatEndsIt(t *testing.T) {
	f := compiledOnce(t)
	w := bystander.NewWatch(t, f.dev)
	defer w.Close()
	// The longer a load has waited, the longer it may hold new work back.
	for _, delay := range []time.Duration{20 * time.Millisecond, 300 * time.Millisecond} {
		assert.NoError(t, w.Returns(func() error {
			compiled := make(chan error, 1)
			go func() { compiled <- f.runLate(f.dev.Compile(lateSource, nil)) }()
			time.Sleep(delay)
			return cmp.Or(w.SetFlagOn(f.s), f.s.Sync(), <-compiled)
		}), "after %v", delay)
	}
}

func TestACompileBesideAWaitingKernelKeepsItsDeadline(t *testing.T) {
	f := compiledOnce(t)
	w := bystander.NewWatch(t, f.dev)
	defer w.Close()
	assert.NoError(t, w.Each(3, func(int) error {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		// It may also succeed, where loading waits for nothing.
		if _, err := f.dev.CompileContext(ctx, lateSource, nil); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		return nil
	}))
	require.NoError(t, w.Release(func() error { return f.runLate(f.dev.CompileContext(t.Context(), lateSource, nil)) }))
}
