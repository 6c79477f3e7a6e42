package walk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/gocudacore/cuda"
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
		w.allow(p.connect())
		return p
	})
}

func (p *peerPair) connect() (err error) {
	dir, err := os.MkdirTemp("", "walk")
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "socket")
	listener, err := cuda.ListenPeers(path, nil)
	if err == nil {
		if p.lender, err = cuda.DialPeer(context.Background(), path, nil); err == nil {
			p.borrower, err = listener.Accept(context.Background())
		}
	}
	return cmp.Or(err, cuda.Close(listener), os.RemoveAll(dir))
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
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", cuda.ErrClosed, err)
	}
	ok := w.allow(err, &pair.life, &here.life, &there.life, b.life, &p.life)
	w.allow(cuda.Close(lent, borrowed))
	if !ok {
		w.close(&pair.life, pair) // a loan may still be on its way
		panic(refusal{})
	}
	e.apply()
}

func inTurn(calls ...func() error) error {
	for _, call := range calls {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}
