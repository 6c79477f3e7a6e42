package shm

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/errclass"
)

const (
	closeOnExec, allowSealing      = 1, 2
	addSeals, getSeals             = 1033, 1034
	sealSeal, sealShrink, sealGrow = 1, 2, 4
)

// File returns an empty file that has no name and lives in memory.
func File(label string) (*os.File, error) {
	number, known := map[string]uintptr{"amd64": 319, "arm64": 279}[runtime.GOARCH]
	if !known {
		return nil, errclass.Unsupported("shared memory needs amd64 or arm64, not %s", runtime.GOARCH)
	}
	name, err := syscall.BytePtrFromString(label)
	if err != nil {
		return nil, err
	}
	fd, _, errno := syscall.Syscall(number, uintptr(unsafe.Pointer(name)), closeOnExec|allowSealing, 0)
	if errno != 0 {
		return nil, fmt.Errorf("memfd_create: %w", errno)
	}
	return os.NewFile(fd, label), nil
}

// Sealed returns a sparse file of zeros whose size can never change.
func Sealed(label string, bytes int64) (*os.File, error) {
	file, err := File(label)
	if err != nil {
		return nil, err
	}
	if err = file.Truncate(bytes); err == nil {
		_, err = fcntl(file, addSeals, sealSeal|sealShrink|sealGrow)
	}
	if err != nil {
		return nil, multierr.Append(fmt.Errorf("sealing shared memory: %w", err), file.Close())
	}
	return file, nil
}

// Check makes sure that another process's file has bytes, and will keep them: touching a page that was cut off
// would kill this process.
func Check(file *os.File, bytes int64) error {
	if seals, err := fcntl(file, getSeals, 0); err != nil || seals&sealShrink == 0 {
		return errclass.Invalid("the file is not sealed shared memory")
	}
	info, err := file.Stat()
	if err == nil && info.Size() != bytes {
		return errclass.Invalid("the shared memory has %d bytes, and should have %d", info.Size(), bytes)
	}
	return err
}

// MapCounters checks file and maps it.
func MapCounters(file *os.File, bytes int) (c Counters, err error) {
	if err := Check(file, int64(bytes)); err != nil {
		return nil, err
	}
	err = Control(file, func(fd int) (err error) {
		c, err = syscall.Mmap(fd, 0, bytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED|syscall.MAP_POPULATE)
		return os.NewSyscallError("mmap", err)
	})
	return c, err
}

// Unmap ends the mapping.
func (c Counters) Unmap() error { return os.NewSyscallError("munmap", syscall.Munmap(c)) }

// MapOver puts part of a file in place of what is mapped at address.
func MapOver(address uintptr, bytes int, file *os.File, offset int64) error {
	return Control(file, func(fd int) error {
		_, _, errno := syscall.Syscall6(syscall.SYS_MMAP, address, uintptr(bytes), syscall.PROT_READ|syscall.PROT_WRITE,
			syscall.MAP_SHARED|syscall.MAP_FIXED|syscall.MAP_NORESERVE, uintptr(fd), uintptr(offset))
		if errno != 0 {
			return errclass.Errorf(errclass.ErrOutOfMemory, "cannot map %d bytes of shared memory: %w", bytes, errno)
		}
		SkipInCoreDumps(address, bytes)
		return nil
	})
}

// SkipInCoreDumps keeps a core dump from reading every page of a sparse mapping, and so committing it. Failing to
// say so does no other harm.
func SkipInCoreDumps(address uintptr, bytes int) {
	const dontDump = 16
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, address, uintptr(bytes), dontDump)
}

// Discard gives back the memory of part of a file, which then reads as zeros.
func Discard(file *os.File, offset int64, bytes int) error {
	const keepSize, punchHole = 1, 2
	return Control(file, func(fd int) error {
		return os.NewSyscallError("fallocate", syscall.Fallocate(fd, keepSize|punchHole, offset, int64(bytes)))
	})
}

// Duplicate returns a second descriptor of file, with a life of its own.
func Duplicate(file *os.File) (*os.File, error) {
	fd, err := fcntl(file, syscall.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(fd, file.Name()), nil
}

func fcntl(file *os.File, command, argument uintptr) (result uintptr, err error) {
	err = Control(file, func(fd int) error {
		var errno syscall.Errno
		if result, _, errno = syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), command, argument); errno != 0 {
			return os.NewSyscallError("fcntl", errno)
		}
		return nil
	})
	return result, err
}
