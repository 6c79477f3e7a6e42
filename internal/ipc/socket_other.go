//go:build !linux

package ipc

import (
	"net"
	"os"

	"github.com/gocudacore/cuda/internal/errclass"
)

var errPlatform = errclass.Unsupported("peers need Linux")

// User needs Linux.
func User(*net.UnixConn) (int, error) { return 0, errPlatform }

func send(*net.UnixConn, []byte, *os.File, bool) (int, error)        { return 0, errPlatform }
func receive(*net.UnixConn, []byte, []byte) (int, []*os.File, error) { return 0, nil, errPlatform }
func lockFile(string) (func(), error)                                { return nil, errPlatform }
func brokenPipe(error) bool                                          { return false }
func awaitExit(int)                                                  {}
