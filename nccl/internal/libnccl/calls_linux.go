//go:build cgo

package libnccl

/*
#include "abi.h"

#define FIELD(result, name, params) result (*name) params;
typedef struct { GN_FUNCTIONS(FIELD) } gn_table;
static gn_table nccl;

#define NAME(result, name, params) #name " "
static const char *gn_names(void) { return GN_FUNCTIONS(NAME); }
static void *gn_slots(void) { return &nccl; }

typedef struct {
	uintptr_t src, dst, count, comm, stream;
	int32_t function, type, op, peer;
} gn_call;

static int gn_enqueue(const gn_call *c) {
	void *src = (void *)c->src, *dst = (void *)c->dst;
	switch (c->function) {
	case 0: return nccl.ncclAllReduce(src, dst, c->count, c->type, c->op, c->comm, c->stream);
	case 1: return nccl.ncclReduce(src, dst, c->count, c->type, c->op, c->peer, c->comm, c->stream);
	case 2: return nccl.ncclReduceScatter(src, dst, c->count, c->type, c->op, c->comm, c->stream);
	case 3: return nccl.ncclBroadcast(src, dst, c->count, c->type, c->peer, c->comm, c->stream);
	case 4: return nccl.ncclAllGather(src, dst, c->count, c->type, c->comm, c->stream);
	case 5: return nccl.ncclSend(src, c->count, c->type, c->peer, c->comm, c->stream);
	default: return nccl.ncclRecv(dst, c->count, c->type, c->peer, c->comm, c->stream);
	}
}

static int gn_enqueue_all(const gn_call *calls, size_t n) {
	if (n == 1) return gn_enqueue(calls);
	int status = nccl.ncclGroupStart();
	if (status) return status;
	for (size_t i = 0; i < n && !status; i++) status = gn_enqueue(calls + i);
	int ended = nccl.ncclGroupEnd();
	return status ? status : ended;
}

static const char *gn_describe(int status) { return nccl.ncclGetErrorString(status); }
static const char *gn_last_error(void) { return nccl.ncclGetLastError(0); }
static int gn_new_id(gn_id *id) { return nccl.ncclGetUniqueId(id); }
static int gn_init(uintptr_t *comm, int size, gn_id *id, int rank) { return nccl.ncclCommInitRank(comm, size, *id, rank); }
static int gn_split(uintptr_t comm, int color, int key, uintptr_t *part) { return nccl.ncclCommSplit(comm, color, key, part, 0); }
static int gn_size(uintptr_t comm, int *size) { return nccl.ncclCommCount(comm, size); }
static int gn_rank(uintptr_t comm, int *rank) { return nccl.ncclCommUserRank(comm, rank); }
static int gn_abort(uintptr_t comm) { return nccl.ncclCommAbort(comm); }
static int gn_destroy(uintptr_t comm) { return nccl.ncclCommDestroy(comm); }
static int gn_group_start(void) { return nccl.ncclGroupStart(); }
static int gn_group_end(void) { return nccl.ncclGroupEnd(); }

static int gn_async_error(uintptr_t comm) {
	int state = 0, status = nccl.ncclCommGetAsyncError(comm, &state);
	return status ? status : state;
}
*/
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// A Call is passed to C without conversion. This compiles only if its size is that of gn_call.
var _ [C.sizeof_gn_call]byte = [unsafe.Sizeof(Call{})]byte{}

var opened struct {
	sync.Mutex
	version int
}

// Open loads NCCL and returns its version. It must succeed before anything else here is called.
func Open() (version int, err error) {
	opened.Lock()
	defer opened.Unlock()
	if opened.version != 0 {
		return opened.version, nil
	}
	lib, err := locate.Open(locate.NCCL)
	if err != nil {
		return 0, err
	}
	if version, err = lib.QueryInt("ncclGetVersion"); err != nil {
		return 0, err
	}
	if version < oldestVersion {
		return 0, fmt.Errorf("%w: %s is NCCL %s, and %s or later is needed; install a newer one and put its prefix in GOCUDA_PATH",
			cuda.ErrNotSupported, lib.Path(), FormatVersion(version), FormatVersion(oldestVersion))
	}
	if err := lib.Bind(C.gn_slots(), strings.Fields(C.GoString(C.gn_names()))); err != nil {
		return 0, err
	}
	opened.version = version
	return version, nil
}

// NewID starts NCCL's listener for the ranks of one new communicator.
func NewID() (id ID, err error) {
	err = check(C.gn_new_id((*C.gn_id)(unsafe.Pointer(&id))))
	return id, err
}

// Init makes one rank of a communicator on the current context, and waits for the others. Before it waits it
// gives the communicator to started, so that another goroutine can abort it. If Init fails after that, one must.
func Init(id ID, rank, size int, started func(Comm)) error {
	if os.Getenv("NCCL_COMM_BLOCKING") == "0" {
		return fmt.Errorf("%w: NCCL_COMM_BLOCKING=0 would enqueue operations out of stream order; unset it", cuda.ErrNotSupported)
	}
	// NCCL may keep the address until the group ends.
	comm := new(C.uintptr_t)
	var pinner runtime.Pinner
	pinner.Pin(comm)
	defer pinner.Unpin()
	return inGroup(func() error {
		err := check(C.gn_init(comm, C.int(size), (*C.gn_id)(unsafe.Pointer(&id)), C.int(rank)))
		if *comm != 0 {
			started(Comm(*comm))
		}
		return err
	})
}

// Enqueue issues the calls as one group.
func Enqueue(calls []Call) error {
	return check(C.gn_enqueue_all((*C.gn_call)(unsafe.Pointer(unsafe.SliceData(calls))), C.size_t(len(calls))))
}

// Split waits for all ranks. A negative color gives no communicator. One that comes with an error must be aborted.
func (c Comm) Split(color, key int) (part Comm, rank, size int, err error) {
	var handle C.uintptr_t
	var cRank, cSize C.int
	err = check(C.gn_split(C.uintptr_t(c), C.int(max(color, C.GN_NO_COLOR)), C.int(key), &handle))
	if err == nil && handle != 0 {
		err = cmp.Or(check(C.gn_rank(handle, &cRank)), check(C.gn_size(handle, &cSize)))
	}
	return Comm(handle), int(cRank), int(cSize), err
}

// Err returns a failure of the work in the background.
func (c Comm) Err() error {
	if status := C.gn_async_error(C.uintptr_t(c)); status != inProgress {
		return check(status)
	}
	return nil
}

// Abort makes the communicator's kernels and blocked calls give up, and frees it once waitUnused has returned.
// NCCL raises its abort flags at once but, in a group, frees nothing until the group ends.
func (c Comm) Abort(waitUnused func()) error {
	return inGroup(func() error {
		defer waitUnused()
		return check(C.gn_abort(C.uintptr_t(c)))
	})
}

// Destroy frees the communicator. It waits for its work, and for every graph that recorded some to be destroyed.
func (c Comm) Destroy() error { return check(C.gn_destroy(C.uintptr_t(c))) }

// inGroup runs f in one of NCCL's groups. It locks the thread, because NCCL keeps the group in thread-local state.
func inGroup(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := check(C.gn_group_start()); err != nil {
		return err
	}
	err := f()
	return cmp.Or(err, check(C.gn_group_end()))
}

func check(status C.int) error {
	if status == 0 {
		return nil
	}
	text := "NCCL: " + C.GoString(C.gn_describe(status))
	if last := strings.TrimSpace(C.GoString(C.gn_last_error())); last != "" {
		text += "; its last warning was: " + last
	}
	if status == invalidArgument || status == invalidUsage {
		return fmt.Errorf("%w: %s", cuda.ErrInvalid, text)
	}
	return fmt.Errorf("%s (status %d)", text, status)
}
