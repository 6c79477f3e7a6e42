package cudatest

import (
	"testing"

	"github.com/gocudacore/cuda"
)

// Benchmark calls enqueue once to warm up and then b.N times. Beside the usual ns/op it reports the time that
// the work took on s, as device-ns/op, and, if one call reads and writes a positive number of bytes, GB/s.
// Device time includes any gaps in which the device waited for the host.
func Benchmark(b *testing.B, s *cuda.Stream, bytes int, enqueue func() error) {
	b.Helper()
	if enqueue == nil {
		b.Fatalf("cudatest: Benchmark needs a function that enqueues the work, but got nil")
	}
	check(b, enqueue())
	check(b, s.Sync())

	b.ResetTimer()
	elapsed, err := s.Time(func() error {
		for range b.N {
			if err := enqueue(); err != nil {
				return err
			}
		}
		return nil
	})
	b.StopTimer()
	check(b, err)

	nanoseconds := float64(elapsed.Nanoseconds()) / float64(b.N)
	b.ReportMetric(nanoseconds, "device-ns/op")
	if bytes > 0 && nanoseconds > 0 {
		b.ReportMetric(float64(bytes)/nanoseconds, "GB/s")
	}
}
