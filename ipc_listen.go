package cuda

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.uber.org/multierr"
)

// A PeerListener accepts Peers on a Unix socket.
type PeerListener struct {
	listener *net.UnixListener
	options  PeerOptions
	// turn is held by the one Accept whose context may set the socket's deadline.
	turn chan struct{}
}

// ListenPeers makes a socket at path, which must not exist; one that starts with @ has no file. Only the process's
// own user may open the file, unless opts allows others. Every connection's user is checked in any case.
func ListenPeers(path string, opts *PeerOptions) (*PeerListener, error) {
	if path == "" {
		return nil, failed("ListenPeers", invalid("the path is empty"))
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, failed("ListenPeers", err)
	}
	l := &PeerListener{listener: listener, turn: make(chan struct{}, 1)}
	mode := fs.FileMode(0o600)
	if opts != nil && len(opts.AllowUsers) > 0 {
		l.options.AllowUsers, mode = slices.Clone(opts.AllowUsers), 0o666
	}
	if !strings.HasPrefix(path, "@") {
		if err := os.Chmod(path, mode); err != nil {
			return nil, failed("ListenPeers", multierr.Append(err, listener.Close()))
		}
	}
	// Go's own finalizer would leave the file. Closing fails only if it was closed already.
	runtime.AddCleanup(l, func(listener *net.UnixListener) { _ = listener.Close() }, listener)
	return l, nil
}

// Accept waits for the next process that is allowed. It hangs up on any other.
func (l *PeerListener) Accept(ctx context.Context) (*Peer, error) {
	p, err := l.accept(ctx)
	if errors.Is(err, net.ErrClosed) {
		err = errClosed("PeerListener")
	}
	return p, failed("Accept", err)
}

func (l *PeerListener) accept(ctx context.Context) (*Peer, error) {
	if l == nil || l.listener == nil || ctx == nil {
		return nil, errZero("PeerListener or context")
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
		conn, err := l.listener.AcceptUnix()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			continue
		} else if err != nil {
			return nil, err
		}
		if p, err := peerOrClose(conn, &l.options); !errors.Is(err, fs.ErrPermission) {
			return p, err
		}
	}
}

// Close removes the socket. Peers that were accepted stay open.
func (l *PeerListener) Close() error {
	if l == nil || l.listener == nil {
		return failed("PeerListener.Close", errZero("PeerListener"))
	}
	if err := l.listener.Close(); !errors.Is(err, net.ErrClosed) {
		return failed("PeerListener.Close", err)
	}
	return nil
}

// DialPeer connects to the process that listens at path. While none does it keeps trying, until ctx ends, so the
// two may start in either order.
func DialPeer(ctx context.Context, path string, opts *PeerOptions) (*Peer, error) {
	p, err := dialPeer(ctx, path, opts)
	return p, failed("DialPeer", err)
}

func dialPeer(ctx context.Context, path string, opts *PeerOptions) (*Peer, error) {
	const retryInterval = 10 * time.Millisecond
	if ctx == nil || path == "" {
		return nil, errZero("context or path")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for {
		// This never waits, and given ctx it could report a timeout in place of why nobody answers.
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
		if err == nil {
			return peerOrClose(conn, opts)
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

func peerOrClose(conn *net.UnixConn, opts *PeerOptions) (*Peer, error) {
	p, err := newPeer(conn, opts)
	if err != nil {
		return nil, multierr.Append(err, conn.Close())
	}
	return p, nil
}
