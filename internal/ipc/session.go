// Package ipc tracks the state of a connection over which two processes lend each other memory: what is lent, what the other
// side has mapped, and which fences are pending. It touches no device.
package ipc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/ipc/wire"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

// A Session is one end of a connection. After either side's Goodbye it lasts until nothing is lent, mapped or
// pending, so that the end of the connection always means that the other side needs nothing more, or is dead.
type Session struct {
	// Cache holds what devices need for the fences, and is closed at the end.
	Cache
	link link
	// room has an element for each loan that is not returned.
	room chan struct{}
	// stopped is closed when no more can be lent.
	stopped chan struct{}

	mu      sync.Mutex
	changed chan struct{} // nil unless somebody waits
	// callbacks are run by unlock, once mu is released.
	callbacks []func()

	closed, heardGoodbye bool
	// ended is io.EOF, or what went wrong.
	ended error
	pid   int

	ours, theirs table
	issued       []uint32 // the last value promised for each of our slots
	cursor       int
	pending      []*Fence
	sweeper      *time.Timer // set while a sweep is due

	lender
	borrower
}

// The limits of a session, in each direction.
const (
	MaxLoans = 4096
	maxPools = 256
)

// ErrClosed is the result of using a Session after Close.
var ErrClosed = errclass.Errorf(errclass.ErrClosed, "the Peer is closed")

// Start takes over conn, unless it fails. It does not wait for the other side.
func Start(conn *net.UnixConn) (*Session, error) {
	file, err := shm.Sealed("gocuda-fences", FenceBytes)
	if err != nil {
		return nil, err
	}
	s := &Session{room: make(chan struct{}, MaxLoans), stopped: make(chan struct{}), lender: newLender(), borrower: newBorrower()}
	if err := s.ours.open(file); err != nil {
		return nil, err
	}
	theirCopy, err := shm.Duplicate(file)
	if err = multierr.Append(err, conn.SetDeadline(time.Time{})); err != nil {
		closeFiles(theirCopy)
		s.ours.close()
		return nil, err
	}
	s.link.conn, s.link.failed = conn, s.fail
	s.post(&wire.Hello{PID: uint32(os.Getpid())}, theirCopy)
	go s.listen()
	return s, nil
}

func (s *Session) listen() {
	err := s.link.read(s.handle)
	s.mu.Lock()
	pid, inUse := s.pid, s.ended == nil && len(s.loans) > 0
	s.mu.Unlock()
	if inUse && errors.Is(err, io.EOF) {
		awaitExit(pid)
	}
	s.fail(err)
}

func (s *Session) handle(m wire.Message, file *os.File) error {
	s.mu.Lock()
	defer s.unlock()
	_, hello := m.(*wire.Hello)
	if s.ended != nil || hello != (s.theirs.file == nil) {
		closeFiles(file)
		return errclass.Invalid("a Hello must come first, and only once")
	}
	switch m := m.(type) {
	case *wire.Hello:
		s.pid = int(m.PID)
		return s.theirs.open(file)
	case *wire.Pool:
		return s.onPool(m, file)
	case *wire.Block:
		return s.onBlock(m)
	case *wire.Loan:
		return s.onLoan(m)
	case *wire.Return:
		return s.onReturn(m)
	case *wire.Forget:
		s.dropBlock(m.Block)
	case *wire.Forgotten:
		s.onForgotten(m.Block)
	case *wire.DropPool:
		s.dropPool(m.ID)
	case *wire.Goodbye:
		s.heardGoodbye = true
		s.stop()
	}
	return nil
}

// post sends m and takes over file. m's fields must be in range, or the session fails.
func (s *Session) post(m wire.Message, file *os.File) {
	data, err := wire.Encode(m)
	if err != nil {
		closeFiles(file)
		go s.fail(err)
		return
	}
	s.link.post(data, file)
}

// Close returns what was borrowed. What was lent stays so until the other side returns it, or dies.
func (s *Session) Close() (first bool) {
	s.mu.Lock()
	defer s.unlock()
	if s.closed {
		return false
	}
	s.closed = true
	s.stop()
	s.declineInbox()
	for o := range s.taken {
		if o.recall != nil {
			s.callbacks = append(s.callbacks, o.recall)
		}
	}
	for l := range s.unfinished {
		if l.settled {
			s.settle(l)
		}
	}
	s.post(&wire.Goodbye{}, nil)
	return true
}

// Flush waits until the messages so far are in the socket, where they outlive this process, or the other side is gone.
func (s *Session) Flush() error { return s.link.flush(flushTime) }

// stop refuses new loans, and lets go of each mapping as soon as it is unused.
func (s *Session) stop() {
	select {
	case <-s.stopped:
	default:
		close(s.stopped)
	}
	for id := range s.remoteBlocks {
		s.dropBlock(id)
	}
	for id := range s.remotePools {
		s.dropPool(id)
	}
	s.wake()
}

func (s *Session) fail(err error) {
	if !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the connection was dropped: %w", err)
	}
	s.mu.Lock()
	defer s.unlock()
	s.end(err, false)
}

func (s *Session) end(cause error, flush bool) {
	if s.ended != nil {
		return
	}
	s.ended = cause
	s.link.close(flush)
	s.breakFences()
	s.endLending()
	// After an orderly Goodbye, the loans in the inbox stay available to Next.
	if !s.heardGoodbye || !errors.Is(cause, io.EOF) {
		s.declineInbox()
	}
	s.stop()
	s.ours.close()
	s.theirs.close()
	go s.closeAll()
}

// unlock ends a session that has nothing left to do, and runs the callbacks that came due.
func (s *Session) unlock() {
	if (s.closed || s.heardGoodbye) && len(s.loans)+len(s.blocks)+len(s.inbox)+len(s.taken)+s.mapped+len(s.pending) == 0 {
		s.end(io.EOF, true)
	}
	callbacks := s.callbacks
	s.callbacks = nil
	s.mu.Unlock()
	for _, f := range callbacks {
		f()
	}
}

// Err says why nothing more can be lent, or is nil.
func (s *Session) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusal()
}

func (s *Session) refusal() error {
	switch {
	case s.closed:
		return ErrClosed
	case s.ended != nil:
		return s.ended
	case s.heardGoodbye:
		return io.EOF
	}
	return nil
}

// await returns with the lock held, as it was called, once ready is true or there is an error.
func (s *Session) await(ctx context.Context, ready func() bool) error {
	for {
		if s.closed {
			return ErrClosed
		}
		if err := ctx.Err(); err != nil || ready() {
			return err
		}
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
}

func (s *Session) wake() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}
