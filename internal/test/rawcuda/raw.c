//go:build linux && cgo

#include "raw.h"

#include <dlfcn.h>
#include <pthread.h>

#define FUNCTIONS(X) \
	X(cuDevicePrimaryCtxRetain, CUcontext *, int) \
	X(cuCtxCreate_v2, CUcontext *, unsigned, int) \
	X(cuCtxDestroy_v2, CUcontext) \
	X(cuCtxGetCurrent, CUcontext *) \
	X(cuCtxSetCurrent, CUcontext) \
	X(cuCtxSynchronize, void) \
	X(cuStreamCreate, CUstream *, unsigned) \
	X(cuStreamDestroy_v2, CUstream) \
	X(cuStreamSynchronize, CUstream) \
	X(cuEventCreate, CUevent *, unsigned) \
	X(cuEventRecord, CUevent, CUstream) \
	X(cuEventDestroy_v2, CUevent) \
	X(cuMemAlloc_v2, CUdeviceptr *, size_t) \
	X(cuMemFree_v2, CUdeviceptr) \
	X(cuMemAllocAsync, CUdeviceptr *, size_t, CUstream) \
	X(cuMemFreeAsync, CUdeviceptr, CUstream) \
	X(cuDeviceGetDefaultMemPool, CUmemoryPool *, int) \
	X(cuMemPoolSetAttribute, CUmemoryPool, int, void *) \
	X(cuMemPoolGetAttribute, CUmemoryPool, int, void *) \
	X(cuPointerGetAttribute, void *, int, CUdeviceptr) \
	X(cuMemsetD32Async, CUdeviceptr, unsigned, size_t, CUstream) \
	X(cuMemcpyAsync, CUdeviceptr, CUdeviceptr, size_t, CUstream) \
	X(cuMemcpyHtoDAsync_v2, CUdeviceptr, const void *, size_t, CUstream) \
	X(cuMemcpyDtoHAsync_v2, void *, CUdeviceptr, size_t, CUstream) \
	X(cuModuleLoadData, CUmodule *, const void *) \
	X(cuModuleGetFunction, CUfunction *, CUmodule, const char *) \
	X(cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void **, void **) \
	X(cuLaunchKernelEx, const CUlaunchConfig *, CUfunction, void **, void **) \
	X(cuStreamBeginCapture_v2, CUstream, int) \
	X(cuStreamEndCapture, CUstream, CUgraph *) \
	X(cuGraphGetRootNodes, CUgraph, CUgraphNode *, size_t *) \
	X(cuGraphInstantiateWithFlags, CUgraphExec *, CUgraph, unsigned long long) \
	X(cuGraphExecKernelNodeSetParams_v2, CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS *) \
	X(cuGraphLaunch, CUgraphExec, CUstream) \
	X(cuGraphExecDestroy, CUgraphExec) \
	X(cuGraphDestroy, CUgraph)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
FUNCTIONS(DECLARE)

#define TRY(call) \
	do { \
		int status = (call); \
		if (status != CUDA_SUCCESS) return status; \
	} while (0)
#define BOUND(call) \
	TRY(cuCtxSetCurrent(primary)); \
	return call

static CUcontext primary;
static int device;

int raw_open(void *library, int ordinal) {
#define RESOLVE(name, ...) \
	if (!(name = dlsym(library, #name))) return -1;
	FUNCTIONS(RESOLVE)
	device = ordinal;
	TRY(cuDevicePrimaryCtxRetain(&primary, device));
	CUmemoryPool pool;
	uint64_t keep = UINT64_MAX;
	TRY(cuDeviceGetDefaultMemPool(&pool, device));
	return cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep);
}

int raw_current(CUcontext *context) { return cuCtxGetCurrent(context); }
int raw_push_new_context(CUcontext *context) { return cuCtxCreate_v2(context, 0, device); }
int raw_destroy_context(CUcontext context) { return cuCtxDestroy_v2(context); }
int raw_new_stream(CUstream *stream) { BOUND(cuStreamCreate(stream, CU_STREAM_NON_BLOCKING)); }
int raw_destroy_stream(CUstream stream) { BOUND(cuStreamDestroy_v2(stream)); }
int raw_sync(CUstream stream) { BOUND(cuStreamSynchronize(stream)); }
int raw_sync_context(void) { BOUND(cuCtxSynchronize()); }
int raw_alloc(CUdeviceptr *p, size_t bytes) { BOUND(cuMemAlloc_v2(p, bytes)); }
int raw_free(CUdeviceptr p) { BOUND(cuMemFree_v2(p)); }

// These two rely on the caller's context, as a library called through Native does.
int raw_memset(CUdeviceptr p, unsigned value, size_t words, CUstream stream) { return cuMemsetD32Async(p, value, words, stream); }

int raw_memset_through_temporary(CUdeviceptr p, unsigned value, CUstream stream) {
	CUdeviceptr temporary;
	TRY(cuMemAllocAsync(&temporary, 4, stream));
	TRY(cuMemsetD32Async(temporary, value, 1, stream));
	TRY(cuMemcpyAsync(p, temporary, 4, stream));
	return cuMemFreeAsync(temporary, stream);
}

int raw_capture(CUstream stream, int begin) {
	TRY(cuCtxSetCurrent(primary));
	if (begin) return cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
	CUgraph graph;
	TRY(cuStreamEndCapture(stream, &graph));
	return cuGraphDestroy(graph);
}

int raw_load(CUfunction *function, const char *image, const char *name) {
	CUmodule module;
	TRY(cuCtxSetCurrent(primary));
	TRY(cuModuleLoadData(&module, image));
	return cuModuleGetFunction(function, module, name);
}

int raw_copy(CUdeviceptr p, char *host, size_t bytes, int upload, CUstream stream) {
	TRY(cuCtxSetCurrent(primary));
	TRY(upload ? cuMemcpyHtoDAsync_v2(p, host, bytes, stream) : cuMemcpyDtoHAsync_v2(host, p, bytes, stream));
	return cuStreamSynchronize(stream);
}

int raw_pool_bytes_in_use(CUdeviceptr inPool, uint64_t *bytes) {
	enum { POINTER_MEMPOOL_HANDLE = 17, MEMPOOL_USED_MEM_CURRENT = 7 };
	CUmemoryPool pool;
	TRY(cuCtxSetCurrent(primary));
	TRY(cuPointerGetAttribute(&pool, POINTER_MEMPOOL_HANDLE, inPool));
	return cuMemPoolGetAttribute(pool, MEMPOOL_USED_MEM_CURRENT, bytes);
}

int raw_alloc_free(size_t bytes, int times, CUstream stream) {
	TRY(cuCtxSetCurrent(primary));
	for (CUdeviceptr p; times > 0; times--) {
		TRY(cuMemAllocAsync(&p, bytes, stream));
		TRY(cuMemFreeAsync(p, stream));
	}
	return CUDA_SUCCESS;
}

static inline int launch(raw_call *call) {
	void *parameters[] = {&call->a, &call->b, &call->c, call->last};
	return cuLaunchKernel(call->function, 1, 1, 1, 256, 1, 1, 0, call->stream, parameters, NULL);
}

int raw_launch(raw_call call, int times, int sync) {
	TRY(cuCtxSetCurrent(primary));
	for (; times > 0; times--) {
		TRY(launch(&call));
		if (sync) TRY(cuStreamSynchronize(call.stream));
	}
	return CUDA_SUCCESS;
}

int raw_launch_allocating(raw_call call, size_t bytes, int times) {
	TRY(cuCtxSetCurrent(primary));
	for (; times > 0; times--) {
		TRY(cuMemAllocAsync(&call.c, bytes, call.stream));
		TRY(launch(&call));
		TRY(cuMemFreeAsync(call.c, call.stream));
	}
	return CUDA_SUCCESS;
}

int raw_launch_recording(raw_call call, int times) {
	CUevent event;
	TRY(cuCtxSetCurrent(primary));
	TRY(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
	for (; times > 0; times--) {
		TRY(launch(&call));
		TRY(cuEventRecord(event, call.stream));
	}
	return cuEventDestroy_v2(event);
}

int raw_launch_block(raw_call call, int times) {
	TRY(cuCtxSetCurrent(primary));
	CUlaunchConfig config = {1, 1, 1, 256, 1, 1, 0, call.stream};
	size_t bytes = 3 * sizeof call.a + sizeof(int);
	void *block[] = {(void *)CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, &call.a, (void *)CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, &bytes, NULL};
	for (; times > 0; times--) TRY(cuLaunchKernelEx(&config, call.function, NULL, block));
	return CUDA_SUCCESS;
}

typedef struct {
	pthread_t thread;
	raw_call call;
	int times, status;
} launcher;

static void *run_launcher(void *argument) {
	launcher *l = argument;
	if ((l->status = raw_launch(l->call, l->times, 0)) == CUDA_SUCCESS) l->status = cuStreamSynchronize(l->call.stream);
	return NULL;
}

int raw_launch_threads(raw_call *calls, int threads, int times) {
	launcher launchers[threads];
	int started = 0, status = CUDA_SUCCESS;
	for (; started < threads; started++) {
		launchers[started] = (launcher){.call = calls[started], .times = times};
		if (pthread_create(&launchers[started].thread, NULL, run_launcher, &launchers[started]) != 0) break;
	}
	for (int i = 0; i < started; i++) {
		pthread_join(launchers[i].thread, NULL);
		if (status == CUDA_SUCCESS) status = launchers[i].status;
	}
	return started < threads ? -1 : status;
}

int raw_capture_graph(raw_graph *g, raw_call call, int times) {
	TRY(raw_capture(call.stream, 1));
	TRY(raw_launch(call, times, 0));
	TRY(cuStreamEndCapture(call.stream, &g->graph));
	size_t one = 1;
	TRY(cuGraphGetRootNodes(g->graph, &g->first, &one));
	return cuGraphInstantiateWithFlags(&g->exec, g->graph, 0);
}

int raw_launch_graph(raw_graph *g, CUstream stream) {
	TRY(cuCtxSetCurrent(primary));
	TRY(cuGraphLaunch(g->exec, stream));
	return cuStreamSynchronize(stream);
}

int raw_set_scalar(raw_graph *g, raw_call call, int times) {
	TRY(cuCtxSetCurrent(primary));
	void *parameters[] = {&call.a, &call.b, &call.c, call.last};
	CUDA_KERNEL_NODE_PARAMS p = {call.function, 1, 1, 1, 256, 1, 1, 0, parameters};
	for (; times > 0; times--) {
		call.last[0] = times % 256;
		TRY(cuGraphExecKernelNodeSetParams_v2(g->exec, g->first, &p));
	}
	return CUDA_SUCCESS;
}

int raw_destroy_graph(raw_graph *g) {
	TRY(cuCtxSetCurrent(primary));
	TRY(cuGraphExecDestroy(g->exec));
	return cuGraphDestroy(g->graph);
}
