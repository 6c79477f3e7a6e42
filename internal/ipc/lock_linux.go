package ipc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/gocudacore/cuda/internal/sys/shm"
)

// lockFile excludes other callers with the same path, in any process. The file exists only until unlock. One that a
// killed process left is not locked, and is used again.
func lockFile(path string) (unlock func(), err error) {
	const patience = 5 * time.Second // Its holder may have been stopped.
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
		if err != nil {
			return nil, err
		}
		locked, err := tryLock(file)
		if locked {
			return func() {
				_ = os.Remove(path) // At worst it is used again.
				_ = file.Close()
			}, nil
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("another process has kept %s locked for %v", path, patience)
}

// tryLock reports false if the file is locked, or if its last holder has removed it since it was opened.
func tryLock(file *os.File) (bool, error) {
	err := shm.Control(file, func(fd int) error { return syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) })
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	} else if err != nil {
		return false, &fs.PathError{Op: "flock", Path: file.Name(), Err: err}
	}
	opened, err := file.Stat()
	if err != nil {
		return false, err
	}
	named, err := os.Lstat(file.Name())
	return err == nil && os.SameFile(opened, named), nil
}
