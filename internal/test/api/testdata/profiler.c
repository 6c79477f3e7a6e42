// A tool that prints what an NVTX client tells it.
#include <stdint.h>
#include <stdio.h>

static uint64_t start(const char *name) {
	static uint64_t next;
	dprintf(1, "start %d %s\n", (int)next, name);
	return next++;
}
static void end(uint64_t id) { dprintf(1, "end %d\n", (int)id); }
static void mark(const char *name) { dprintf(1, "mark %s\n", name); }

int InitializeInjectionNvtx2(const void *(*exported)(uint32_t)) {
	const struct {
		size_t size;
		int (*table_of)(int, void ****, unsigned *);
	} *callbacks = exported(1);
	void ***core;
	unsigned length;
	if (!callbacks->table_of(1, &core, &length) || length <= 7) return 0;
	*core[2] = mark, *core[5] = start, *core[7] = end;
	return 1;
}
