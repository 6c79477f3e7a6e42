// Server answers nearest-neighbour searches over HTTP, the way a production service would: each request gets a
// stream and a deadline, the work on the device is bounded, and /healthz reports a lost GPU. The points are random.
//
//	go run ./examples/server -dims 3
//	curl -d '{"queries": [[0.1, 0.2, 0.3]], "k": 2}' 'localhost:8080/search?timeout=500ms'
//	curl localhost:8080/healthz
//
// The server is index.go, request.go and server.go. The files named load*.go test it: with -load, the program
// serves on a free loopback port, sends itself good, bad, late and abandoned requests, checks the answers against
// plain Go, and fails if its memory, threads or descriptors grow.
//
//	go run ./examples/server -load 2m
//
// With -disturb as well, it compares its latency alone with that beside goroutines that compile, open streams and
// drop objects.
//
//	go run ./examples/server -load 14s -disturb all
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/examples/server/internal/disturb"
)

type settings struct {
	address                  string
	points, dims             int
	concurrency, maxRequests int
	timeout                  time.Duration
	load                     time.Duration
	clients                  int
	disturb                  string
}

func main() {
	var s settings
	flag.StringVar(&s.address, "address", "127.0.0.1:8080", "where to listen")
	flag.IntVar(&s.points, "points", 0, "how many points to search (default 100000, or 1000 on the CPU device)")
	flag.IntVar(&s.dims, "dims", 32, "the coordinates of each point")
	flag.IntVar(&s.concurrency, "concurrency", 8, "the most searches on the device at once")
	flag.IntVar(&s.maxRequests, "max-requests", 256, "the most requests in progress; more get status 429")
	flag.DurationVar(&s.timeout, "timeout", 5*time.Second, "the longest that a search may take")
	flag.DurationVar(&s.load, "load", 0, "load a server of its own for this long, report, and exit")
	flag.IntVar(&s.clients, "clients", 32, "how many requests -load keeps in progress")
	flag.StringVar(&s.disturb, "disturb", "", "have -load compare latencies with and without other work: all, or some of "+strings.Join(disturb.Names(), ","))
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := run(ctx, s, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings, out io.Writer) (err error) {
	if err := s.check(); err != nil {
		return err
	}
	test, err := newLoad(s)
	if err != nil {
		return err
	}
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		return err
	}
	// This waits for the kernels of abandoned searches too.
	defer func() { err = errors.Join(err, dev.Close()) }()
	if s.points == 0 {
		if s.points = 100_000; dev.IsCPU() {
			s.points = 1000
		}
	}
	points := randomPoints(rand.New(rand.NewPCG(1, 1)), s.points, s.dims)
	x, err := newIndex(dev, points, s.concurrency)
	if err != nil {
		return err
	}
	sv := &server{index: x, timeout: s.timeout, admitted: make(chan struct{}, s.maxRequests)}
	fmt.Fprintf(out, "%d points of %d dimensions on %v\n", s.points, s.dims, dev)
	if s.load > 0 {
		return test.run(ctx, sv, points, out)
	}
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "listening on http://%v\n", listener.Addr())
	return sv.serve(ctx, listener)
}

func (s settings) check() error {
	const maxDims, maxCoordinates = 4096, 1 << 30
	switch {
	case s.dims < 1 || s.dims > maxDims:
		return fmt.Errorf("-dims is %d; want 1 to %d", s.dims, maxDims)
	case s.points < 0 || s.points > maxCoordinates/s.dims:
		return fmt.Errorf("-points is %d; with %d dimensions, want 1 to %d", s.points, s.dims, maxCoordinates/s.dims)
	case s.concurrency < 1 || s.maxRequests < 1 || s.clients < 1 || s.timeout <= 0 || s.load < 0:
		return errors.New("-concurrency, -max-requests, -clients, -timeout and -load must be above zero")
	}
	return nil
}

// randomPoints are uniform in the unit cube.
func randomPoints(random *rand.Rand, count, dims int) [][]float32 {
	points := make([][]float32, count)
	for i := range points {
		points[i] = make([]float32, dims)
		for d := range dims {
			points[i][d] = random.Float32()
		}
	}
	return points
}
