//go:build linux && cgo

package nvtx

/*
#include "abi.h"

// A tool gets every module's table, as some refuse a client that lacks one. We call only three functions of the first.
static const unsigned lengths[GC_CB_MODULE_SIZE] = {
	[GC_CB_MODULE_CORE] = GC_CBID_CORE_SIZE,     [GC_CB_MODULE_CUDA] = GC_CBID_CUDA_SIZE,
	[GC_CB_MODULE_OPENCL] = GC_CBID_OPENCL_SIZE, [GC_CB_MODULE_CUDART] = GC_CBID_CUDART_SIZE,
	[GC_CB_MODULE_CORE2] = GC_CBID_CORE2_SIZE,   [GC_CB_MODULE_SYNC] = GC_CBID_SYNC_SIZE,
};
static gc_slot slots[GC_CB_MODULE_SIZE][GC_CBID_CORE_SIZE];
static gc_slot *tables[GC_CB_MODULE_SIZE][GC_CBID_CORE_SIZE + 1];

static int table_of(int module, gc_slot ***table, unsigned *length) {
	if (module < GC_CB_MODULE_CORE || module >= GC_CB_MODULE_SIZE) return 0;
	for (unsigned i = 1; i < lengths[module]; i++) tables[module][i] = &slots[module][i];
	if (table) *table = tables[module];
	if (length) *length = lengths[module];
	return 1;
}

static void tool_version(uint32_t version) {}

static const void *exported(uint32_t id) {
	static const gc_callbacks callbacks = {sizeof callbacks, table_of};
	static const gc_version version = {sizeof version, GC_VERSION, 0, tool_version};
	if (id == GC_ETID_CALLBACKS) return &callbacks;
	return id == GC_ETID_VERSIONINFO ? &version : NULL;
}

static int gc_attach(void *initialise) { return ((int (*)(const void *(*)(uint32_t)))initialise)(exported); }

static uint64_t gc_start(const char *name) {
	gc_slot f = slots[GC_CB_MODULE_CORE][GC_CBID_CORE_RangeStartA];
	return f ? ((uint64_t(*)(const char *))f)(name) : 0;
}

static void gc_end(uint64_t id) {
	gc_slot f = slots[GC_CB_MODULE_CORE][GC_CBID_CORE_RangeEnd];
	if (f) ((void (*)(uint64_t))f)(id);
}

static void gc_mark(const char *name) {
	gc_slot f = slots[GC_CB_MODULE_CORE][GC_CBID_CORE_MarkA];
	if (f) ((void (*)(const char *))f)(name);
}
*/
import "C"

import (
	"errors"
	"strings"
	"unsafe"

	"github.com/gocudacore/cuda/internal/sys/dynlib"
)

func attach(path string) error {
	tool, err := dynlib.Open(path)
	if err != nil {
		return err
	}
	initialise, err := tool.Symbol("InitializeInjectionNvtx2")
	if err == nil && C.gc_attach(initialise) == 0 {
		return errors.New("the tool refused to start")
	}
	return err
}

// Start begins a range, which any thread may end.
func Start(name string) uint64 { return uint64(C.gc_start(cString(name))) }

// End ends a range.
func End(id uint64) { C.gc_end(C.uint64_t(id)) }

// Mark notes an instant.
func Mark(name string) { C.gc_mark(cString(name)) }

func cString(s string) *C.char {
	text := append([]byte(strings.ReplaceAll(s, "\x00", "\uFFFD")), 0)
	return (*C.char)(unsafe.Pointer(&text[0]))
}
