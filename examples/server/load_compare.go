package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/examples/server/internal/disturb"
)

// compare warms the server up, and measures its latency first alone and then beside the disturbances. They come last
// because what they drop is released later.
func (l load) compare(ctx context.Context, dev *cuda.Device, clients []*client, out io.Writer) error {
	warmUp := l.duration / 10
	if err := runClients(ctx, clients, time.Now().Add(warmUp)); err != nil {
		return err
	}
	phase := func(ctx context.Context, name string, counts *tally) error {
		for _, c := range clients {
			c.tally = counts
		}
		start := time.Now()
		if err := runClients(ctx, clients, start.Add((l.duration-warmUp)/2)); err != nil {
			return err
		}
		fmt.Fprintf(out, "%-10s %.0f requests a second; %d good, answered in %v\n",
			name+":", float64(counts.requests())/time.Since(start).Seconds(), counts.good.count(), &counts.good)
		return nil
	}
	var quiet, disturbed tally
	if err := phase(ctx, "quiet", &quiet); err != nil {
		return err
	}
	report, err := disturb.During(ctx, dev, l.disturbances, func(ctx context.Context) error { return phase(ctx, "disturbed", &disturbed) })
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%severy answer was right, and the 99th percentile was %.2f times the quiet one\n",
		report, disturbed.good.milliseconds(0.99)/quiet.good.milliseconds(0.99))
	return dev.Err()
}
