// What the programs in this folder share: a context, a clock and three kernels.
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OK(call) \
	do { \
		CUresult status = (call); \
		if (status != CUDA_SUCCESS) printf("line %d: %s gave %d\n", __LINE__, #call, status), exit(1); \
	} while (0)

static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                          ".global .u32 variable;\n"
                          ".visible .entry nothing() { ret; }\n"
                          ".visible .entry hold(.param .u64 flag) {\n"
                          "  .reg .u64 p; .reg .u32 v; .reg .pred zero; ld.param.u64 p, [flag];\n"
                          "  again: ld.volatile.u32 v, [p]; setp.eq.u32 zero, v, 0; @zero bra again; ret; }\n"
                          ".visible .entry deep() {\n"
                          "  .local .align 4 .b8 frame[8192]; .reg .u64 p, q; .reg .u32 v; mov.u64 p, frame;\n"
                          "  cvt.u64.u32 q, %tid.x; shl.b64 q, q, 2; add.u64 p, p, q; st.local.u32 [p], 1;\n"
                          "  ld.local.u32 v, [frame+400]; st.global.u32 [variable], v; ret; }\n";

static CUcontext context;
static CUfunction nothing, hold;
// words is pinned. A hold kernel runs until its word is not zero.
static volatile unsigned *words;

static inline double milliseconds(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

static inline CUstream new_stream(void) {
	CUstream s;
	OK(cuStreamCreate(&s, CU_STREAM_NON_BLOCKING));
	return s;
}

// new_pool makes one as the back end does.
static inline CUmemoryPool new_pool(void) {
	CUmemoryPool pool;
	OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE}}));
	OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){-1}));
	OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0}));
	return pool;
}

static inline void launch(CUfunction f, CUstream s, volatile unsigned *word) {
	OK(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, s, word ? (void *[]){&word} : NULL, NULL));
}

static inline CUfunction function(CUmodule module, const char *name) {
	CUfunction f;
	OK(cuModuleGetFunction(&f, module, name));
	OK(cuFuncLoad(f));
	return f;
}

static inline void start(void) {
	setvbuf(stdout, NULL, _IOLBF, 0);
	CUmodule module;
	OK(cuInit(0));
	OK(cuDevicePrimaryCtxRetain(&context, 0));
	OK(cuCtxSetCurrent(context));
	OK(cuModuleLoadData(&module, ptx));
	nothing = function(module, "nothing"), hold = function(module, "hold");
	OK(cuMemHostAlloc((void **)&words, 1 << 16, CU_MEMHOSTALLOC_DEVICEMAP));
	memset((void *)words, 0, 1 << 16);
}

static inline size_t used_mib(void) {
	size_t free, total;
	OK(cuMemGetInfo(&free, &total));
	return (total - free) >> 20;
}
