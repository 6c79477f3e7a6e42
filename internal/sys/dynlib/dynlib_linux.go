//go:build cgo

package dynlib

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

// The loader's message belongs to the thread, so each helper fetches it before returning to Go.
static char *loader_message(void) {
	const char *message = dlerror();
	return strdup(message ? message : "the symbol's address is null");
}

static void *open_library(const char *name, const char **path, char **message) {
	struct link_map *map;
	void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
	if (!handle) *message = loader_message();
	else if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0) *path = map->l_name;
	return handle;
}

static void *find_symbol(void *handle, const char *name, char **message) {
	dlerror();
	void *address = dlsym(handle, name);
	if (!address) *message = loader_message();
	return address;
}

static int query_int(void *function, int *value) { return ((int (*)(int *))function)(value); }
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/gocudacore/cuda/internal/errclass"
)

// Supported says whether this build can open libraries at all.
const Supported = true

// Open loads a file, or, given a bare name, what the system's loader finds. The error is the loader's own message.
func Open(path string) (*Library, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return nil, errclass.Invalid("%q is not the name of a library", path)
	}
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var loaded, message *C.char
	handle := C.open_library(name, &loaded, &message)
	if handle == nil {
		return nil, takeMessage(message)
	}
	path = cmp.Or(C.GoString(loaded), path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return &Library{handle: handle, path: path}, nil
}

// Symbol returns the address of a function or variable.
func (l *Library) Symbol(name string) (unsafe.Pointer, error) {
	symbol := C.CString(name)
	defer C.free(unsafe.Pointer(symbol))
	var message *C.char
	address := C.find_symbol(l.handle, symbol, &message)
	if address == nil {
		return nil, errclass.Unsupported("%w", takeMessage(message))
	}
	return address, nil
}

// QueryInt calls a function of type int(int *) that returns zero on success, as version queries do.
func (l *Library) QueryInt(name string) (int, error) {
	function, err := l.Symbol(name)
	if err != nil {
		return 0, err
	}
	var value C.int
	if status := C.query_int(function, &value); status != 0 {
		return 0, fmt.Errorf("%s in %s returned status %d", name, l.path, status)
	}
	return int(value), nil
}

func takeMessage(message *C.char) error {
	defer C.free(unsafe.Pointer(message))
	return errors.New(C.GoString(message))
}
