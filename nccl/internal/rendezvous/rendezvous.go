// Package rendezvous brings a job's ranks together at rank 0 over TCP, and hands each the same payload. The
// connections then stay open, so that a rank that dies is noticed.
package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/nccl/internal/lifetime"
)

// Config describes one rank. All else than Rank must be the same on each.
type Config struct {
	Rank, Size           int
	Address, Secret, Job string
}

// A Session is a rank's connections after the meeting.
type Session struct {
	Payload []byte

	channels []*channel
	lost     context.Context
	lose     context.CancelCauseFunc
	leave    sync.Once
}

// Meet waits for all ranks. Only then does rank 0 call payload, whose result is at most a few kilobytes.
func Meet(ctx context.Context, cfg Config, payload func() ([]byte, error)) (*Session, error) {
	if err := checkAddress(cfg.Address); err != nil {
		return nil, err
	}
	s := &Session{}
	s.lost, s.lose = context.WithCancelCause(context.Background())
	var err error
	if cfg.Rank == 0 {
		err = s.host(ctx, cfg, payload)
	} else {
		err = s.visit(ctx, cfg)
	}
	if err != nil {
		s.Leave(err)
		return nil, err
	}
	return s, nil
}

// Lost ends, with the reason as its cause, when another rank fails or goes without a goodbye. Ranks hear of each
// other through rank 0, and so only until that has left.
func (s *Session) Lost() context.Context { return s.lost }

// Leave closes the connections. Unless failure is nil, the other ranks' sessions are lost with it.
func (s *Session) Leave(failure error) {
	s.leave.Do(func() {
		for _, c := range s.channels {
			c.end(failure)
		}
	})
}

func (s *Session) visit(ctx context.Context, cfg Config) error {
	conn, err := dial(ctx, cfg.Address)
	if err != nil {
		return err
	}
	stop := closeWhenDone(ctx, conn)
	var reply message
	c, err := newChannel(conn, cfg, false)
	if err == nil {
		err = c.send(message{Rank: cfg.Rank, Size: cfg.Size})
	}
	if err == nil {
		reply, err = c.receive()
	}
	switch {
	case !stop():
		err = fmt.Errorf("reached %s, but not all %d ranks did; rank 0's error names the missing: %w",
			cfg.Address, cfg.Size, lifetime.ContextError(ctx))
	case errors.Is(err, errStranger), errors.Is(err, errWrongKey):
		err = fmt.Errorf("%w: what listens at %s is not this job's rank 0: %w", cuda.ErrInvalid, cfg.Address, err)
	case err != nil:
		err = fmt.Errorf("lost rank 0 at %s before all ranks had come: %w", cfg.Address, err)
	case reply.Failure != "":
		err = fmt.Errorf("rank 0 gave up: %s", reply.Failure)
	}
	if err != nil {
		conn.Close()
		return err
	}
	s.Payload, s.channels = reply.Payload, []*channel{c}
	go func() { s.noteEnd(c.awaitEnd(0)) }()
	return nil
}

func (s *Session) noteEnd(end error) {
	if end != nil {
		s.lose(end)
	}
}

// awaitEnd waits for the last word of rank, and returns nil if that is a goodbye or if this side left first.
func (c *channel) awaitEnd(rank int) error {
	m, err := c.receive()
	switch {
	case m.Goodbye, errors.Is(err, net.ErrClosed):
		return nil
	case err != nil:
		return fmt.Errorf("rank %d died, or exited without closing its communicator (%s)", rank, err.Error())
	}
	return fmt.Errorf("rank %d reports: %s", rank, m.Failure)
}

// dial keeps trying, as rank 0 may start last.
func dial(ctx context.Context, address string) (net.Conn, error) {
	var dialer net.Dialer
	reason := "no answer"
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if err == nil {
			return conn, nil
		}
		if ctx.Err() == nil {
			reason = err.Error()
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("rank 0 never listened at %s (%s): %w", address, reason, lifetime.ContextError(ctx))
		case <-time.After(pause):
		}
	}
}

func checkAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 {
		return fmt.Errorf("%w: the rendezvous address is %q; give rank 0's host and a port from 1 to 65535, as in node1:29400",
			cuda.ErrInvalid, address)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("%w: the rendezvous address %q stands for every interface; name the one at which the other ranks reach rank 0",
			cuda.ErrInvalid, address)
	}
	return nil
}
