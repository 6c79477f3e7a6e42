package nccl_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/ranktest"
	"github.com/gocudacore/cuda/nccl"
)

// n is the elements in one rank's part.
const n = 1001

// everySize runs f as one rank on any device, and as 2 and 4 processes where there is a GPU.
func everySize(t *testing.T, f func(r *rank)) {
	t.Parallel()
	t.Run("1", func(t *testing.T) {
		t.Parallel()
		f(join(t))
	})
	for _, size := range []int{2, 4} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			onGPUs(t, ranktest.Job{Size: size}, func(t *testing.T) {
				r := join(t)
				require.Equal(t, size, r.Size())
				f(r)
			})
		})
	}
}

func TestOperations(t *testing.T) {
	everySize(t, func(r *rank) {
		r.run("reductions", testReductions)
		r.run("types", testTypes)
		r.run("moves", testMoves)
		r.run("empty", testEmpty)
		r.run("groups", testGroups)
		r.run("goroutines", testGoroutines)
		r.run("refusals", testRefusals)
		r.run("refused groups", testRefusedGroups)
		r.run("graphs", testGraphs)
		r.run("split", testSplit)
		r.run("close under a graph", testCloseUnderGraph)
	})
}

func testReductions(r *rank) {
	me, root, total := r.Rank(), r.Size()-1, n*r.Size()
	mine, sums := data(me, total), sumOf(total, r.all()...)
	src := r.upload(mine)
	for _, inPlace := range []bool{false, true} {
		pair := func() (dst, from *cuda.Buffer) {
			if inPlace {
				b := r.upload(mine)
				return b, b
			}
			return r.alloc(cuda.Float32, total), src
		}
		dst, from := pair()
		r.ok(r.AllReduce(r.ctx, r.s, dst, from, nccl.Sum))
		r.expect(sums, dst)

		dst, from = pair()
		r.ok(r.ReduceScatter(r.ctx, r.s, r.part(dst, me), from, nccl.Sum))
		r.expect(sums[me*n:][:n], r.part(dst, me))

		if dst, from = pair(); me == root {
			r.ok(r.Reduce(r.ctx, r.s, dst, from, nccl.Sum, root))
			r.expect(sums, dst)
		} else {
			r.ok(r.Reduce(r.ctx, r.s, nil, from, nccl.Sum, root))
			r.expect(mine, from)
		}
	}
	r.expect(mine, src)
}

func testTypes(r *rank) {
	type check struct {
		want any
		dst  *cuda.Buffer
	}
	var checks []check
	r.ok(nccl.Group(r.ctx, func(ctx context.Context) error {
		for _, op := range []nccl.Op{nccl.Sum, nccl.Prod, nccl.Max, nccl.Min, nccl.Avg} {
			reduce := func(mine, want any) {
				src := r.upload(mine)
				checks = append(checks, check{want, r.alloc(src.DType(), src.Len())})
				r.ok(r.AllReduce(ctx, r.s, checks[len(checks)-1].dst, src, op))
			}
			reduce(sample(r, op, -3, to[int8]))
			reduce(sample(r, op, -3, to[int32]))
			reduce(sample(r, op, -3, to[int64]))
			reduce(sample(r, op, 0, to[uint8]))
			reduce(sample(r, op, 0, to[uint32]))
			reduce(sample(r, op, 0, to[uint64]))
			reduce(sample(r, op, -3, to[float32]))
			reduce(sample(r, op, -3, to[float64]))
			reduce(sample(r, op, 1, cuda.NewHalf))
			reduce(sample(r, op, 1, cuda.NewBHalf))
			if op == nccl.Sum || op == nccl.Avg {
				reduce(sample(r, op, -3, func(x float64) complex64 { return complex64(complex(x, -2*x)) }))
				reduce(sample(r, op, -3, func(x float64) complex128 { return complex(x, -2*x) }))
			} else {
				reduce(sample(r, op, 0, func(x float64) bool { return x != 0 }))
			}
		}
		return nil
	}))
	for _, c := range checks {
		r.expect(c.want, c.dst)
	}
}

func to[T int8 | int32 | int64 | uint8 | uint32 | uint64 | float32 | float64](x float64) T {
	return T(x)
}

// sample returns this rank's values, from least to 3, and their reduction over all ranks, which every type holds exactly.
func sample[T any](r *rank, op nccl.Op, least int, convert func(float64) T) (mine, want []T) {
	random := rand.New(rand.NewPCG(1, uint64(op)))
	for range 33 {
		values, sum, product := make([]float64, r.Size()), 0.0, 1.0
		for i := range values {
			values[i] = float64(least + random.IntN(4-least))
			sum, product = sum+values[i], product*values[i]
		}
		results := map[nccl.Op]float64{
			nccl.Sum: sum, nccl.Prod: product, nccl.Max: slices.Max(values), nccl.Min: slices.Min(values), nccl.Avg: sum / float64(r.Size()),
		}
		mine, want = append(mine, convert(values[r.Rank()])), append(want, convert(results[op]))
	}
	return mine, want
}

func testMoves(r *rank) {
	me, root, total := r.Rank(), r.Size()-1, n*r.Size()
	var gathered, transposed []float32
	for rank := range r.Size() {
		gathered = append(gathered, data(rank, total)[rank*n:][:n]...)
		transposed = append(transposed, data(rank, total)[me*n:][:n]...)
	}
	atRoot := func(b *cuda.Buffer) *cuda.Buffer {
		if me != root {
			return nil
		}
		return b
	}
	for _, inPlace := range []bool{false, true} {
		pair := func() (dst, src *cuda.Buffer) {
			if src = r.upload(data(me, total)); inPlace {
				return src, src
			}
			return r.alloc(cuda.Float32, total), src
		}
		dst, src := pair()
		r.ok(r.Broadcast(r.ctx, r.s, dst, atRoot(src), root))
		r.expect(data(root, total), dst)

		dst, src = pair()
		r.ok(r.AllGather(r.ctx, r.s, dst, r.part(src, me)))
		r.expect(gathered, dst)

		dst, src = pair()
		if r.ok(r.Gather(r.ctx, r.s, atRoot(dst), r.part(src, me), root)); me == root {
			r.expect(gathered, dst)
		}

		dst, src = pair()
		r.ok(r.Scatter(r.ctx, r.s, r.part(dst, me), atRoot(src), root))
		r.expect(data(root, total)[me*n:][:n], r.part(dst, me))
	}
	dst := r.alloc(cuda.Float32, total)
	r.ok(r.AllToAll(r.ctx, r.s, dst, r.upload(data(me, total))))
	r.expect(transposed, dst)

	type particle struct {
		Mass float32
		Kind [3]int16
		_    int16
	}
	particles := r.upload([]particle{{Mass: float32(me), Kind: [3]int16{1, 2, int16(me)}}})
	r.ok(r.Broadcast(r.ctx, r.s, particles, particles, root))
	r.expect([]particle{{Mass: float32(root), Kind: [3]int16{1, 2, int16(root)}}}, particles)

	pinned := r.keep(r.s.AllocPinned(cuda.Float32, n))
	r.ok(r.Broadcast(r.ctx, r.s, pinned, r.upload(data(me, n)), 0))
	r.expect(data(0, n), pinned)

	// A chain, with no group.
	b := r.upload(data(me, n))
	if me > 0 {
		r.ok(r.Receive(r.ctx, r.s, b, me-1))
	}
	if me < root {
		r.ok(r.Send(r.ctx, r.s, b, me+1))
	}
	r.expect(data(0, n), b)
	r.ok(r.Barrier(r.ctx, r.s))
}

func testEmpty(r *rank) {
	dst, src := r.alloc(cuda.Float32, 0), r.alloc(cuda.Float32, 0)
	r.ok(r.AllReduce(r.ctx, r.s, dst, src, nccl.Sum))
	r.ok(r.AllGather(r.ctx, r.s, dst, src))
	r.ok(r.AllToAll(r.ctx, r.s, dst, src))
	r.ok(nccl.Group(r.ctx, func(context.Context) error { return nil }))
	r.ok(r.Wait(r.ctx, r.s))
}

// shift passes src to the next rank, and fills dst from the previous.
func (r *rank) shift(ctx context.Context, sending, receiving *cuda.Stream, dst, src *cuda.Buffer) error {
	return nccl.Group(ctx, func(ctx context.Context) error {
		if err := r.Receive(ctx, receiving, dst, r.previous()); err != nil {
			return err
		}
		return r.Send(ctx, sending, src, r.next())
	})
}

func testGroups(r *rank) {
	src, dst, sum := r.upload(data(r.Rank(), n)), r.alloc(cuda.Float32, n), r.alloc(cuda.Float32, n)
	r.ok(nccl.Group(r.ctx, func(ctx context.Context) error {
		r.ok(r.shift(ctx, r.s, r.s, dst, src))
		elsewhere := make(chan error)
		go func() { elsewhere <- r.AllReduce(ctx, r.s, sum, src, nccl.Sum) }()
		return <-elsewhere
	}))
	r.expect(data(r.previous(), n), dst)
	r.expect(sumOf(n, r.all()...), sum)

	// Two streams, and a source that is closed before the work has run.
	other := r.stream()
	r.ok(other.Copy(sum, src))
	r.ok(r.s.Fill(dst, 0))
	r.ok(r.shift(r.ctx, other, r.s, dst, sum))
	r.ok(cuda.Close(sum, other))
	r.expect(data(r.previous(), n), dst)
}

// testGoroutines has calls that are all alike, so that their order does not matter.
func testGoroutines(r *rank) {
	var buffers []*cuda.Buffer
	var running sync.WaitGroup
	for range 8 {
		b, s := r.upload(data(r.Rank(), n)), r.stream()
		buffers = append(buffers, b)
		running.Add(1)
		go func() {
			defer running.Done()
			assert.NoError(r, r.AllReduce(r.ctx, s, b, b, nccl.Sum))
			assert.NoError(r, r.Wait(r.ctx, s))
		}()
	}
	running.Wait()
	for _, b := range buffers {
		r.expect(sumOf(n, r.all()...), b)
	}
}

func testGraphs(r *rank) {
	src, shifted, sum := r.alloc(cuda.Float32, n), r.alloc(cuda.Float32, n), r.alloc(cuda.Float32, n)
	record := func(s *cuda.Stream) error {
		require.ErrorIs(r, r.Wait(r.ctx, s), cuda.ErrInvalid)
		r.ok(r.shift(r.ctx, s, s, shifted, src))
		return r.AllReduce(r.ctx, s, sum, shifted, nccl.Sum)
	}
	graph, err := r.Device().Capture(record)
	r.ok(err)
	defer graph.Close()
	for pass := range 3 {
		if pass == 2 {
			r.ok(graph.Update(record))
		}
		ranks := r.all()
		for i := range ranks {
			ranks[i] += 10 * pass
		}
		r.ok(r.s.Copy(src, data(ranks[r.Rank()], n)))
		r.ok(r.s.LaunchGraph(graph))
		r.ok(r.AllReduce(r.ctx, r.s, src, src, nccl.Sum)) // Graphs and plain calls mix.
		r.expect(data(ranks[r.previous()], n), shifted)
		r.expect(sumOf(n, ranks...), sum)
		r.expect(sumOf(n, ranks...), src)
	}

	_, err = r.Device().Capture(func(s *cuda.Stream) error { return r.shift(r.ctx, s, r.s, shifted, src) })
	require.ErrorIs(r, err, cuda.ErrNotSupported)
}

func testSplit(r *rank) {
	// The even and the odd ranks, each backwards; but of four, rank 3 joins neither.
	members := slices.DeleteFunc(r.all(), func(rank int) bool { return rank%2 != r.Rank()%2 || rank == 3 })
	slices.Reverse(members)
	color := r.Rank() % 2
	if r.Rank() == 3 {
		color = -7
	}
	part, err := r.Split(r.ctx, color, -r.Rank())
	r.ok(err)
	whole, inPart := r.upload(data(r.Rank(), n)), r.upload(data(r.Rank(), n))
	r.ok(nccl.Group(r.ctx, func(ctx context.Context) error {
		if part != nil {
			r.ok(part.AllReduce(ctx, r.s, inPart, inPart, nccl.Sum))
		}
		return r.AllReduce(ctx, r.s, whole, whole, nccl.Sum)
	}))
	r.expect(sumOf(n, r.all()...), whole)
	if color < 0 {
		require.Nil(r, part)
		return
	}
	r.expect(sumOf(n, members...), inPart)
	require.Equal(r, []int{slices.Index(members, r.Rank()), len(members)}, []int{part.Rank(), part.Size()})

	// Freeing a communicator leaves a capture beside it whole.
	graph, err := r.Device().Capture(func(s *cuda.Stream) error {
		return s.Native(nil, nil, func(uintptr) error { return part.Close() })
	})
	r.ok(err)
	r.ok(graph.Close())
	r.ok(r.Err())
}

func testCloseUnderGraph(r *rank) {
	src, dst := r.upload(data(r.Rank(), n)), r.alloc(cuda.Float32, n)
	graph, err := r.Device().Capture(func(s *cuda.Stream) error { return r.AllReduce(r.ctx, s, dst, src, nccl.Sum) })
	r.ok(err)
	r.ok(r.Close())
	require.ErrorIs(r, r.AllReduce(r.ctx, r.s, dst, src, nccl.Sum), cuda.ErrClosed)
	require.ErrorIs(r, r.Err(), cuda.ErrClosed)
	r.ok(r.s.LaunchGraph(graph))
	r.ok(graph.Close())
	r.expect(sumOf(n, r.all()...), dst)
	// To exit before this would cut off a rank that is still receiving.
	select {
	case <-nccl.Freed(r.Comm):
	case <-r.ctx.Done():
		r.Fatal("closing the last graph did not free the communicator")
	}
}

// TestConditional records what a conditional's body cannot hold: NCCL's events and host functions.
func TestConditional(t *testing.T) {
	onGPUs(t, ranktest.Job{Size: 2}, func(t *testing.T) {
		r := join(t)
		b := r.upload(data(r.Rank(), n))
		err := r.s.If(r.upload([]int32{1}), func(s *cuda.Stream) error { return r.AllReduce(r.ctx, s, b, b, nccl.Sum) }, nil)
		require.ErrorIs(t, err, cuda.ErrNotSupported)
		require.ErrorContains(t, err, "outside the conditional")
		r.ok(r.AllReduce(r.ctx, r.s, b, b, nccl.Sum))
		r.expect(sumOf(n, 0, 1), b)
	})
}
