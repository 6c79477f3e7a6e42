//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
	"github.com/gocudacore/cuda/internal/sys/hostmem"
)

const (
	// inlineUpload is the most that the driver copies straight into its command queue. For more, it holds the
	// thread until the stream's earlier work is done.
	inlineUpload = 64 << 10
	// directUpload is the most that one thread copies before others could be woken, so the driver's staging will do.
	directUpload = 3 << 19
)

func (s *stream) Download(dst []byte, src driver.Ptr) error {
	s.awaitCalls()
	return s.c.staging.Download(s, dst, src)
}

// DownloadChunks implements driver.Watcher.
func (s *stream) DownloadChunks(src driver.Ptr, bytes int, take func(offset int, chunk []byte) error) error {
	return s.c.staging.DownloadChunks(s, src, bytes, take)
}

func (s *stream) Upload(dst driver.Ptr, src []byte) error {
	s.awaitCalls()
	return s.send(dst, src, true)
}

// StartUpload implements driver.Watcher.
func (s *stream) StartUpload(dst driver.Ptr, src []byte) error { return s.send(dst, src, false) }

func (s *stream) send(dst driver.Ptr, src []byte, wait bool) error {
	if len(src) > directUpload {
		return s.c.staging.Upload(s, dst, src)
	}
	if err := hostmem.CheckReadable(src); err != nil {
		return err
	}
	status, err := s.upload(dst, src, len(src) > inlineUpload, wait)
	if status == C.GC_BUSY {
		if err = s.Sync(context.Background()); err == nil {
			status, err = s.upload(dst, src, false, wait)
		}
	}
	if err != nil {
		return err
	}
	if done, err := s.c.ready("cuMemcpyHtoDAsync", status); err != nil || !wait || done && s.c.printers.Load() == 0 {
		return err
	}
	return s.Sync(context.Background())
}

func (s *stream) upload(dst driver.Ptr, src []byte, onlyIfIdle, wait bool) (C.CUresult, error) {
	if err := s.makeRoom(); err != nil {
		return 0, err
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.signal == 0 && !s.borrowed {
		s.signal, _ = s.c.takeSignal() // Without one, the driver is asked.
	}
	on, err := s.enter(gate.Work)
	if err != nil {
		return 0, err
	}
	defer s.leave()
	if s.borrowed {
		defer s.awaitRecord()
	}
	s.uploads++
	upload := func(budget C.long) C.CUresult {
		return C.gc_upload(s.c.handle, on, C.CUdeviceptr(dst), chars(src), C.size_t(len(src)), flag(onlyIfIdle),
			C.CUdeviceptr(s.signal), C.uint(s.uploads), budget)
	}
	if !wait {
		return upload(-1), nil
	}
	if status, spun := s.c.trySpinning(context.Background(), upload); spun {
		return status, nil
	}
	// This must not use the limit brief: a full queue blocks the call, and every wait needs that limit.
	return upload(0), nil
}

// CopyBatch implements driver.Batcher.
func (s *stream) CopyBatch(copies []driver.LinearCopy) error {
	const batchesSince = 13000
	n := len(copies)
	if n < 2 || s.id == driver.DefaultStream || s.c.properties.DriverVersion < batchesSince {
		return driver.CopyEach(s, copies)
	}
	dsts, srcs, sizes := make([]C.CUdeviceptr, n), make([]C.CUdeviceptr, n), make([]C.size_t, n)
	for i, c := range copies {
		dsts[i], srcs[i], sizes[i] = C.CUdeviceptr(c.Dst), C.CUdeviceptr(c.Src), C.size_t(c.Bytes)
	}
	attributes := C.CUmemcpyAttributes{srcAccessOrder: C.CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}
	var first C.size_t
	return enqueueOn(s, "cuMemcpyBatchAsync", func(stream C.CUstream) C.CUresult {
		return C.gc_cuMemcpyBatchAsync(s.c.handle, &dsts[0], &srcs[0], &sizes[0], C.size_t(n), &attributes, &first, 1, stream)
	})
}
