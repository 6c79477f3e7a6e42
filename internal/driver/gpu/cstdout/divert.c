//go:build linux && cgo

#define _GNU_SOURCE
#include "divert.h"

#include <stdio.h>

#ifdef __GLIBC__

#include <execinfo.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
	uintptr_t start, end;
} span;

static span libc, diverted;
// The filter is never closed, as other code may have kept the pointer.
static FILE *filter, *original;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *taken;
static size_t length, capacity;

static int holds(span s, void *address) { return (uintptr_t)address >= s.start && (uintptr_t)address < s.end; }

// widen grows a span of one address to the loaded segments of the object that holds it.
static int widen(struct dl_phdr_info *object, size_t size, void *data) {
	span *wanted = data, whole = {UINTPTR_MAX, 0};
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		if (segment->p_type != PT_LOAD) continue;
		uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
		if (start < whole.start) whole.start = start;
		if (end > whole.end) whole.end = end;
	}
	if (!holds(whole, (void *)wanted->start)) return 0;
	*wanted = whole;
	return 1;
}

static span object_at(const void *address) {
	span s = {(uintptr_t)address, 0};
	dl_iterate_phdr(widen, &s);
	return s;
}

static int keep(const char *text, size_t bytes) {
	pthread_mutex_lock(&lock);
	if (length + bytes > capacity) {
		char *grown = realloc(taken, 2 * (length + bytes));
		if (grown) taken = grown, capacity = 2 * (length + bytes);
	}
	int fits = length + bytes <= capacity;
	if (fits) memcpy(taken + length, text, bytes), length += bytes;
	pthread_mutex_unlock(&lock);
	return fits;
}

// The filter has no buffer, so this runs inside the writer's own call: the writer is the first frame beyond libc's.
static ssize_t filter_write(void *cookie, const char *text, size_t bytes) {
	void *frames[16];
	int depth = backtrace(frames, sizeof frames / sizeof *frames), i = 0;
	while (i < depth && !holds(libc, frames[i])) i++;
	while (i < depth && holds(libc, frames[i])) i++;
	if (i < depth && holds(diverted, frames[i]) && keep(text, bytes)) return bytes;
	// The writer's fflush(stdout) reaches only the filter, so nothing may stay behind in the original.
	size_t written = fwrite(text, 1, bytes, original);
	return fflush(original) == 0 ? written : 0;
}

int gocuda_stdout_divert(void *library) {
	if (!filter) {
		// The first backtrace loads the unwinder, which must not happen under a stream's lock.
		void *frame;
		if (backtrace(&frame, 1) == 0) return 0;
		filter = fopencookie(NULL, "w", (cookie_io_functions_t){.write = filter_write});
		if (!filter) return 0;
		setvbuf(filter, NULL, _IONBF, 0);
		libc = object_at(gnu_get_libc_version());
		original = stdout;
		filter->_fileno = fileno(original); // for isatty(fileno(stdout)) and the like
	}
	// Whoever replaced stdout since may be passing its text on to the filter.
	if (stdout != original) return stdout == filter;
	diverted = object_at(library);
	stdout = filter;
	return 1;
}

void gocuda_stdout_restore(void) {
	if (filter && stdout == filter) stdout = original;
}

char *gocuda_stdout_take(size_t *bytes) {
	pthread_mutex_lock(&lock);
	char *text = taken;
	*bytes = length;
	taken = NULL, length = capacity = 0;
	pthread_mutex_unlock(&lock);
	return text;
}

#else

int gocuda_stdout_divert(void *library) { return 0; }
void gocuda_stdout_restore(void) {}
char *gocuda_stdout_take(size_t *bytes) { return NULL; }

#endif
