package ipc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"

	"go.uber.org/multierr"
)

// lockSuffix names the file beside a socket's that is locked while the socket is made.
const lockSuffix = ".gocuda-lock"

// A Listener is a listening Unix socket that owns its file.
type Listener struct {
	*net.UnixListener
	path string
	// file is nil for a socket that has none.
	file   fs.FileInfo
	remove sync.Once
}

// Listen makes a socket at path, with a file of that mode unless path starts with @. It replaces a socket's file that
// no process has open, and nothing else.
func Listen(path string, mode fs.FileMode) (_ *Listener, err error) {
	if strings.HasPrefix(path, "@") {
		return bind(path)
	}
	// Without the lock, two processes could find one socket stale, and the second remove what the first put in its place.
	// A plain bind needs it too, as a socket can look stale while it is being made. A caller that cannot have the lock
	// may still bind, but removes nothing.
	unlock, lockErr := lockFile(path + lockSuffix)
	if lockErr == nil {
		defer unlock()
	}
	l, err := bind(path)
	if errors.Is(err, syscall.EADDRINUSE) {
		if err = cmp.Or(checkStale(path), lockErr); err == nil {
			err = os.Remove(path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // Its listener may have just closed.
			return nil, fmt.Errorf("%w: %w", syscall.EADDRINUSE, err)
		}
		l, err = bind(path)
	}
	if err != nil {
		return nil, err
	}
	if l.file, err = os.Lstat(path); err == nil {
		err = os.Chmod(path, mode)
	}
	if err != nil {
		return nil, multierr.Append(err, l.Close())
	}
	return l, nil
}

func bind(path string) (*Listener, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return &Listener{UnixListener: listener, path: path}, nil
}

// checkStale fails unless path is a socket that no process has open.
func checkStale(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s is not a socket: remove it, or choose another path", path)
	}
	// Linux answers a datagram socket with EPROTOTYPE if a stream socket is there, whose listener sees nothing of it.
	// Sandboxes such as gVisor may refuse it either way, so a real connection has the last word.
	for _, network := range []string{"unixgram", "unix"} {
		conn, err := net.DialUnix(network, nil, &net.UnixAddr{Name: path, Net: network})
		if err == nil {
			_ = conn.Close() // Nothing was written.
		}
		switch {
		case err == nil, errors.Is(err, syscall.EPROTOTYPE):
			return fmt.Errorf("a running process has the socket %s open: stop it, or choose another path", path)
		case !errors.Is(err, syscall.ECONNREFUSED):
			return fmt.Errorf("cannot tell whether a process has the socket open: %w", err)
		}
	}
	return nil
}

// Close removes the file, unless another has taken its place.
func (l *Listener) Close() error {
	// This comes first, and once: while the socket is open, Listen leaves its file alone and no other has its inode.
	l.remove.Do(func() {
		if now, err := os.Lstat(l.path); err == nil && os.SameFile(now, l.file) {
			_ = os.Remove(l.path) // The next Listen replaces it.
		}
	})
	return l.UnixListener.Close()
}
