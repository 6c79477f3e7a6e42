//go:build linux && cgo

package main

/*
#include "../../../nccl/internal/libnccl/abi.h"

#define TYPE(result, name, params) typedef result (*name##_t) params;
GN_FUNCTIONS(TYPE)

static int init_rank(void *f, uintptr_t *comm, int size, gn_id *id, int rank) { return ((ncclCommInitRank_t)f)(comm, size, *id, rank); }
static int destroy(void *f, uintptr_t comm) { return ((ncclCommDestroy_t)f)(comm); }

static int all_reduce(void *f, int times, uintptr_t src, uintptr_t dst, size_t count, uintptr_t comm, uintptr_t stream) {
	enum { FLOAT32 = 7, SUM = 0 };
	int status = 0;
	while (times-- && !status) status = ((ncclAllReduce_t)f)((void *)src, (void *)dst, count, FLOAT32, SUM, comm, stream);
	return status;
}
*/
import "C"

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/bench/measure"
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/nccl"
)

var (
	smallRounds = flag.Int("small", 101, "rounds of 4 KiB")
	largeRounds = flag.Int("large", 21, "rounds of 256 MiB")
	smallBatch  = flag.Int("batch", 200, "calls in each round of 4 KiB")
)

func main() {
	flag.Parse()
	if *smallRounds < 1 || *largeRounds < 1 || *smallBatch < 1 {
		log.Fatal("each count must be at least 1")
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	ctx  context.Context
	s    *cuda.Stream
	comm *nccl.Comm
	// peer is a second communicator of the same ranks, which only C uses.
	peer C.uintptr_t
	c    struct{ initRank, allReduce, destroy unsafe.Pointer }
}

func run() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	cfg, err := nccl.FromEnvironment()
	if err != nil {
		return err
	}
	dev, err := cfg.OpenDevice(nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(dev))
	if dev.IsCPU() {
		return errors.New("this benchmark needs a GPU")
	}
	b := &bench{ctx: ctx, s: dev.Stream()}
	if b.comm, err = nccl.Join(ctx, dev, &cfg); err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(b.comm))
	if err := b.joinFromC(); err != nil {
		return err
	}
	if cfg.Rank == 0 {
		version, err := nccl.Version()
		if err != nil {
			return err
		}
		fmt.Printf("%s, NCCL %s, %d ranks\n", dev.Name(), version, cfg.Size)
	}
	return errors.Join(
		b.compare("4 KiB, host time", 4<<10, *smallRounds, *smallBatch, false),
		b.compare("4 KiB, until done", 4<<10, *smallRounds, *smallBatch, true),
		b.compare("256 MiB, until done", 256<<20, *largeRounds, 1, true),
		check(C.destroy(b.c.destroy, b.peer)))
}

func (b *bench) joinFromC() error {
	lib, err := locate.Open(locate.NCCL)
	if err != nil {
		return err
	}
	if err := lib.Bind(unsafe.Pointer(&b.c), []string{"ncclCommInitRank", "ncclAllReduce", "ncclCommDestroy"}); err != nil {
		return err
	}
	var id nccl.ID
	if b.comm.Rank() == 0 {
		if id, err = nccl.NewID(b.s.Device()); err != nil {
			return err
		}
	}
	shared, err := b.s.Upload(id[:])
	if err != nil {
		return err
	}
	defer shared.Close()
	if err := errors.Join(b.comm.Broadcast(b.ctx, b.s, shared, shared, 0), b.comm.Wait(b.ctx, b.s), b.s.Copy(id[:], shared)); err != nil {
		return err
	}
	var peer C.uintptr_t
	err = b.s.Native(nil, nil, func(uintptr) error {
		return check(C.init_rank(b.c.initRank, &peer, C.int(b.comm.Size()), (*C.gn_id)(unsafe.Pointer(&id)), C.int(b.comm.Rank())))
	})
	b.peer = peer
	return err
}

// compare times C twice, which shows how much of a difference is noise.
func (b *bench) compare(title string, bytes, rounds, batch int, untilDone bool) error {
	src, srcErr := b.s.Alloc(cuda.Float32, bytes/4)
	dst, dstErr := b.s.Alloc(cuda.Float32, bytes/4)
	defer cuda.Close(src, dst)
	if err := errors.Join(srcErr, dstErr, b.s.Fill(src, 1)); err != nil {
		return err
	}
	from, to, count := C.uintptr_t(src.Ptr()), C.uintptr_t(dst.Ptr()), C.size_t(src.Len())
	native := func(cgoCalls, each int) func() error {
		return func() error {
			return b.s.Native(nil, nil, func(stream uintptr) error {
				return measure.Times(cgoCalls, func() error {
					return check(C.all_reduce(b.c.allReduce, C.int(each), from, to, count, b.peer, C.uintptr_t(stream)))
				})()
			})
		}
	}
	fromC := native(1, batch)
	fromGo := measure.Times(batch, func() error { return b.comm.AllReduce(b.ctx, b.s, dst, src, nccl.Sum) })
	wait := func() error { return b.s.SyncContext(b.ctx) }
	contender := func(name string, enqueue func() error) measure.Contender {
		if untilDone {
			return measure.Contender{Name: name, Run: func() error { return errors.Join(enqueue(), wait()) }}
		}
		return measure.Contender{Name: name, Run: enqueue, After: wait}
	}
	contenders := []measure.Contender{contender("C", fromC), contender("Comm.AllReduce", fromGo), contender("C again", fromC)}
	if !untilDone {
		contenders = append(contenders, contender("cgo, unchecked", native(batch, 1)), contender("Native, unchecked", measure.Times(batch, native(1, 1))))
	}
	if b.comm.Rank() == 0 {
		return measure.Compare(title, rounds, batch, contenders...)
	}
	_, err := measure.Medians(rounds, contenders...)
	return err
}

func check(status C.int) error {
	if status != 0 {
		return fmt.Errorf("NCCL returned status %d to C", status)
	}
	return nil
}
