//go:build cgo

package nvrtc

/*
#cgo LDFLAGS: -lpthread
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include "abi.h"

typedef struct {
	int (*compile)(void *, int, const char *const *);
	void *program;
	int count;
	const char *const *options;
	int status, cancelled, threaded;
	pthread_t thread;
	// parsed is posted whenever NVRTC asks whether to go on, which it first does after parsing, and at the end.
	sem_t parsed;
} rtc_run;

static int rtc_is_cancelled(void *argument, void *reserved) {
	rtc_run *run = argument;
	sem_post(&run->parsed);
	return __atomic_load_n(&run->cancelled, __ATOMIC_RELAXED);
}

static void rtc_cancel(rtc_run *run) { __atomic_store_n(&run->cancelled, 1, __ATOMIC_RELAXED); }

static int rtc_watch(void *set, rtc_run *run) { return ((rtc_set_flow_callback)set)(run->program, rtc_is_cancelled, run); }

static void *rtc_main(void *argument) {
	rtc_run *run = argument;
	run->status = run->compile(run->program, run->count, run->options);
	sem_post(&run->parsed);
	return NULL;
}

// The compiler recurses as deeply as the source nests, and overflowing one of Go's threads would end the process.
// Pages of this stack that are never touched cost nothing.
static void rtc_parse(rtc_run *run) {
	pthread_attr_t attributes;
	sem_init(&run->parsed, 0, 0);
	if (pthread_attr_init(&attributes) == 0) {
		run->threaded = pthread_attr_setstacksize(&attributes, (size_t)512 << 20) == 0 &&
			pthread_create(&run->thread, &attributes, rtc_main, run) == 0;
		pthread_attr_destroy(&attributes);
	}
	if (!run->threaded) rtc_main(run);
	while (sem_wait(&run->parsed) != 0) {} // A signal interrupts it.
}

static int rtc_finish(rtc_run *run) {
	if (run->threaded) pthread_join(run->thread, NULL);
	sem_destroy(&run->parsed);
	return run->status;
}
*/
import "C"

import (
	"context"
	"runtime"
	"unsafe"

	"github.com/gocudacore/cuda/internal/sys/dynlib"
)

// run calls nvrtcCompileProgram and returns its status. The error is ctx's if the call was stopped or never made.
func (c *Compiler) run(ctx context.Context, program unsafe.Pointer, options []string) (C.int, error) {
	var arena dynlib.Strings
	defer arena.Free()
	r := &C.rtc_run{compile: c.api.nvrtcCompileProgram, program: program, count: C.int(len(options)), options: (**C.char)(arena.List(options))}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(r)
	if c.setFlowCallback == nil {
		C.rtc_parse(r)
		return C.rtc_finish(r), nil
	}

	if err := c.check(C.rtc_watch(c.setFlowCallback, r)); err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { C.rtc_cancel(r) })()
	select {
	case c.parsing <- struct{}{}:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	C.rtc_parse(r)
	<-c.parsing
	status := C.rtc_finish(r)
	if status != 0 {
		return status, ctx.Err()
	}
	return status, nil
}
