package ipc

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// socketPath is short, as a socket's must be, and alone in its directory.
func socketPath(t *testing.T) string {
	t.Chdir(t.TempDir())
	return "./socket"
}

func listen(t *testing.T, path string) *Listener {
	t.Helper()
	l, err := Listen(path, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// requireServes checks that path leads to l, and that nothing connected earlier.
func requireServes(t *testing.T, l net.Listener, path string) {
	t.Helper()
	client, err := net.Dial("unix", path)
	require.NoError(t, err)
	_, err = io.WriteString(client, "first")
	require.NoError(t, err)
	require.NoError(t, client.Close())
	server, err := l.Accept()
	require.NoError(t, err)
	defer server.Close()
	got, err := io.ReadAll(server)
	require.NoError(t, err)
	require.Equal(t, "first", string(got))
}

func leaveStale(t *testing.T, path string) {
	l, err := bind(path)
	require.NoError(t, err)
	require.NoError(t, l.UnixListener.Close())
}

func TestListenReplacesWhatAKilledProcessLeft(t *testing.T) {
	const variable = "GOCUDA_TEST_CHILD"
	if path := os.Getenv(variable); path != "" {
		listen(t, path)
		fmt.Println("listening")
		_, _ = io.ReadAll(os.Stdin) // until it is killed
		return
	}
	program, err := os.Executable()
	require.NoError(t, err)
	path := socketPath(t)
	child := exec.CommandContext(t.Context(), program, "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+path)
	_, err = child.StdinPipe()
	require.NoError(t, err)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "listening\n", line)

	_, err = Listen(path, 0o600)
	require.ErrorContains(t, err, "a running process has the socket")
	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	require.NoError(t, os.WriteFile(path+lockSuffix, nil, 0o600)) // as if it had died with the lock

	l := listen(t, path)
	requireServes(t, l, path)
	require.NoError(t, l.Close())
	left, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestListenLeavesOpenSocketsAlone(t *testing.T) {
	path := socketPath(t)
	refused := func() {
		t.Helper()
		_, err := Listen(path, 0o600)
		require.ErrorIs(t, err, syscall.EADDRINUSE)
		require.ErrorContains(t, err, "a running process has the socket ./socket open")
	}
	l := listen(t, path)
	refused()
	requireServes(t, l, path)
	require.NoError(t, l.Close())

	// None of these listens, so each refuses a connection as a stale one does.
	for _, kind := range []int{syscall.SOCK_STREAM, syscall.SOCK_SEQPACKET, syscall.SOCK_DGRAM} {
		fd, err := syscall.Socket(syscall.AF_UNIX, kind, 0)
		require.NoError(t, err)
		require.NoError(t, syscall.Bind(fd, &syscall.SockaddrUnix{Name: path}))
		refused()
		require.NoError(t, syscall.Close(fd))
		require.NoError(t, os.Remove(path))
	}
}

func TestListenRemovesOnlySockets(t *testing.T) {
	path := socketPath(t)
	leaveStale(t, "stale")
	for kind, create := range map[fs.FileMode]func() error{
		0:                func() error { return os.WriteFile(path, nil, 0o600) },
		fs.ModeDir:       func() error { return os.Mkdir(path, 0o700) },
		fs.ModeNamedPipe: func() error { return syscall.Mkfifo(path, 0o600) },
		fs.ModeSymlink:   func() error { return os.Symlink("stale", path) },
	} {
		require.NoError(t, create())
		_, err := Listen(path, 0o600)
		require.ErrorIs(t, err, syscall.EADDRINUSE)
		require.ErrorContains(t, err, "./socket is not a socket")
		info, err := os.Lstat(path)
		require.NoError(t, err)
		assert.Equal(t, kind, info.Mode().Type())
		require.NoError(t, os.Remove(path))
	}
}

func TestListenWithoutTheLock(t *testing.T) {
	path := socketPath(t)
	require.NoError(t, os.Mkdir(path+lockSuffix, 0o700)) // Even root cannot open this, as others cannot open a user's lock.
	l := listen(t, path)
	_, err := Listen(path, 0o600)
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	require.ErrorContains(t, err, "a running process has the socket")
	requireServes(t, l, path)
	require.NoError(t, l.Close())

	leaveStale(t, path)
	_, err = Listen(path, 0o600)
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	require.ErrorContains(t, err, lockSuffix)
	assert.FileExists(t, path)
}

// The lock belongs to an open file and not to a process, so goroutines compete as processes do.
func TestOneOfManyThatStartAtOnceListens(t *testing.T) {
	path := socketPath(t)
	for round := range 60 {
		if round%4 != 0 {
			leaveStale(t, path)
		}
		winners := make(chan *Listener, 4)
		var all sync.WaitGroup
		for range cap(winners) {
			all.Add(1)
			go func() {
				defer all.Done()
				if l, err := Listen(path, 0o600); err == nil {
					winners <- l
				} else {
					assert.ErrorContains(t, err, "a running process has the socket")
				}
			}()
		}
		all.Wait()
		require.Len(t, winners, 1)
		l := <-winners
		requireServes(t, l, path)
		require.NoError(t, l.Close())
	}
}

func TestTheLockExcludes(t *testing.T) {
	path := socketPath(t)
	unlock, err := lockFile(path)
	require.NoError(t, err)
	waiter, err := os.Open(path)
	require.NoError(t, err)
	defer waiter.Close()
	locked, err := tryLock(waiter)
	require.NoError(t, err)
	assert.False(t, locked)

	unlock()
	unlock, err = lockFile(path)
	require.NoError(t, err)
	defer unlock()
	locked, err = tryLock(waiter)
	require.NoError(t, err)
	assert.False(t, locked, "its file is no longer the one at path")
}

func TestCloseLeavesASuccessorsSocket(t *testing.T) {
	path := socketPath(t)
	first := listen(t, path)
	require.NoError(t, os.Remove(path))
	second := listen(t, path)
	require.NoError(t, first.Close())
	requireServes(t, second, path)
}
