package ipc

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

// User returns the effective user ID that the other end had when it connected or listened.
func User(conn *net.UnixConn) (uid int, err error) {
	err = shm.Control(conn, func(fd int) error {
		if kind, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE); err != nil || kind == syscall.SOCK_DGRAM {
			return errclass.Invalid(`the socket cannot tell when the other side is gone; use "unix" or "unixpacket"`)
		}
		credentials, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		if err == nil {
			uid = int(credentials.Uid)
		}
		return os.NewSyscallError("getsockopt", err)
	})
	return uid, err
}

// send returns 0 if the socket is full and wait is not set.
func send(conn *net.UnixConn, data []byte, file *os.File, wait bool) (n int, err error) {
	var rights []byte
	if file != nil {
		if err := shm.Control(file, func(fd int) error { rights = syscall.UnixRights(fd); return nil }); err != nil {
			return 0, err
		}
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var failure error
	err = raw.Write(func(fd uintptr) bool {
		n, failure = syscall.SendmsgN(int(fd), data, rights, nil, syscall.MSG_DONTWAIT|syscall.MSG_NOSIGNAL)
		if errors.Is(failure, syscall.EAGAIN) {
			n, failure = 0, nil
			return !wait
		}
		return true
	})
	if err != nil {
		return 0, err
	}
	return n, os.NewSyscallError("sendmsg", failure)
}

// receive returns the files that arrived even with an error.
func receive(conn *net.UnixConn, data, control []byte) (n int, files []*os.File, err error) {
	n, controlBytes, flags, _, err := conn.ReadMsgUnix(data, control)
	if err != nil {
		return 0, nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:controlBytes])
	for i := range messages {
		fds, _ := syscall.ParseUnixRights(&messages[i]) // It fails for other kinds of control message, which hold nothing.
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "a peer's file"))
		}
	}
	if flags&(syscall.MSG_CTRUNC|syscall.MSG_TRUNC) != 0 {
		err = errclass.Invalid("a message was cut short: it had too many bytes or files, or this process is out of file descriptors")
	}
	return n, files, err
}

func brokenPipe(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

// awaitExit gives a dying process time to finish: its socket may close before the driver has stopped its kernels.
// The wait is bounded, as the process may only have closed the socket, or be in another PID namespace.
func awaitExit(pid int) {
	for deadline := time.Now().Add(time.Second); pid != os.Getpid() && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if err != nil || bytes.Contains(status, []byte("\nState:\tZ")) && bytes.Contains(status, []byte("\nThreads:\t1\n")) {
			return
		}
	}
}
