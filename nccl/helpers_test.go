package nccl_test

import (
	"context"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/internal/test/ranktest"
	"github.com/gocudacore/cuda/nccl"
)

func TestMain(m *testing.M) {
	ranktest.StayOnLoopback()
	os.Exit(m.Run())
}

// A rank is one process's part of a test.
type rank struct {
	*testing.T
	*nccl.Comm
	ctx context.Context
	s   *cuda.Stream
}

// device opens this process's device, and skips on a GPU without NCCL.
func device(t *testing.T) *cuda.Device {
	cfg, err := nccl.FromEnvironment()
	require.NoError(t, err)
	dev, err := cfg.OpenDevice(&cuda.DeviceOptions{DetectRaces: true})
	require.NoError(t, err)
	t.Cleanup(func() {
		if !t.Failed() {
			assert.Empty(t, dev.LiveBuffers())
		}
		assert.NoError(t, dev.Close())
	})
	if !dev.IsCPU() {
		_, err := nccl.Version()
		cudatest.SkipIfUnsupported(t, err)
	}
	return dev
}

func timeout(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}

// join joins the job that the process is in: one of its own, outside a ranktest.Job.
func join(t *testing.T) *rank {
	dev, ctx := device(t), timeout(t, time.Minute)
	comm, err := nccl.Join(ctx, dev, nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, comm.Close()) })
	return &rank{t, comm, ctx, dev.Stream()}
}

// onGPUs runs f in each process of job.
func onGPUs(t *testing.T, job ranktest.Job, f func(t *testing.T)) {
	if !ranktest.IsRank() {
		cudatest.RequireGPU(t, device(t))
	}
	job.Run(t, f)
}

func (r *rank) run(name string, f func(*rank)) {
	if !r.Run(name, func(t *testing.T) { f(&rank{t, r.Comm, r.ctx, r.s}) }) && r.Size() > 1 {
		r.FailNow() // The ranks are out of step.
	}
}

func (r *rank) ok(err error) {
	r.Helper()
	require.NoError(r, err)
}

func (r *rank) keep(b *cuda.Buffer, err error) *cuda.Buffer {
	r.Helper()
	r.ok(err)
	r.Cleanup(func() { assert.NoError(r, b.Close()) })
	return b
}

func (r *rank) upload(values any) *cuda.Buffer { return r.keep(r.s.Upload(values)) }

func (r *rank) alloc(t cuda.DType, n int) *cuda.Buffer { return r.keep(r.s.Alloc(t, n)) }

// part returns part i of b's one for each rank.
func (r *rank) part(b *cuda.Buffer, i int) *cuda.Buffer {
	n := b.Len() / r.Size()
	return r.keep(b.Slice(i*n, (i+1)*n))
}

func (r *rank) stream() *cuda.Stream {
	s, err := r.Device().NewStream(nil)
	r.ok(err)
	return s
}

func (r *rank) expect(want any, b *cuda.Buffer) {
	r.Helper()
	r.ok(r.Wait(r.ctx, r.s))
	got, err := r.s.Download(b)
	r.ok(err)
	require.Equal(r, want, got)
}

func (r *rank) next() int     { return (r.Rank() + 1) % r.Size() }
func (r *rank) previous() int { return (r.Rank() + r.Size() - 1) % r.Size() }

// data is the n values of one rank, which every rank can work out. Any order of summing them is exact.
func data(rank, n int) []float32 {
	random := rand.New(rand.NewPCG(uint64(rank), uint64(n)))
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(random.IntN(2001) - 1000)
	}
	return values
}

func sumOf(n int, ranks ...int) []float32 {
	sums := make([]float32, n)
	for _, rank := range ranks {
		for i, x := range data(rank, n) {
			sums[i] += x
		}
	}
	return sums
}

func (r *rank) all() (ranks []int) {
	for rank := range r.Size() {
		ranks = append(ranks, rank)
	}
	return ranks
}
