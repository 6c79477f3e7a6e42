// A libcuda that passes each call on to the one that it is linked with, counts it, and fails the one that it is told to.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

enum { NOT_READY = 600, OUT_OF_MEMORY = 2, FUNCTIONS = 256 };

// These are also declared in libcuda.go.
enum { PLAIN, MAKES, RELEASES };
enum { DISARMED, ARMED, EXHAUSTED };
struct function {
	char name[64];
	_Atomic int64_t role, spared, calls, succeeded;
};
struct {
	_Atomic int64_t mode, status, failed, count;
	struct function functions[FUNCTIONS];
} gocuda_interposer;
#define state gocuda_interposer

// The driver's functions take only integers, pointers and small structs, so passing on this many words serves them all.
typedef uintptr_t W;
#define PARAMETERS W a, W b, W c, W d, W e, W f, W g, W h, W i, W j, W k, W l, W m, W n, W o, W p
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p
static int (*real[FUNCTIONS])(PARAMETERS);

static int fails(int index) {
	struct function *function = &state.functions[index];
	int64_t mode = state.mode;
	if (mode == EXHAUSTED) return function->role == MAKES;
	if (mode != ARMED || function->calls < function->spared) return 0;
	if (!atomic_compare_exchange_strong(&state.mode, &mode, state.status == OUT_OF_MEMORY ? EXHAUSTED : DISARMED)) return 0;
	state.failed = index + 1;
	return 1;
}

static void destroy_graph(W graph) {
	for (int index = 0; index < state.count; index++)
		if (strcmp(state.functions[index].name, "cuGraphDestroy") == 0 && ((int (*)(W))real[index])(graph) == 0)
			state.functions[index].succeeded++;
}

static int call(int index, PARAMETERS) {
	struct function *function = &state.functions[index];
	int failing = fails(index);
	if (failing && function->role != RELEASES) return state.status;
	int status = real[index](ARGUMENTS);
	if (status != NOT_READY) function->calls++; // however often a wait polls, it counts once
	if (status == 0 && function->succeeded++ == 0 && strcmp(function->name, "cuDevicePrimaryCtxRetain") == 0)
		real[index](ARGUMENTS); // as another library would, so that a release does not sweep up what was left behind
	if (status == 0 && failing && strcmp(function->name, "cuStreamEndCapture") == 0) destroy_graph(*(W *)b);
	return failing ? state.status : status;
}

#define SIXTEEN(F, x) \
	F(x##0) F(x##1) F(x##2) F(x##3) F(x##4) F(x##5) F(x##6) F(x##7) F(x##8) F(x##9) F(x##a) F(x##b) F(x##c) F(x##d) F(x##e) F(x##f)
#define FOUR(F, w, x, y, z) SIXTEEN(F, 0x##w) SIXTEEN(F, 0x##x) SIXTEEN(F, 0x##y) SIXTEEN(F, 0x##z)
#define EACH(F) FOUR(F, 0, 1, 2, 3) FOUR(F, 4, 5, 6, 7) FOUR(F, 8, 9, a, b) FOUR(F, c, d, e, f)
#define DEFINE(index) \
	static int call_##index(PARAMETERS) { return call(index, ARGUMENTS); }
#define LIST(index) call_##index,
EACH(DEFINE)
static void *const entries[FUNCTIONS] = {EACH(LIST)};

int cuGetProcAddress_v2(const char *name, void **found, int version, uint64_t flags, int *how) {
	int (*lookup)(const char *, void **, int, uint64_t, int *) = dlsym(RTLD_NEXT, "cuGetProcAddress_v2");
	int status = lookup(name, found, version, flags, how);
	if (status != 0 || *found == NULL) return status;
	if (state.count == FUNCTIONS) return OUT_OF_MEMORY;
	int index = state.count++;
	strncpy(state.functions[index].name, name, sizeof state.functions[index].name - 1);
	real[index] = *found;
	*found = entries[index];
	return 0;
}
