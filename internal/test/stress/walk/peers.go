package walk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/objects"
)

// A peerPair is both ends of a connection, and a pool to lend from.
type peerPair struct {
	life
	lender, borrower *cuda.Peer
	pool             *cuda.Pool
	// turn keeps each loan to the walker that sent it.
	turn sync.Mutex
}

func (p *peerPair) Close() error { return cuda.Close(p.borrower, p.lender, p.pool) }

func (w *walker) peers() *peerPair {
	home := w.home
	return obtain(w, &home.peers, func() *peerPair {
		p := &peerPair{life: life{owner: &home.life}}
		p.pool = get(w, func() (*cuda.Pool, error) { return home.dev.NewPool(&cuda.PoolOptions{Shareable: true}) }, &home.life)
		var err error
		p.lender, p.borrower, err = objects.ConnectPeers()
		w.allow(err)
		return p
	})
}

// lend has the other side mix a buffer into a copy of itself, on another stream, and takes the result back.
func (w *walker) lend() {
	b, p, key, pair := w.buffer(), w.program(), w.Uint32(), w.peers()
	e := mixing(b.contents, b.contents, key)
	here, there := w.streamFor(e), w.stream()
	pair.turn.Lock()
	defer pair.turn.Unlock()
	ctx, n := context.Background(), len(b.values)
	var lent, borrowed *cuda.Buffer
	err := inTurn(
		func() (err error) { lent, err = here.AllocFrom(pair.pool, cuda.Uint32, n); return err },
		func() error { return here.Copy(lent, b.Buffer) },
		func() error { return pair.lender.Send(ctx, here.Stream, lent) },
		func() (err error) { borrowed, err = pair.borrower.Receive(ctx, there.Stream); return err },
		func() error { return there.Launch(p.mix, cuda.Cover(n), borrowed, borrowed, key, n) },
		func() error { return borrowed.Close() },
		func() error { return pair.lender.Reclaim(ctx, here.Stream, lent) },
		func() error { return here.Copy(b.Buffer, lent) },
	)
	ok := w.allow(hangUpAsClosed(err), &pair.life, &here.life, &there.life, b.life, &p.life)
	w.allow(cuda.Close(lent, borrowed))
	if !ok {
		w.close(&pair.life, pair) // a loan may still be on its way
		panic(refusal{})
	}
	e.apply()
}

// hangUpAsClosed lets the Close of a Peer's other end explain an error.
func hangUpAsClosed(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %w", cuda.ErrClosed, err)
	}
	return err
}

func inTurn(calls ...func() error) error {
	for _, call := range calls {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}
