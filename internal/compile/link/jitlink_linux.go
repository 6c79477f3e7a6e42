//go:build cgo

package link

/*
#include "abi.h"

#define FIELD(name, params) int (*name) params;
typedef struct { JIT_FUNCTIONS(FIELD) } jit_table;

#define NAME(name, params) #name " "
static const char *jit_names(void) { return JIT_FUNCTIONS(NAME); }

static int jit_version(jit_table *t, unsigned *major, unsigned *minor) { return t->nvJitLinkVersion(major, minor); }
static int jit_create(jit_table *t, void **handle, uint32_t count, const char **options) { return t->nvJitLinkCreate(handle, count, options); }
static int jit_destroy(jit_table *t, void *handle) { return t->nvJitLinkDestroy(&handle); }
static int jit_complete(jit_table *t, void *handle) { return t->nvJitLinkComplete(handle); }
static int jit_size(int (*get)(void *, size_t *), void *handle, size_t *size) { return get(handle, size); }
static int jit_read(int (*get)(void *, void *), void *handle, void *data) { return get(handle, data); }

static int jit_add(jit_table *t, void *handle, int kind, const void *data, size_t size, const char *name) {
	return t->nvJitLinkAddData(handle, kind, data, size, name);
}
*/
import "C"

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/sys/dynlib"
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/internal/sys/thread"
)

// jitLink is an open nvJitLink.
type jitLink struct {
	path    string
	version int
	api     *C.jit_table
}

var inputKinds = map[object.Format]C.int{
	object.Cubin: C.JIT_CUBIN, object.PTX: C.JIT_PTX, object.LTOIR: C.JIT_LTOIR, object.Fatbin: C.JIT_FATBIN,
	HostObject: C.JIT_OBJECT, HostArchive: C.JIT_LIBRARY,
}

func openJitLink(driverVersion int) (*jitLink, error) {
	lib, err := locate.OpenFor(locate.NVJitLink, driverVersion)
	if err != nil {
		return nil, err
	}
	l := &jitLink{path: lib.Path(), api: new(C.jit_table)}
	if err := lib.Bind(unsafe.Pointer(l.api), strings.Fields(C.GoString(C.jit_names()))); err != nil {
		return nil, fmt.Errorf("%s is not nvJitLink 12.3 or later: %w", l.path, err)
	}
	var major, minor C.unsigned
	err = l.check(C.jit_version(l.api, &major, &minor))
	l.version = int(major*1000 + minor*10)
	return l, err
}

func (l *jitLink) link(job Job) (data []byte, log string, err error) {
	thread.Disposable(func() { data, log, err = l.linkOnThread(job) })
	return data, log, err
}

func (l *jitLink) linkOnThread(job Job) (data []byte, log string, err error) {
	var arena dynlib.Strings
	defer arena.Free()
	options := job.options()
	var handle unsafe.Pointer
	status := C.jit_create(l.api, &handle, C.uint32_t(len(options)), (**C.char)(arena.List(options)))
	if handle != nil {
		defer func() { err = multierr.Append(err, l.check(C.jit_destroy(l.api, handle))) }()
	}
	if status != 0 {
		reason := l.check(status).Error()
		if status == C.JIT_UNRECOGNIZED_OPTION {
			reason = "one is not recognised"
		}
		return nil, "", errclass.Invalid("%s refuses the options %q: %s", l, options, reason)
	}
	for _, in := range job.Inputs {
		// The copy ends in the NUL that PTX needs, and lives until the link is done.
		status = C.jit_add(l.api, handle, inputKinds[in.Format], arena.One(string(in.Data)), C.size_t(len(in.Data)), (*C.char)(arena.One(in.Name)))
		if status != 0 {
			break
		}
	}
	if status == 0 {
		status = C.jit_complete(l.api, handle)
	}
	failures, errFailures := l.read(handle, l.api.nvJitLinkGetErrorLogSize, l.api.nvJitLinkGetErrorLog)
	notes, errNotes := l.read(handle, l.api.nvJitLinkGetInfoLogSize, l.api.nvJitLinkGetInfoLog)
	if err := errors.Join(errFailures, errNotes); err != nil {
		return nil, "", err
	}
	log = strings.ToValidUTF8(strings.ReplaceAll(string(failures)+string(notes), "\x00", ""), "\ufffd")
	// Some versions report an undefined symbol in the log alone.
	if status != 0 || bytes.Contains(failures, []byte("error")) {
		if strings.TrimSpace(log) == "" {
			log = l.check(status).Error()
		}
		return nil, "", &errclass.CompileError{Log: log}
	}
	if job.Format == object.PTX {
		data, err = l.read(handle, l.api.nvJitLinkGetLinkedPtxSize, l.api.nvJitLinkGetLinkedPtx)
		return bytes.TrimRight(data, "\x00"), log, err
	}
	data, err = l.read(handle, l.api.nvJitLinkGetLinkedCubinSize, l.api.nvJitLinkGetLinkedCubin)
	return data, log, err
}

func (l *jitLink) read(handle unsafe.Pointer, getSize, getData *[0]byte) ([]byte, error) {
	var size C.size_t
	if err := l.check(C.jit_size(getSize, handle, &size)); err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size+1) // A log's size may leave out its NUL.
	return data[:size], l.check(C.jit_read(getData, handle, unsafe.Pointer(&data[0])))
}

func (l *jitLink) check(status C.int) error {
	if status != 0 {
		return fmt.Errorf("%s failed with status %d", l, status)
	}
	return nil
}
