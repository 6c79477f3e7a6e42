package worker

import (
	"encoding/binary"
	"fmt"

	"github.com/gocudacore/cuda/internal/driver/cpu/arena"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

// Overlay maps in the worker what this process has mapped.
func (w *Worker) Overlay(o arena.Overlay) error {
	return shm.Control(o.File, func(fd int) error {
		if o.File == w.config.Arena.File() {
			fd = -1 // Only mappings of one open file merge again, and a process may have only so many.
		}
		payload, err := binary.Append(nil, binary.LittleEndian, [4]int64{int64(o.Base), int64(o.Bytes), o.Offset, int64(fd)})
		if err != nil {
			return err
		}
		reply, err := w.request(kindOverlay, payload)
		if len(reply) > 0 {
			return fmt.Errorf("mapping shared memory in the worker: %s", reply)
		}
		return err
	})
}
