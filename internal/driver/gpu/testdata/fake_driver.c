// A driver that has one GPU and does nothing. It answers a lookup only for the version that the table pins, as
// the real one would answer any other with a function of another signature.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

int cuDriverGetVersion(int *version) {
	*version = setting("FAKE_VERSION", 13000);
	return setting("FAKE_VERSION_STATUS", 0);
}

static int succeed(void) { return 0; }
static int wrong_version(void) { return 999; }
static int init(void) { return setting("FAKE_INIT_STATUS", 0); }
static int count(int *n) { return *n = 1, 0; }

int cuGetProcAddress_v2(const char *symbol, void **function, int asked, uint64_t flags, int *found) {
	if (asked > setting("FAKE_VERSION", 13000) || flags != 1) return 1;
	*function = wrong_version;
#define FN(name, version, ...) \
	if (strcmp(symbol, #name) == 0 && asked == version) *function = succeed;
#define CUDA_VERSION 99999
#include "table.def"
	if (*function == succeed && strcmp(symbol, "cuInit") == 0) *function = init;
	if (*function == succeed && strcmp(symbol, "cuDeviceGetCount") == 0) *function = count;
	if (getenv("FAKE_MISSING") && strcmp(symbol, getenv("FAKE_MISSING")) == 0) *function = NULL;
	return 0;
}
