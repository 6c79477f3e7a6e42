package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/nccl/internal/lifetime"
)

// A client is a connection to rank 0 that has proved that it knows the secret.
type client struct {
	*channel
	rank, size int
}

// A meeting is rank 0's state until all the other ranks have connected.
type meeting struct {
	Config
	session            *Session
	arrived, departed  chan *client
	refused, listenErr chan error
	// over ends with the meeting. present is not changed after that.
	over    context.Context
	present map[int]*client
}

func (s *Session) host(ctx context.Context, cfg Config, payload func() ([]byte, error)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Address)
	if err != nil {
		return fmt.Errorf("rank 0 cannot listen at %s, which must be a free port on its own host: %w", cfg.Address, err)
	}
	over, end := context.WithCancel(context.Background())
	m := &meeting{
		Config: cfg, session: s, over: over, present: map[int]*client{},
		arrived: make(chan *client), departed: make(chan *client), refused: make(chan error), listenErr: make(chan error, 1),
	}
	go m.accept(listener)
	err = m.gather(ctx)
	// Close the listener before any rank gets the payload, so that a rank's next Meet at this address cannot reach it.
	listener.Close()
	end()
	for _, g := range m.present {
		s.channels = append(s.channels, g.channel)
	}
	if err != nil {
		return err
	}
	if s.Payload, err = payload(); err != nil {
		return err
	}
	for rank, g := range m.present {
		if err := g.send(message{Payload: s.Payload}); err != nil {
			return fmt.Errorf("lost rank %d: %w", rank, err)
		}
	}
	return nil
}

func (m *meeting) gather(ctx context.Context) error {
	refusal := ""
	for len(m.present) < m.Size-1 {
		select {
		case g := <-m.arrived:
			if err := m.admit(g); err != nil {
				g.end(err)
				return err
			}
		case g := <-m.departed: // It may come again.
			delete(m.present, g.rank)
			g.conn.Close()
		case err := <-m.refused:
			refusal = "; " + err.Error()
		case err := <-m.listenErr:
			return fmt.Errorf("listening at %s: %w", m.Address, err)
		case <-ctx.Done():
			return fmt.Errorf("of %d ranks, %s never came to %s, or left again%s: %w",
				m.Size, m.missing(), m.Address, refusal, lifetime.ContextError(ctx))
		}
	}
	return nil
}

func (m *meeting) admit(g *client) error {
	switch {
	case g.size != m.Size || g.rank < 1 || g.rank >= m.Size:
		return fmt.Errorf("%w: a process came as rank %d of %d, but rank 0 has a size of %d", cuda.ErrInvalid, g.rank, g.size, m.Size)
	case m.present[g.rank] != nil:
		return fmt.Errorf("%w: two processes came as rank %d; give each its own rank, and each job its own address", cuda.ErrInvalid, g.rank)
	}
	m.present[g.rank] = g
	go func() {
		end := g.awaitEnd(g.rank)
		if !post(m, m.departed, g) {
			m.session.noteEnd(end)
		}
	}()
	return nil
}

func (m *meeting) missing() string {
	const shown = 16
	var ranks []string
	for rank := 1; rank < m.Size && len(ranks) < shown; rank++ {
		if m.present[rank] == nil {
			ranks = append(ranks, strconv.Itoa(rank))
		}
	}
	if more := m.Size - 1 - len(m.present) - len(ranks); more > 0 {
		ranks = append(ranks, fmt.Sprintf("and %d more", more))
	}
	return "rank " + strings.Join(ranks, ", ")
}

func (m *meeting) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			m.listenErr <- err
			return
		}
		go m.handshake(conn)
	}
}

// handshake runs on its own goroutine, so that a connection that sends nothing delays no other.
func (m *meeting) handshake(conn net.Conn) {
	stop := closeWhenDone(m.over, conn)
	g, err := m.identify(conn)
	if stop() && err == nil && post(m, m.arrived, g) {
		return
	}
	if err != nil {
		post(m, m.refused, fmt.Errorf("a connection from %s was refused: %w", conn.RemoteAddr(), err))
	}
	conn.Close()
}

func (m *meeting) identify(conn net.Conn) (*client, error) {
	if err := conn.SetDeadline(time.Now().Add(exchangeTimeout)); err != nil {
		return nil, err
	}
	c, err := newChannel(conn, m.Config, true)
	if err != nil {
		return nil, err
	}
	hello, err := c.receive()
	if errors.Is(err, errWrongKey) {
		_ = c.send(lastMessage(err)) // The client cannot decrypt this either, and so reports the mismatch.
	}
	if err != nil {
		return nil, err
	}
	return &client{channel: c, rank: hello.Rank, size: hello.Size}, conn.SetDeadline(time.Time{})
}

// post sends value to gather, and reports false if the meeting is over.
func post[T any](m *meeting, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-m.over.Done():
		return false
	}
}
