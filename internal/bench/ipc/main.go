// Ipc times hand-overs to another process, which is this program again. peers.py does the same through
// torch.multiprocessing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/bench/measure"
)

var (
	borrowFrom = flag.String("borrow", "", "be the other process, and dial this socket")
	large      = flag.Int("large", 1<<30, "bytes in the larger buffer")
	handOvers  = flag.Int("handovers", 100_000, "round trips in the test for leaks")
)

// What a message asks of the borrower, besides returning the buffer.
const write, reportUsage = "w", "u"

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(dev))
	if *borrowFrom != "" {
		return borrow(ctx, dev.Stream())
	}
	socket := fmt.Sprint("@gocuda-bench-", os.Getpid())
	listener, err := cuda.ListenPeers(socket, nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(listener))
	other := exec.Command(os.Args[0], "-borrow", socket)
	other.Stdout, other.Stderr = os.Stdout, os.Stderr
	if err := other.Start(); err != nil {
		return err
	}
	l := &lender{ctx: ctx, s: dev.Stream()}
	if l.peer, err = listener.Accept(ctx); err != nil {
		return err
	}
	fmt.Println(dev)
	return multierr.Combine(l.measure(), l.peer.Close(), other.Wait())
}

func borrow(ctx context.Context, s *cuda.Stream) error {
	peer, err := cuda.DialPeer(ctx, *borrowFrom, nil)
	for err == nil {
		var b *cuda.Buffer
		var message []byte
		if b, message, err = peer.ReceiveMessage(ctx, s); err != nil {
			break
		}
		switch string(message) {
		case write:
			err = touch(s, b)
		case reportUsage:
			err = printUsage("borrower")
		}
		err = multierr.Append(err, b.Close())
	}
	if errors.Is(err, io.EOF) {
		return peer.Close()
	}
	return err
}

func touch(s *cuda.Stream, b *cuda.Buffer) error {
	first, err := b.Slice(0, 1)
	if err != nil {
		return err
	}
	return s.Fill(first, 1)
}

type lender struct {
	ctx  context.Context
	s    *cuda.Stream
	peer *cuda.Peer
}

func (l *lender) roundTrip(b *cuda.Buffer, message string) error {
	if err := l.peer.SendMessage(l.ctx, l.s, b, []byte(message)); err != nil {
		return err
	}
	return l.peer.Reclaim(l.ctx, l.s, b)
}

func (l *lender) measure() error {
	const rounds, batch = 21, 50
	pool, err := l.s.Device().NewPool(&cuda.PoolOptions{Shareable: true})
	if err != nil {
		return err
	}
	// Trimming has the other side unmap a closed buffer, once that has reached the pool.
	trim := func() error {
		time.Sleep(time.Millisecond)
		return pool.Trim(0)
	}
	var b *cuda.Buffer
	var bare, written, fresh, unmapped []measure.Contender
	for _, bytes := range []int{1 << 20, *large} {
		if b, err = l.s.AllocFrom(pool, cuda.Float32, bytes/4); err != nil {
			return err
		}
		b, name := b, fmt.Sprint(bytes>>20, " MiB")
		bare = append(bare, measure.Contender{Name: name, Run: measure.Times(batch, func() error { return l.roundTrip(b, "") })})
		written = append(written, measure.Contender{Name: name, Run: measure.Times(batch, func() error {
			return multierr.Combine(touch(l.s, b), l.roundTrip(b, write), l.s.Sync())
		})})
		lendNew := func() error {
			b, err := l.s.AllocFrom(pool, cuda.Float32, bytes/4)
			if err != nil {
				return err
			}
			return multierr.Append(l.roundTrip(b, ""), b.Close())
		}
		fresh = append(fresh, measure.Contender{Name: name, Run: measure.Times(batch, lendNew)})
		unmapped = append(unmapped, measure.Contender{Name: name, Run: lendNew, After: trim})
	}
	return multierr.Combine(
		measure.Compare("Send to Reclaim", rounds, batch, bare...),
		measure.Compare("with a write on each side, and Sync", rounds, batch, written...),
		measure.Compare("a new buffer each time", rounds, batch, fresh...),
		trim(),
		measure.Compare("a new buffer that must be mapped", rounds, 1, unmapped...),
		l.soak(b),
	)
}

func (l *lender) soak(b *cuda.Buffer) error {
	usage := func() error { return multierr.Append(printUsage("lender"), l.roundTrip(b, reportUsage)) }
	fmt.Println("before and after", *handOvers, "round trips")
	return multierr.Combine(usage(), measure.Times(*handOvers, func() error { return l.roundTrip(b, "") })(), usage())
}

func printUsage(who string) error {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	files, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	fmt.Printf("  %-8s %d files, %d goroutines, %d KiB of heap, %d MiB resident\n",
		who, len(files), runtime.NumGoroutine(), m.HeapAlloc>>10, resident*os.Getpagesize()>>20)
	return err
}
