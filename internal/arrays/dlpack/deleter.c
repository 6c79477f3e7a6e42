//go:build cgo

#include "_cgo_export.h"

void gocuda_dlpack_call(uintptr_t deleter, void *tensor) { ((void (*)(void *))deleter)(tensor); }

static void delete_tensor(void *tensor) { gocudaDLPackDelete(tensor); }

uintptr_t gocuda_dlpack_deleter(void) { return (uintptr_t)delete_tensor; }
