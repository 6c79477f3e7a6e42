package arena

import (
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

// newMapping settles for less than size where address space is short.
func newMapping(size int) (mapping, error) {
	file, err := shm.File("gocuda-memory")
	if err != nil {
		return mapping{}, err
	}
	const unit = 256 << 20
	for size = size / unit * unit; ; size = size / 2 / unit * unit {
		whole := size + size/Granule*2
		var address uintptr
		if err = file.Truncate(int64(whole)); err == nil {
			address, err = mapAnywhere(file, whole)
		}
		if err == nil {
			all := unsafe.Slice((*byte)(unsafe.Add(nil, address)), whole)
			return mapping{file: file, base: driver.Ptr(address), memory: all[:size], table: all[size:]}, nil
		}
		if size <= unit {
			return mapping{}, multierr.Append(errclass.Errorf(errclass.ErrOutOfMemory, "cannot map the CPU device's memory: %w", err), file.Close())
		}
	}
}

// mapAnywhere suggests an address far from where a new process has its program and libraries, and which no closed
// device is likely to have had. The system may choose another.
func mapAnywhere(file *os.File, size int) (uintptr, error) {
	hint := uintptr(uint64(0x1000+rand.IntN(0x4000)) << 32)
	address, _, errno := syscall.Syscall6(syscall.SYS_MMAP, hint, uintptr(size),
		syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED|syscall.MAP_NORESERVE, file.Fd(), 0)
	if errno != 0 {
		return 0, errno
	}
	shm.SkipInCoreDumps(address, size)
	return address, nil
}

// discard gives pages back to the system. It ignores a failure, which only wastes memory.
func (m mapping) discard(offset, bytes int) {
	_ = syscall.Madvise(m.memory[offset:][:bytes], syscall.MADV_REMOVE)
}

func (m mapping) unmap() error {
	var err error
	if _, _, errno := syscall.Syscall(syscall.SYS_MUNMAP, uintptr(m.base), uintptr(len(m.memory)+len(m.table)), 0); errno != 0 {
		err = fmt.Errorf("munmap: %w", errno)
	}
	return multierr.Append(err, m.file.Close())
}
