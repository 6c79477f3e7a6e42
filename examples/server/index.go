package main

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"strconv"

	"github.com/gocudacore/cuda"
)

//go:embed search.cu
var source string

// blockSize is a power of two, as pick needs.
const blockSize = 256

// A neighbour has the layout of the kernels' Neighbour, which each launch checks.
type neighbour struct {
	Index    int32   `json:"index"`
	Distance float32 `json:"distance"`
}

// An index searches points that stay on the device. Closing the Device closes all of it.
type index struct {
	dev           *cuda.Device
	measure, pick *cuda.Kernel
	neighbourType cuda.DType
	coordinates   *cuda.Buffer
	points, dims  int
	// scratch holds the searches' distances. As a pool of its own, it can say how much it has reserved.
	scratch *cuda.Pool
	// running has a token for each search that is on the device, whether or not its caller still waits.
	running chan struct{}
}

// newIndex uploads the points, of which up to concurrency searches will run at once.
func newIndex(dev *cuda.Device, points [][]float32, concurrency int) (*index, error) {
	x := &index{dev: dev, points: len(points), dims: len(points[0]), running: make(chan struct{}, concurrency)}
	// Loading code waits for every running kernel, so it is best done at the start.
	program, err := dev.Compile(source, &cuda.CompileOptions{
		Name:    "search.cu",
		Defines: map[string]string{"BLOCK": strconv.Itoa(blockSize)},
	})
	if err != nil {
		return nil, err
	}
	if x.measure, err = program.Kernel("measure"); err != nil {
		return nil, err
	}
	if x.pick, err = program.Kernel("pick"); err != nil {
		return nil, err
	}
	if x.neighbourType, err = cuda.DTypeOf(neighbour{}); err != nil {
		return nil, err
	}
	if x.scratch, err = dev.NewPool(nil); err != nil {
		return nil, err
	}
	if x.coordinates, err = uploadTransposed(dev.Stream(), points); err != nil {
		return nil, err
	}
	return x, nil
}

// uploadTransposed returns once the buffer is ready for every stream.
func uploadTransposed(s *cuda.Stream, rows [][]float32) (*cuda.Buffer, error) {
	matrix, err := s.Upload(rows)
	if err != nil {
		return nil, err
	}
	defer matrix.Close()
	view, err := matrix.Transpose()
	if err != nil {
		return nil, err
	}
	transposed, err := s.Upload(view)
	if err != nil {
		return nil, err
	}
	return transposed, s.Sync()
}

// search returns the k nearest points to each of up to maxQueries queries, nearest first.
//
// A kernel cannot be cancelled. So when ctx ends, search returns at once, but the work keeps its token until the
// device has finished it. Otherwise callers that give up could queue any amount of work.
func (x *index) search(ctx context.Context, queries [][]float32, k int) ([][]neighbour, error) {
	select {
	case x.running <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var found []neighbour
	done := make(chan error, 1)
	go func() {
		defer func() { <-x.running }()
		var err error
		found, err = x.searchOnNewStream(ctx, queries, k)
		done <- err
	}()
	select {
	case err := <-done:
		return slices.Collect(slices.Chunk(found, k)), err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// searchOnNewStream leaves no work on the device when it returns.
func (x *index) searchOnNewStream(ctx context.Context, queries [][]float32, k int) (found []neighbour, err error) {
	s, err := x.dev.NewStream(nil)
	if err != nil {
		return nil, err
	}
	var uploaded, distances, nearest *cuda.Buffer
	defer func() {
		if err != nil {
			_ = s.Sync() // If this fails the device is lost, which the health check reports.
		}
		err = errors.Join(err, cuda.Close(uploaded, distances, nearest, s))
	}()

	if uploaded, err = s.Upload(queries); err != nil {
		return nil, err
	}
	// With blocks of mixed sizes, the pool would go on growing at each new worst case. With one size it soon settles.
	if distances, err = s.AllocFrom(x.scratch, cuda.Float32, maxQueries, x.points); err != nil {
		return nil, err
	}
	if nearest, err = s.Alloc(x.neighbourType, len(queries), k); err != nil {
		return nil, err
	}
	if err = ctx.Err(); err != nil { // the last chance to spare the device
		return nil, err
	}
	everyPair := cuda.Cover2D(x.points, len(queries))
	everyPair.Block = cuda.Dim3{X: blockSize}
	if err = s.Launch(x.measure, everyPair, x.coordinates, x.points, x.dims, uploaded, distances); err != nil {
		return nil, err
	}
	everyQuery := cuda.LaunchConfig{Grid: cuda.Dim3{X: len(queries)}, Block: cuda.Dim3{X: blockSize}}
	if err = s.Launch(x.pick, everyQuery, distances, x.points, k, nearest); err != nil {
		return nil, err
	}
	return cuda.ToSlice[neighbour](s, nearest)
}
