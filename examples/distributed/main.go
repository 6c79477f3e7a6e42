// Distributed clusters points by k-means, with the points divided among the ranks of a job:
//
//	mpirun -n 4 ./distributed
//
// Each step sums the points of each cluster on every rank, and all-reduces those sums. They are integers, so the
// order of adding cannot matter, and the result is that of a single rank, bit for bit. Rank 0 checks that.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/nccl"
)

const source = `
// A row of sums has a cluster's x, its y and its number of points.
__global__ void assign(const int2 *points, int n, const double2 *centers, int k, unsigned long long *sums) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i >= n) return;
	int nearest = 0;
	double least = 1e300;
	for (int c = 0; c < k; c++) {
		double dx = points[i].x - centers[c].x, dy = points[i].y - centers[c].y, distance = dx * dx + dy * dy;
		if (distance < least) least = distance, nearest = c;
	}
	atomicAdd(&sums[3 * nearest], (unsigned long long)points[i].x);
	atomicAdd(&sums[3 * nearest + 1], (unsigned long long)points[i].y);
	atomicAdd(&sums[3 * nearest + 2], 1ULL);
}

__global__ void recenter(double2 *centers, int k, const unsigned long long *sums) {
	int c = blockIdx.x * blockDim.x + threadIdx.x;
	if (c >= k || sums[3 * c + 2] == 0) return;
	double count = sums[3 * c + 2];
	centers[c] = make_double2(sums[3 * c] / count, sums[3 * c + 1] / count);
}`

const clusters, steps = 5, 10

type (
	point  struct{ X, Y int32 }
	center struct{ X, Y float64 }
)

func main() {
	points := flag.Int("points", 100_000, "the number of points, over all ranks")
	timeout := flag.Duration("timeout", 2*time.Minute, "how long to wait for other ranks, in all")
	flag.Parse()
	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	_, err := run(ctx, *points)
	if cancel(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, points int) (centers []center, err error) {
	if points < clusters {
		return nil, fmt.Errorf("%d points are too few for %d clusters", points, clusters)
	}
	cfg, err := nccl.FromEnvironment()
	if err != nil {
		return nil, err
	}
	dev, err := cfg.OpenDevice(nil)
	if err != nil {
		return nil, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(dev))
	comm, err := nccl.Join(ctx, dev, &cfg)
	if err != nil {
		return nil, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(comm))
	if centers, err = kMeans(ctx, comm, points); err != nil {
		return nil, err
	}

	// Each rank splits off alone, and the first does it all again.
	alone, err := comm.Split(ctx, comm.Rank(), 0)
	if err != nil {
		return nil, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(alone))
	if comm.Rank() != 0 {
		return centers, nil
	}
	want, err := kMeans(ctx, alone, points)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(centers, want) {
		return nil, fmt.Errorf("%d ranks found %v, but one finds %v", comm.Size(), centers, want)
	}
	fmt.Printf("%v: %d points have the centers %.1f, as on a single rank\n", comm, points, centers)
	return centers, nil
}

func kMeans(ctx context.Context, comm *nccl.Comm, total int) (centers []center, err error) {
	dev, s := comm.Device(), comm.Device().Stream()
	prog, err := dev.Compile(source, nil)
	if err != nil {
		return nil, err
	}
	assign, assignErr := prog.Kernel("assign")
	recenter, recenterErr := prog.Kernel("recenter")

	centers = firstCenters()
	points, pointsErr := s.Upload(makePoints(total*comm.Rank()/comm.Size(), total*(comm.Rank()+1)/comm.Size()))
	means, meansErr := s.Upload(centers)
	sums, sumsErr := s.Alloc(cuda.Uint64, clusters, 3)
	defer func() { err = multierr.Append(err, cuda.Close(points, means, sums, prog)) }()
	if err := errors.Join(assignErr, recenterErr, pointsErr, meansErr, sumsErr); err != nil {
		return nil, err
	}

	step, err := dev.Capture(func(s *cuda.Stream) error {
		return errors.Join(
			s.Fill(sums, 0),
			s.Launch(assign, cuda.Cover(points.Len()), points, points.Len(), means, clusters, sums),
			comm.AllReduce(ctx, s, sums, sums, nccl.Sum),
			s.Launch(recenter, cuda.Cover(clusters), means, clusters, sums))
	})
	if err != nil {
		return nil, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(step))
	for range steps {
		if err := s.LaunchGraph(step); err != nil {
			return nil, err
		}
	}
	if err := comm.Wait(ctx, s); err != nil {
		return nil, err
	}
	return centers, s.Copy(centers, means)
}

// makePoints stands for reading one shard of a data set. Point i is the same whoever makes it.
func makePoints(from, to int) []point {
	points := make([]point, 0, to-from)
	for i := from; i < to; i++ {
		random, blob := rand.New(rand.NewPCG(1, uint64(i))), float64(i%clusters)
		points = append(points, point{int32(1e4 + 900*blob + 400*random.NormFloat64()), int32(1e4 + 300*blob*blob + 400*random.NormFloat64())})
	}
	return points
}

func firstCenters() (centers []center) {
	for _, p := range makePoints(0, clusters) {
		centers = append(centers, center{float64(p.X), float64(p.Y)})
	}
	return centers
}
