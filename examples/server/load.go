package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/gocudacore/cuda/examples/server/internal/disturb"
)

// A load runs in rounds. After each the clients pause, so that what the process holds is measured at rest.
// The first quarter of the rounds warms the caches, and the last round is compared with the end of that.
type load struct {
	duration        time.Duration
	rounds, clients int
	allowed         usage
	// With disturbances it compares latencies instead, and has no rounds.
	disturbances []disturb.Disturbance
}

func newLoad(s settings) (l load, err error) {
	l = load{duration: s.load, rounds: 12, clients: s.clients, allowed: flat}
	if s.disturb == "" {
		return l, nil
	}
	if s.load == 0 {
		return l, errors.New("-disturb needs -load")
	}
	l.disturbances, err = disturb.Choose(s.disturb)
	return l, err
}

func (l load) run(ctx context.Context, sv *server, points [][]float32, out io.Writer) (err error) {
	if most := cap(sv.admitted) / 2; l.clients > most { // An abandoned request counts until the server notices.
		return fmt.Errorf("-clients is %d; want at most half of -max-requests, %d", l.clients, most)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	serving, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- sv.serve(serving, listener) }()
	defer func() {
		stop()
		err = errors.Join(err, <-stopped)
	}()

	var references []reference
	for _, query := range randomPoints(rand.New(rand.NewPCG(2, 2)), 64, sv.index.dims) {
		references = append(references, newReference(points, query))
	}
	counts := new(tally)
	clients := make([]*client, l.clients)
	for i := range clients {
		clients[i] = newClient(fmt.Sprintf("http://%v/search", listener.Addr()), references, uint64(i), counts)
	}
	if len(l.disturbances) > 0 {
		return l.compare(ctx, sv.index.dev, clients, out)
	}
	return l.measure(ctx, sv.index, clients, counts, out)
}

func (l load) measure(ctx context.Context, x *index, clients []*client, counts *tally, out io.Writer) error {
	fmt.Fprintln(out, "seconds  requests ", strings.Join(gauges[:], "  "))
	var loaded time.Duration
	var warm, now usage
	for round := 1; round <= l.rounds; round++ {
		start := time.Now()
		err := runClients(ctx, clients, start.Add(l.duration/time.Duration(l.rounds)))
		loaded += time.Since(start)
		if err == nil {
			now, err = l.measureAtRest(ctx, x, warm, round == l.rounds)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%7.1f  %8d%v\n", loaded.Seconds(), counts.requests(), now)
		if round == (l.rounds+3)/4 {
			warm = now
		}
	}
	fmt.Fprintf(out, "%.0f requests a second from %d clients\n%v\n", float64(counts.requests())/loaded.Seconds(), len(clients), counts)
	if !x.dev.IsCPU() && (warm[gpuMiB] == 0 || now[gpuMiB] == 0) {
		fmt.Fprintln(out, "nvidia-smi does not list this process, so of its GPU memory only the buffers and the pool were measured")
		now[gpuMiB] = 0
	}
	if err := errors.Join(now.growthSince(warm, l.allowed), x.dev.Err()); err != nil {
		return err
	}
	fmt.Fprintln(out, "every answer was right, and nothing grew")
	return nil
}

// runClients stops them all at the first failure.
func runClients(ctx context.Context, clients []*client, end time.Time) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var all sync.WaitGroup
	for _, c := range clients {
		all.Add(1)
		go func() {
			defer all.Done()
			if err := c.run(ctx, end); err != nil {
				fail(err)
			}
		}()
	}
	all.Wait()
	return context.Cause(ctx)
}

// measureAtRest gives abandoned searches and closed connections time to go. On a busy host that can be long, so
// the measurement that decides is repeated while it is too high.
func (l load) measureAtRest(ctx context.Context, x *index, warm usage, decides bool) (now usage, err error) {
	const patience = 10 * time.Second
	for start := time.Now(); ; {
		time.Sleep(50 * time.Millisecond)
		outOfPatience := time.Since(start) > patience
		if len(x.running) > 0 && !outOfPatience {
			continue
		}
		if now, err = measureUsage(x); err != nil || !decides || outOfPatience || now.growthSince(warm, l.allowed) == nil {
			break
		}
	}
	if !x.dev.IsCPU() {
		now[gpuMiB] = measureGPU(ctx)
	}
	return now, err
}
