// Shows what many streams cost in memory, and in the time of a pool's allocation, before and after they are destroyed.
#include "common.h"

static CUmemoryPool pool;

static void report(const char *when, CUstream s) {
	CUdeviceptr p;
	double since = milliseconds();
	for (int i = 0; i < 100; i++) {
		OK(cuMemAllocFromPoolAsync(&p, 1 << 20, pool, s));
		OK(cuMemFreeAsync(p, s));
		if (i % 2) OK(cuStreamSynchronize(s));
		if (i == 0) since = milliseconds();
	}
	printf("  %s: %zu MiB, %.1f us to allocate and free\n", when, used_mib(), (milliseconds() - since) * 10);
}

int main(void) {
	static CUstream s[2048];
	static CUdeviceptr p[2048];
	start();
	pool = new_pool();
	CUstream own = new_stream();
	report("at first", own);
	for (int n = 32; n <= 2048; n *= 4) {
		double since = milliseconds();
		for (int i = 0; i < n; i++) s[i] = new_stream();
		printf("%d streams, made in %.1f ms\n", n, milliseconds() - since);
		report("unused", own);
		for (int i = 0; i < n; i++) OK(cuMemAllocFromPoolAsync(&p[i], 1024, pool, s[i]));
		for (int i = 0; i < n; i++) OK(cuMemFreeAsync(p[i], s[i]));
		report("used", own);
		OK(cuCtxSynchronize());
		report("waited for", own);
		for (int i = 0; i < n; i++) OK(cuStreamDestroy(s[i]));
		report("destroyed", own);
	}
}
