package loan

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/ipc"
)

// A Listener accepts Peers on a Unix socket.
type Listener struct {
	listener   *ipc.Listener
	allowUsers []int
	// turn is held by the one Accept whose context may set the socket's deadline.
	turn chan struct{}
}

var errEmptyPath = errclass.Invalid("the path is empty")

// Listen makes a socket at path, whose file only this user can open unless others are allowed.
func Listen(path string, allowUsers []int) (*Listener, error) {
	if path == "" {
		return nil, errEmptyPath
	}
	mode := fs.FileMode(0o600)
	if len(allowUsers) > 0 {
		mode = 0o666
	}
	listener, err := ipc.Listen(path, mode)
	if err != nil {
		return nil, err
	}
	l := &Listener{listener, slices.Clone(allowUsers), make(chan struct{}, 1)}
	// Go's own finalizer would leave the file. Closing fails only if it was closed already.
	runtime.AddCleanup(l, func(listener *ipc.Listener) { _ = listener.Close() }, listener)
	return l, nil
}

// Accept waits for the next process that is allowed.
func (l *Listener) Accept(ctx context.Context) (*Peer, error) {
	switch {
	case l == nil || l.listener == nil:
		return nil, errclass.Zero("PeerListener")
	case ctx == nil:
		return nil, errclass.Nil("context")
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// Setting a deadline fails only on a closed listener, which AcceptUnix reports.
	defer context.AfterFunc(ctx, func() { _ = l.listener.SetDeadline(time.Now()) })()
	for {
		// An earlier call's context may set the deadline late, so a timeout alone means nothing.
		_ = l.listener.SetDeadline(time.Time{})
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		switch conn, err := l.listener.AcceptUnix(); {
		case errors.Is(err, os.ErrDeadlineExceeded):
		case errors.Is(err, net.ErrClosed):
			return nil, errclass.Closed("PeerListener")
		case err != nil:
			return nil, err
		default:
			if p, err := peerOrClose(conn, l.allowUsers); !errors.Is(err, fs.ErrPermission) {
				return p, err
			}
		}
	}
}

// Close removes the socket.
func (l *Listener) Close() error {
	if l == nil || l.listener == nil {
		return errclass.Zero("PeerListener")
	}
	if err := l.listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// Dial keeps trying to connect to path until ctx ends.
func Dial(ctx context.Context, path string, allowUsers []int) (*Peer, error) {
	const retryInterval = 10 * time.Millisecond
	switch {
	case ctx == nil:
		return nil, errclass.Nil("context")
	case path == "":
		return nil, errEmptyPath
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	for {
		// This never waits, and given ctx it could report a timeout in place of why nobody answers.
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
		if err == nil {
			return peerOrClose(conn, allowUsers)
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, syscall.EAGAIN) {
			return nil, err
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return nil, multierr.Append(ctx.Err(), err)
		}
	}
}

func peerOrClose(conn *net.UnixConn, allowUsers []int) (*Peer, error) {
	p, err := NewPeer(conn, allowUsers)
	if err != nil {
		return nil, multierr.Append(err, conn.Close())
	}
	return p, nil
}
