package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/internal/test/ranktest"
	"github.com/gocudacore/cuda/nccl"
)

func TestMain(m *testing.M) {
	ranktest.StayOnLoopback()
	os.Exit(m.Run())
}

func TestRun(t *testing.T) {
	const points = 2003
	dev := cudatest.Device(t)
	if !dev.IsCPU() {
		_, err := nccl.Version()
		cudatest.SkipIfUnsupported(t, err)
	}
	rank := func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		centers, err := run(ctx, points)
		require.NoError(t, err)
		require.Equal(t, kMeansInGo(makePoints(0, points)), centers)
	}
	t.Run("1", func(t *testing.T) {
		t.Parallel()
		rank(t)
	})
	for _, size := range []int{2, 4} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			cudatest.RequireGPU(t, dev)
			ranktest.Job{Size: size}.Run(t, rank)
		})
	}
}

func kMeansInGo(points []point) []center {
	centers := firstCenters()
	for range steps {
		var sums [clusters]center
		var counts [clusters]float64
		for _, p := range points {
			x, y := float64(p.X), float64(p.Y)
			nearest := 0
			for i, c := range centers {
				if math.Hypot(x-c.X, y-c.Y) < math.Hypot(x-centers[nearest].X, y-centers[nearest].Y) {
					nearest = i
				}
			}
			sums[nearest] = center{sums[nearest].X + x, sums[nearest].Y + y}
			counts[nearest]++
		}
		for i, sum := range sums {
			centers[i] = center{sum.X / counts[i], sum.Y / counts[i]}
		}
	}
	return centers
}
