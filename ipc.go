package cuda

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"runtime"
	"slices"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/ipc"
	"github.com/gocudacore/cuda/internal/ipc/wire"
)

// A Peer is another process on this host, which buffers are lent to and borrowed from without a copy.
//
// A process that is lent one buffer can read and write the whole of that buffer's [Pool]. Give each party that
// should not see the others' data a pool of its own.
//
// A call that is waiting returns [ErrClosed] when the Peer, or the Device of its stream, is closed.
type Peer struct {
	session *ipc.Session
	cleanup runtime.Cleanup
}

// PeerOptions say who may be at the other end. nil is the same as the zero value.
type PeerOptions struct {
	// AllowUsers lists the IDs of the users that are accepted besides this process's own.
	AllowUsers []int
}

// MaxMessageBytes is the length of the longest message that [Peer.SendMessage] takes: 4096.
const MaxMessageBytes = wire.MaxNote

// NewPeer takes over conn, a connected stream or packet socket whose other end becomes a Peer too. It does not wait
// for that. Another user's process is refused with [fs.ErrPermission]. If NewPeer fails, conn stays the caller's.
func NewPeer(conn *net.UnixConn) (*Peer, error) {
	p, err := newPeer(conn, nil)
	return p, failed("NewPeer", err)
}

// NewPeerWith is [NewPeer] with options.
func NewPeerWith(conn *net.UnixConn, opts *PeerOptions) (*Peer, error) {
	p, err := newPeer(conn, opts)
	return p, failed("NewPeerWith", err)
}

func newPeer(conn *net.UnixConn, opts *PeerOptions) (*Peer, error) {
	if conn == nil {
		return nil, errZero("connection")
	}
	user, err := ipc.User(conn)
	if err != nil {
		return nil, err
	}
	if user != os.Geteuid() && (opts == nil || !slices.Contains(opts.AllowUsers, user)) {
		return nil, errclass.Errorf(fs.ErrPermission,
			"the other process belongs to user %d and this one to user %d; PeerOptions.AllowUsers admits others", user, os.Geteuid())
	}
	session, err := ipc.Start(conn)
	if err != nil {
		return nil, err
	}
	p := &Peer{session: session}
	p.cleanup = runtime.AddCleanup(p, func(s *ipc.Session) { go s.Close() }, session)
	return p, nil
}

// Send lends b, which comes from a Shareable [Pool] or is a view of such a buffer. The receiver's stream runs after
// s's work so far, and Send waits for neither. Until [Peer.Reclaim], writing to any part of the buffer here is an
// error. b may instead be closed: its memory is then freed once the loan is returned.
//
// Send blocks only while 4096 loans are outstanding. If the other side is gone the error matches [io.EOF].
func (p *Peer) Send(ctx context.Context, s *Stream, b *Buffer) error {
	return p.send(ctx, "Send", s, b, nil)
}

// SendMessage is Send with up to [MaxMessageBytes] of your own, such as a frame's number, for [Peer.ReceiveMessage].
func (p *Peer) SendMessage(ctx context.Context, s *Stream, b *Buffer, message []byte) error {
	return p.send(ctx, "SendMessage", s, b, message)
}

// Receive waits for the next buffer that the other side sends, and orders s after the sender's work on it. The
// buffer has the sender's type, shape and strides, and may be written. Its Close returns the loan, after the work
// that uses it here.
//
// When the other side has closed or died, the error is [io.EOF] itself. Buffers that were received stay valid. If
// it dies before its work on one is done, s runs on, and its next Sync returns [io.ErrUnexpectedEOF].
func (p *Peer) Receive(ctx context.Context, s *Stream) (*Buffer, error) {
	b, _, err := p.receive(ctx, "Receive", s)
	return b, err
}

// ReceiveMessage is Receive, and also returns what was given to [Peer.SendMessage].
func (p *Peer) ReceiveMessage(ctx context.Context, s *Stream) (*Buffer, []byte, error) {
	return p.receive(ctx, "ReceiveMessage", s)
}

// Reclaim waits until the other side returns a loan of b, closes or dies, and orders s after its work on b and
// after the Send. Each Send needs a Reclaim of its own. If ctx ends first, the loan stands and Reclaim can be
// called again.
func (p *Peer) Reclaim(ctx context.Context, s *Stream, b *Buffer) error {
	const name = "Reclaim"
	if err := p.check(ctx, name, s); err != nil {
		return err
	}
	defer runtime.KeepAlive(p)
	loans, err := b.loansTo(p.session)
	if err != nil {
		return failed(name, err)
	}
	var loan *ipc.Loan
	err = s.untilDeviceCloses(ctx, func(ctx context.Context) (err error) {
		loan, err = p.session.Claim(ctx, loans)
		return err
	})
	if err == nil && loan == nil {
		err = errNotLent
	}
	if err != nil {
		return failed(name, err)
	}
	w, err := s.begin(name)
	if err == nil {
		err = w.end(w.reclaim(b, loan))
	}
	loan.Finish(err == nil)
	return err
}

// Close closes the buffers that were received, which returns them, and ends the connection. Buffers that were sent
// stay valid for the other side, and unwritable here, until it returns them, closes or dies.
//
// Close waits until all that was sent is in the socket, and for no stream. Once the work on those buffers is done
// too, as after [Device.Close], the process may exit and they can still be received. If the other process reads
// nothing for 5 seconds, the error matches [os.ErrDeadlineExceeded].
func (p *Peer) Close() error {
	if p == nil || p.session == nil {
		return failed("Peer.Close", errZero("Peer"))
	}
	p.cleanup.Stop()
	if !p.session.Close() {
		return nil
	}
	return failed("Peer.Close", p.session.Flush())
}

func (p *Peer) send(ctx context.Context, name string, s *Stream, b *Buffer, message []byte) error {
	if err := p.check(ctx, name, s); err != nil {
		return err
	}
	defer runtime.KeepAlive(p)
	if len(message) > MaxMessageBytes {
		return failed(name, invalid("the message has %d bytes, and may have %d", len(message), MaxMessageBytes))
	}
	if err := s.untilDeviceCloses(ctx, p.session.Admit); err != nil {
		return failed(name, explainEOF(err))
	}
	lent := false
	w, err := s.begin(name)
	if err == nil {
		err = w.lend(p.session, b, message)
		lent = err == nil
		err = w.end(explainEOF(err))
	}
	if !lent {
		p.session.Withdraw()
	}
	return err
}

func (p *Peer) receive(ctx context.Context, name string, s *Stream) (*Buffer, []byte, error) {
	if err := p.check(ctx, name, s); err != nil {
		return nil, nil, err
	}
	var offer *ipc.Offer
	err := s.untilDeviceCloses(ctx, func(ctx context.Context) (err error) {
		offer, err = p.session.Next(ctx)
		return err
	})
	if errors.Is(err, io.EOF) {
		return nil, nil, io.EOF
	} else if err != nil {
		return nil, nil, failed(name, err)
	}
	w, err := s.begin(name)
	if err != nil {
		p.session.PutBack(offer)
		return nil, nil, err
	}
	b, err := w.endWith(w.borrow(p, offer))
	if errors.Is(err, io.EOF) {
		return nil, nil, io.EOF
	} else if err != nil {
		return nil, nil, err
	}
	return b, offer.Note, nil
}

// check is for before a wait, during which s is not held, so that its Device can close.
func (p *Peer) check(ctx context.Context, name string, s *Stream) error {
	switch {
	case p == nil || p.session == nil:
		return failed(name, errZero("Peer"))
	case ctx == nil:
		return failed(name, errZero("context"))
	case errors.Is(p.session.Err(), ipc.ErrClosed):
		return failed(name, ipc.ErrClosed)
	}
	w, err := s.begin(name)
	if err != nil {
		return err
	}
	return w.end(w.refuseCapture("a hand-over between processes"))
}

// untilDeviceCloses runs a wait that ends with ctx, and also ends it when s's Device closes.
func (s *Stream) untilDeviceCloses(ctx context.Context, wait func(context.Context) error) error {
	either, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.q.dev.closing, cancel)()
	err := wait(either)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return errClosed("Device")
	}
	return err
}

func explainEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the other process has closed its Peer or died: %w", err)
	}
	return err
}

// wireName identifies the device to another process, whose GPUs may be numbered differently.
func (d *Device) wireName() string {
	if d.IsCPU() {
		return "cpu"
	}
	return d.properties.UUID
}
