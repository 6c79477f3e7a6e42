// Ipc passes frames between two processes without copying them. The producer draws into a ring of buffers, and the
// consumer sums each one on its own stream.
//
//	go run ./examples/ipc produce /tmp/frames.sock &
//	go run ./examples/ipc consume /tmp/frames.sock
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
)

const source = `
__global__ void draw(unsigned char *frame, int pixels, int number) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < pixels) frame[i] = (i + 3 * number) % 251;
}

__global__ void brightness(const unsigned char *frame, int pixels, unsigned *sum) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < pixels) atomicAdd(sum, frame[i]);
}`

const height, width, ringSize, frames = 90, 160, 3, 10

func main() {
	roles := map[string]role{"produce": produce, "consume": consume}
	if len(os.Args) != 3 || roles[os.Args[1]] == nil {
		log.Fatal("usage: ipc produce|consume SOCKET")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, roles[os.Args[1]], os.Args[2], os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

type role func(ctx context.Context, s *cuda.Stream, program *cuda.Program, socket string, out io.Writer) error

func run(ctx context.Context, play role, socket string, out io.Writer) (err error) {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(dev))
	program, err := dev.Compile(source, nil)
	if err != nil {
		return err
	}
	return play(ctx, dev.Stream(), program, socket, out)
}

func produce(ctx context.Context, s *cuda.Stream, program *cuda.Program, socket string, _ io.Writer) (err error) {
	draw, err := program.Kernel("draw")
	if err != nil {
		return err
	}
	ring, err := newRing(s)
	if err != nil {
		return err
	}
	listener, err := cuda.ListenPeers(socket, nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(listener))
	peer, err := listener.Accept(ctx)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(peer))

	for number := range frames + ringSize {
		frame := ring[number%ringSize]
		if number >= ringSize {
			if err := peer.Reclaim(ctx, s, frame); err != nil {
				return err
			}
		}
		if number >= frames {
			continue // The last turn of the ring only collects.
		}
		if err := s.Launch(draw, cuda.Cover(frame.Len()), frame, frame.Len(), number); err != nil {
			return err
		}
		if err := peer.SendMessage(ctx, s, frame, binary.AppendUvarint(nil, uint64(number))); err != nil {
			return err
		}
	}
	return nil
}

// newRing leaves the pool and its buffers to the Device's Close.
func newRing(s *cuda.Stream) (ring [ringSize]*cuda.Buffer, err error) {
	pool, err := s.Device().NewPool(&cuda.PoolOptions{Shareable: true})
	for i := 0; i < ringSize && err == nil; i++ {
		ring[i], err = s.AllocFrom(pool, cuda.Uint8, height, width)
	}
	return ring, err
}

func consume(ctx context.Context, s *cuda.Stream, program *cuda.Program, socket string, out io.Writer) (err error) {
	brightness, err := program.Kernel("brightness")
	if err != nil {
		return err
	}
	peer, err := cuda.DialPeer(ctx, socket, nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(peer))

	for {
		frame, message, err := peer.ReceiveMessage(ctx, s)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		sum := []uint32{0}
		// Close gives the frame back to the producer.
		if err := multierr.Append(s.Launch(brightness, cuda.Cover(frame.Len()), frame, frame.Len(), sum), frame.Close()); err != nil {
			return err
		}
		number, _ := binary.Uvarint(message)
		fmt.Fprintf(out, "frame %d: %v, brightness %d\n", number, frame.Shape(), sum[0])
	}
}
