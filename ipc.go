package cuda

import (
	"context"
	"net"
	"os"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/loan"
	"github.com/gocudacore/cuda/internal/core/memory"
	"github.com/gocudacore/cuda/internal/driver"
)

// A Peer is another process on this host, which buffers are lent to and borrowed from without a copy.
//
// A process that is lent one buffer can read and write the whole of that buffer's [Pool]. Give each party that
// should not see the others' data a pool of its own.
//
// A call that is waiting returns [ErrClosed] when the Peer, or the Device of its stream, is closed.
type Peer struct{ p loan.Peer }

func (p *Peer) core() *loan.Peer { return cast[loan.Peer](p) }

// PeerOptions say who may be at the other end. nil is the same as the zero value.
type PeerOptions struct {
	// AllowUsers lists the IDs of the users that are accepted besides this process's own.
	AllowUsers []int
}

// MaxMessageBytes is the length of the longest message that [Peer.SendMessage] takes.
const MaxMessageBytes = 4096

// NewPeer takes over conn, a connected stream or packet socket whose other end becomes a Peer too. It does not wait
// for that. Another user's process is refused with [fs.ErrPermission]. If NewPeer fails, conn stays the caller's.
func NewPeer(conn *net.UnixConn) (*Peer, error) {
	p, err := loan.NewPeer(conn, nil)
	return cast[Peer](p), failed("NewPeer", err)
}

// NewPeerWith is [NewPeer] with options.
func NewPeerWith(conn *net.UnixConn, opts *PeerOptions) (*Peer, error) {
	p, err := loan.NewPeer(conn, orZero(opts).AllowUsers)
	return cast[Peer](p), failed("NewPeerWith", err)
}

// DialPeer connects to the process that listens at path. While none does it keeps trying, until ctx ends, so the
// two may start in either order.
func DialPeer(ctx context.Context, path string, opts *PeerOptions) (*Peer, error) {
	p, err := loan.Dial(ctx, path, orZero(opts).AllowUsers)
	return cast[Peer](p), failed("DialPeer", err)
}

// Send lends b, which comes from a Shareable [Pool] or is a view of such a buffer. The receiver's stream runs after
// s's work so far, and Send waits for neither. Until [Peer.Reclaim], writing to any part of the buffer here is an
// error. b may instead be closed: its memory is then freed once the loan is returned.
//
// Send blocks only while 4096 loans are outstanding. If the other side is gone the error matches [io.EOF].
func (p *Peer) Send(ctx context.Context, s *Stream, b *Buffer) error {
	return p.core().Send(ctx, "Send", s.core(), b.core(), nil)
}

// SendMessage is Send with up to [MaxMessageBytes] of your own, such as a frame's number, for [Peer.ReceiveMessage].
func (p *Peer) SendMessage(ctx context.Context, s *Stream, b *Buffer, message []byte) error {
	return p.core().Send(ctx, "SendMessage", s.core(), b.core(), message)
}

// Receive waits for the next buffer that the other side sends, and orders s after the sender's work on it. The
// buffer has the sender's type, shape and strides, and may be written. Its Close returns the loan, after the work
// that uses it here.
//
// When the other side has closed or died, the error is [io.EOF] itself. Buffers that were received stay valid. If
// it dies before its work on one is done, s runs on, and its next Sync and a read of the buffer return
// [io.ErrUnexpectedEOF].
func (p *Peer) Receive(ctx context.Context, s *Stream) (*Buffer, error) {
	b, _, err := p.core().Receive(ctx, "Receive", s.core())
	return cast[Buffer](b), err
}

// ReceiveMessage is Receive, and also returns what was given to [Peer.SendMessage].
func (p *Peer) ReceiveMessage(ctx context.Context, s *Stream) (*Buffer, []byte, error) {
	b, message, err := p.core().Receive(ctx, "ReceiveMessage", s.core())
	return cast[Buffer](b), message, err
}

// Reclaim waits until the other side returns a loan of b, closes or dies, and orders s after its work on b and
// after the Send. Each Send needs a Reclaim of its own. If ctx ends first, the loan stands and Reclaim can be
// called again.
//
// If the other side has died with the loan, the error matches [io.ErrUnexpectedEOF]: the loan has ended, and b holds
// whatever had been written. If it dies later, with its work unfinished, s's next Sync and a read of b return that.
func (p *Peer) Reclaim(ctx context.Context, s *Stream, b *Buffer) error {
	return p.core().Reclaim(ctx, "Reclaim", s.core(), b.core())
}

// Close closes the buffers that were received, which returns them, and ends the connection. Buffers that were sent
// stay valid for the other side, and unwritable here, until it returns them, closes or dies.
//
// Close waits until all that was sent is in the socket, and for no stream. Once the work on those buffers is done
// too, as after [Device.Close], the process may exit and they can still be received. If the other process reads
// nothing for 5 seconds, the error matches [os.ErrDeadlineExceeded].
func (p *Peer) Close() error { return failed("Peer.Close", p.core().Close()) }

// A PeerListener accepts Peers on a Unix socket.
type PeerListener struct{ l loan.Listener }

func (l *PeerListener) core() *loan.Listener { return cast[loan.Listener](l) }

// ListenPeers makes a socket at path; one that starts with @ has no file. It replaces a socket that no process has open,
// such as one that a killed process left. Anything else at path is left alone, and the error matches
// [syscall.EADDRINUSE]. Only the process's own user may open the file, unless opts allows others. Every connection's
// user is checked in any case.
func ListenPeers(path string, opts *PeerOptions) (*PeerListener, error) {
	l, err := loan.Listen(path, orZero(opts).AllowUsers)
	return cast[PeerListener](l), failed("ListenPeers", err)
}

// Accept waits for the next process that is allowed. It hangs up on any other.
func (l *PeerListener) Accept(ctx context.Context) (*Peer, error) {
	p, err := l.core().Accept(ctx)
	return cast[Peer](p), failed("Accept", err)
}

// Close removes the socket. Peers that were accepted stay open.
func (l *PeerListener) Close() error { return failed("PeerListener.Close", l.core().Close()) }

// A MemoryHandle names memory to a process that does not use a [Peer]. Nothing counts its users and nothing orders
// their work: the owner must not close the Buffer until every importer has. As after [Buffer.Ptr], the collector does not.
type MemoryHandle struct {
	// Data is the driver's 64 bytes: a CUmemPoolPtrExportData, or a CUipcMemHandle.
	Data []byte
	// Offset is where the array starts in the allocation that Data names.
	Offset int
}

// AllocExportable is [Stream.Alloc] for memory that [Buffer.ExportMemory] can name. It is slower to allocate and to
// free, and takes at least 2 MiB.
func (s *Stream) AllocExportable(t DType, shape ...int) (*Buffer, error) {
	return s.allocate("AllocExportable", loan.Exportable{}, t, shape)
}

// ExportMemory returns the kind of handle that PyTorch and CuPy use, from cuIpcGetMemHandle. The buffer must come
// from [Stream.AllocExportable], or wrap another library's cudaMalloc memory.
func (b *Buffer) ExportMemory() (MemoryHandle, error) {
	h, err := get(b.core(), "ExportMemory", loan.ExportMemory)
	return MemoryHandle(h), err
}

// ImportMemory opens another process's cuIpcGetMemHandle as a row-major array, which must fit in the allocation.
func (d *Device) ImportMemory(h MemoryHandle, t DType, shape ...int) (b *Buffer, err error) {
	imported, err := get(d.core(), "ImportMemory", func(d *core.Device) (*core.Buffer, error) {
		return loan.ImportMemory(d, loan.MemoryHandle(h), t.t, shape)
	})
	return cast[Buffer](imported), err
}

// RecordExportable is [Stream.Record] for an event that another process can wait for, and also returns its
// CUipcEventHandle. Close the Event once that process is done with it. The collector leaves it open.
func (s *Stream) RecordExportable() (*Event, []byte, error) {
	var handle []byte
	e, err := s.makeEvent("RecordExportable", func(w *core.Work) (e *core.Event, err error) {
		e, handle, err = loan.RecordExportable(w)
		return e, err
	})
	if err != nil {
		return nil, nil, err
	}
	e.handle().Expose()
	return e, handle, nil
}

// ImportEvent opens another process's CUipcEventHandle. If that process dies before the event completes, a stream
// that waits for it may wait for ever; a [Peer] has no such danger.
func (d *Device) ImportEvent(handle []byte) (e *Event, err error) {
	return create[Event](d.core(), "ImportEvent", func(d *core.Device) (*core.Event, error) { return loan.ImportEvent(d, handle) })
}

// Export returns a Shareable pool's file descriptor, as cuMemPoolImportFromShareableHandle takes it. It gives
// access to the whole pool. Pass it over a Unix socket or to a child process, and close it.
func (p *Pool) Export() (file *os.File, err error) {
	return get(p.handle(), "Pool.Export", func(p *memory.Pool) (*os.File, error) {
		if err := p.CheckShareable(); err != nil {
			return nil, err
		}
		return p.Driver.Export()
	})
}

// ExportBuffer names one of the pool's buffers to a process that has the pool's file descriptor.
func (p *Pool) ExportBuffer(b *Buffer) (h MemoryHandle, err error) {
	exported, err := get(p.handle(), "Pool.ExportBuffer", func(p *memory.Pool) (loan.MemoryHandle, error) { return loan.ExportPooled(p, b.core()) })
	return MemoryHandle(exported), err
}

// An ImportedPool is another process's pool. It cannot allocate.
type ImportedPool struct {
	h core.Handle[*loan.ImportedPool]
}

func (p *ImportedPool) handle() *core.Handle[*loan.ImportedPool] {
	return cast[core.Handle[*loan.ImportedPool]](p)
}

// ImportPool opens the file descriptor of a pool of DeviceMemory or PinnedMemory. The caller may close file at once.
func (d *Device) ImportPool(file *os.File, kind MemoryKind) (p *ImportedPool, err error) {
	return create[ImportedPool](d.core(), "ImportPool", func(d *core.Device) (*loan.ImportedPool, error) {
		return loan.ImportPool(d, file, driver.MemoryKind(kind))
	})
}

// ImportBuffer opens an allocation of the pool as a row-major array, which must fit in it. Importing one twice is safe.
func (p *ImportedPool) ImportBuffer(h MemoryHandle, t DType, shape ...int) (b *Buffer, err error) {
	imported, err := get(p.handle(), "ImportBuffer", func(p *loan.ImportedPool) (*core.Buffer, error) {
		return p.Import(loan.MemoryHandle(h), t.t, shape)
	})
	return cast[Buffer](imported), err
}

// Close refuses new imports. The pool goes when its last buffer is freed.
func (p *ImportedPool) Close() error { return p.handle().Close() }
