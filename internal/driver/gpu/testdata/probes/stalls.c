// Makes each call of the driver beside a kernel that waits for a flag, and prints which calls wait for that kernel, and how
// long another thread's launch took meanwhile. With the argument "value", a stream waits for a word in place of the kernel.
#include "common.h"

enum { patience = 40, most = 1000 };

static CUstream held, own, other;
static int by_value, i;
static _Atomic double began, worst;
static atomic_int pausing, paused;

static void *watchdog(void *unused) {
	for (;; usleep(500)) {
		double since = began;
		if (since != 0 && milliseconds() - since > patience) words[0] = 1;
	}
	return NULL;
}

static void *bystander(void *unused) {
	OK(cuCtxSetCurrent(context));
	for (;; usleep(100)) {
		if ((paused = pausing)) continue;
		double before = milliseconds();
		launch(nothing, other, NULL);
		while (cuStreamQuery(other) == CUDA_ERROR_NOT_READY) usleep(20);
		if (milliseconds() - before > worst) worst = milliseconds() - before;
	}
}

static void restart(void) {
	began = 0;
	words[0] = 1;
	OK(cuStreamSynchronize(held));
	words[0] = 0;
	if (by_value) OK(cuStreamWaitValue32(held, (CUdeviceptr)words, 1, CU_STREAM_WAIT_VALUE_GEQ));
	else launch(hold, held, words);
	usleep(200);
}

static int stalls;
static char where[200];
static double longest, total;

static void finish_call(void) {
	double took = milliseconds() - began;
	began = 0;
	if (words[0] == 0) {
		total += took, longest = took > longest ? took : longest;
		return;
	}
	if (stalls++ < 8) sprintf(where + strlen(where), " %d", i);
	if (stalls < 8) restart();
}

#define TRY(name, times, ...) \
	do { \
		restart(); \
		stalls = where[0] = longest = total = worst = 0; \
		for (i = 0; i < (times); i++) { \
			if (stalls >= 8) { __VA_ARGS__; continue; } \
			began = milliseconds(); \
			__VA_ARGS__; \
			finish_call(); \
		} \
		usleep(1000); \
		printf("%-30s x%-4d %s mean %6.3f max %6.2f bystander %6.2f%s\n", name, times, stalls ? "WAITS" : "     ", total / (times), longest, worst, where); \
		words[0] = 1; \
	} while (0)

static CUgraphNode add(CUgraph g, CUgraphNodeParams *p) {
	CUgraphNode n;
	OK(cuGraphAddNode(&n, g, NULL, NULL, 0, p));
	return n;
}

static void add_kernel(CUgraph g) { add(g, &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_KERNEL, .kernel = {nothing, 1, 1, 1, 1, 1, 1}}); }
static void host_function(void *unused) {}

enum kind { plain, branches, conditional, allocation, host, kinds };

static CUgraph new_graph(enum kind kind) {
	CUgraph g;
	OK(cuGraphCreate(&g, 0));
	for (int n = 0; n < (kind == branches ? 16 : 1); n++) add_kernel(g);
	if (kind == conditional) {
		CUgraphNodeParams p = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL, .conditional = {.type = CU_GRAPH_COND_TYPE_IF, .size = 1, .ctx = context}};
		OK(cuGraphConditionalHandleCreate(&p.conditional.handle, g, context, 1, CU_GRAPH_COND_ASSIGN_DEFAULT));
		add(g, &p);
		add_kernel(p.conditional.phGraph_out[0]);
	} else if (kind == allocation) {
		CUgraphNodeParams p = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
		p.alloc.poolProps = (CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
		p.alloc.bytesize = 1 << 20;
		CUgraphNode n = add(g, &p), freeing;
		OK(cuGraphAddMemFreeNode(&freeing, g, &n, 1, p.alloc.dptr));
	} else if (kind == host) {
		add(g, &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_HOST, .host = {host_function}});
	}
	return g;
}

static void graphs(void) {
	static CUgraph g[most];
	static CUgraphExec e[most];
	for (enum kind kind = 0; kind < kinds; kind++) {
		printf("graphs: %s\n", (char *[]){"plain", "branches", "conditional", "allocation", "host"}[kind]);
		int n = kind == allocation ? 20 : 200;
		size_t before = used_mib();
		CUgraphExecUpdateResultInfo why;
		int refused = 0;
		TRY("  build", n + 1, g[i] = new_graph(kind));
		TRY("  instantiate", n, OK(cuGraphInstantiate(&e[i], g[i], 0)));
		TRY("  upload", 5, OK(cuGraphUpload(e[i], own)));
		TRY("  launch", n, OK(cuGraphLaunch(e[i], own)); OK(cuStreamSynchronize(own)));
		TRY("  update", 20, refused += cuGraphExecUpdate(e[i], g[n], &why) != CUDA_SUCCESS; OK(cuGraphLaunch(e[i], own)); OK(cuStreamSynchronize(own)));
		printf("  %zu MiB, %d updates refused\n", used_mib() - before, refused);
		TRY("  destroy executable", n, OK(cuGraphExecDestroy(e[i])));
		TRY("  destroy graph", n + 1, OK(cuGraphDestroy(g[i])));
		TRY("  instantiate again", n, g[i] = new_graph(kind); OK(cuGraphInstantiate(&e[i], g[i], 0)));
		TRY("  destroy both", n, OK(cuGraphExecDestroy(e[i])); OK(cuGraphDestroy(g[i])));
	}
	TRY("cuDeviceGraphMemTrim", 1, OK(cuDeviceGraphMemTrim(0)));
}

static void code(void) {
	CUlinkState link;
	void *cubin;
	size_t bytes;
	CUmodule m[4];
	CUfunction f[4], deep;
	CUdeviceptr p;
	TRY("cuLink", 1, OK(cuLinkCreate(0, NULL, NULL, &link)); OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)ptx, sizeof ptx, "", 0, NULL, NULL));
	    OK(cuLinkComplete(link, &cubin, &bytes)));
	TRY("cuModuleLoadData", 4, OK(cuModuleLoadData(&m[i], cubin)));
	TRY("cuFuncLoad", 4, f[i] = function(m[i], "nothing"));
	TRY("cuModuleGetGlobal", 4, OK(cuModuleGetGlobal(&p, &bytes, m[i], "variable")));
	TRY("cuFuncSetAttribute", 4, OK(cuFuncSetAttribute(f[i], CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100 << 10)));
	TRY("first launch", 4, launch(f[i], own, NULL); OK(cuStreamSynchronize(own)));
	TRY("cuFuncLoad, large frame", 1, deep = function(m[0], "deep"));
	TRY("launch with a large frame", 2, launch(deep, own, NULL); OK(cuStreamSynchronize(own)));
	TRY("cuCtxSetLimit", 1, OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 20 << 10)));
	TRY("cuFuncLoad, large frame", 1, deep = function(m[1], "deep"));
	TRY("launch with a large frame", 2, launch(deep, own, NULL); OK(cuStreamSynchronize(own)));
	TRY("cuCtxGetLimit", 1, OK(cuCtxGetLimit(&bytes, CU_LIMIT_STACK_SIZE)));
	TRY("cuModuleUnload", 4, OK(cuModuleUnload(m[i])));
	// These load with the GPU idle, to see whether a step is left for later.
	for (int n = 0; n < 4; n++) {
		for (pausing = 1; !paused;) usleep(100);
		OK(cuCtxSynchronize());
		double before = milliseconds();
		OK(cuModuleLoadData(&m[n], cubin));
		if (n > 0) f[n] = function(m[n], "nothing");
		if (n > 2) OK(cuCtxSynchronize());
		printf("an idle load takes %.3f\n", milliseconds() - before);
		pausing = 0;
		TRY("  then cuFuncLoad", 1, f[n] = function(m[n], "nothing"));
		TRY("  then launch", 1, launch(f[n], own, NULL); OK(cuStreamSynchronize(own)));
		TRY("  then load another", 1, function(m[n], "hold"));
		TRY("  then global", 1, OK(cuModuleGetGlobal(&p, &bytes, m[n], "variable")));
	}
}

static void memory(void) {
	static CUdeviceptr p[most];
	static void *h[most];
	size_t free, all;
	TRY("cuMemGetInfo", 4, OK(cuMemGetInfo(&free, &all)));
	for (size_t bytes = 4096; bytes <= 64 << 20; bytes *= 128) {
		printf("%zu bytes\n", bytes);
		TRY("  cuMemAlloc", 10, OK(cuMemAlloc(&p[i], bytes)));
		TRY("  cuMemHostAlloc", 3, OK(cuMemHostAlloc(&h[i], bytes, CU_MEMHOSTALLOC_DEVICEMAP)));
		TRY("  memset", 3, OK(cuMemsetD16Async(p[i] + 2, 1, bytes / 2 - 1, own)); OK(cuStreamSynchronize(own)));
		TRY("  copy", 3, OK(cuMemcpyAsync(p[i] + 1, p[5], bytes - 1, own)); OK(cuStreamSynchronize(own)));
		TRY("  cuMemFreeHost", 3, OK(cuMemFreeHost(h[i])));
		TRY("  cuMemHostRegister", 3, OK(cuMemHostRegister(h[i] = aligned_alloc(4096, bytes), bytes, CU_MEMHOSTREGISTER_DEVICEMAP)));
		TRY("  cuMemHostUnregister", 3, OK(cuMemHostUnregister(h[i])));
		TRY("  pageable upload", 3, OK(cuMemcpyHtoDAsync(p[i], h[i], bytes, own)); OK(cuStreamSynchronize(own)));
		TRY("  cuMemFree", 10, OK(cuMemFree(p[i])));
		TRY("  cuMemAllocManaged", 3, OK(cuMemAllocManaged(&p[i], bytes, CU_MEM_ATTACH_GLOBAL)));
		TRY("  cuMemAdvise", 1, OK(cuMemAdvise(p[i], bytes, CU_MEM_ADVISE_SET_READ_MOSTLY, (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE})));
		TRY("  cuMemPrefetchAsync", 1, OK(cuMemPrefetchAsync(p[i], bytes, (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE}, 0, own)); OK(cuStreamSynchronize(own)));
		TRY("  cuMemFree, managed", 3, OK(cuMemFree(p[i])));
	}
	CUmemoryPool pools[10];
	CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
	for (int shared = 0; shared < 2; shared++, properties.handleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) {
		int fd;
		TRY("cuMemPoolCreate", 10, OK(cuMemPoolCreate(&pools[i], &properties)); OK(cuMemPoolSetAttribute(pools[i], CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){-1})));
		if (shared) TRY("  export", 10, OK(cuMemPoolExportToShareableHandle(&fd, pools[i], properties.handleTypes, 0)); close(fd));
		TRY("  cuMemAllocFromPoolAsync", 10, OK(cuMemAllocFromPoolAsync(&p[i], 40 << 20, pools[i], own)));
		TRY("  cuMemFreeAsync", 10, OK(cuMemFreeAsync(p[i], own)); OK(cuStreamSynchronize(own)));
		TRY("  cuMemPoolTrimTo", 5, OK(cuMemPoolTrimTo(pools[i], 0)));
		TRY("  cuMemPoolDestroy", 10, OK(cuMemPoolDestroy(pools[i])));
	}
	enum { chunk = 2 << 20 };
	CUmemGenericAllocationHandle handles[4];
	CUmemAllocationProp physical = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
	TRY("cuMemAddressReserve", 4, OK(cuMemAddressReserve(&p[i], chunk, 0, 0, 0)));
	TRY("cuMemCreate and cuMemMap", 4, OK(cuMemCreate(&handles[i], chunk, &physical, 0)); OK(cuMemMap(p[i], chunk, 0, handles[i], 0)); OK(cuMemRelease(handles[i])));
	TRY("cuMemSetAccess", 4, OK(cuMemSetAccess(p[i], chunk, &(CUmemAccessDesc){physical.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1)));
	TRY("cuMemUnmap", 4, OK(cuMemUnmap(p[i], chunk)));
	TRY("cuMemAddressFree", 4, OK(cuMemAddressFree(p[i], chunk)));
}

static void textures(void) {
	static CUarray a[4];
	static CUtexObject t[most * 5];
	static CUsurfObject s[most];
	CUDA_ARRAY3D_DESCRIPTOR shape = {1024, 1024, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
	TRY("cuArray3DCreate", 4, OK(cuArray3DCreate(&a[i], &shape)));
	CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY, {.array = {a[0]}}};
	TRY("cuTexObjectCreate", most * 5, OK(cuTexObjectCreate(&t[i], &resource, &(CUDA_TEXTURE_DESC){}, NULL)));
	TRY("cuSurfObjectCreate", most, OK(cuSurfObjectCreate(&s[i], &resource)));
	TRY("cuTexObjectDestroy", most * 5, OK(cuTexObjectDestroy(t[i])));
	TRY("cuSurfObjectDestroy", most, OK(cuSurfObjectDestroy(s[i])));
	TRY("cuArrayDestroy", 4, OK(cuArrayDestroy(a[i])));
}

static void streams(void) {
	static CUstream s[most];
	static CUevent e[most * 20];
	for (int round = 0; round < 2; round++) {
		size_t before = used_mib();
		TRY("cuStreamCreate", 200, OK(cuStreamCreateWithPriority(&s[i], CU_STREAM_NON_BLOCKING, round ? -(i % 6) : 0)));
		TRY("  first launch", 200, launch(nothing, s[i], NULL); OK(cuStreamSynchronize(s[i])));
		size_t open = used_mib();
		TRY("cuStreamDestroy", 200, OK(cuStreamDestroy(s[i])));
		printf("  MiB before, open and after: %zu %zu %zu\n", before, open, used_mib());
	}
	for (int flags = 0; flags <= CU_EVENT_DISABLE_TIMING; flags += CU_EVENT_DISABLE_TIMING) {
		TRY("cuEventCreate and record", most * 20, OK(cuEventCreate(&e[i], flags)); OK(cuEventRecord(e[i], own)); OK(cuEventSynchronize(e[i])));
		TRY("cuEventDestroy", most * 20, OK(cuEventDestroy(e[i])));
	}
	TRY("a shared event", 4, OK(cuEventCreate(&e[i], CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING)); OK(cuIpcGetEventHandle(&(CUipcEventHandle){}, e[i])));
	TRY("  destroy", 4, OK(cuEventDestroy(e[i])));
	TRY("cuLaunchHostFunc", 100, OK(cuLaunchHostFunc(own, host_function, NULL)); OK(cuStreamSynchronize(own)));
	TRY("cuStreamWriteValue32", 4, OK(cuStreamWriteValue32(own, (CUdeviceptr)(words + 16), 1, 0)); OK(cuStreamSynchronize(own)));
}

static void green(void) {
	CUdevResource whole, part;
	CUdevResourceDesc described;
	CUgreenCtx g;
	CUstream s[40];
	OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
	TRY("split", 1, OK(cuDevSmResourceSplitByCount(&part, &(unsigned){1}, &whole, NULL, 0, 16)); OK(cuDevResourceGenerateDesc(&described, &part, 1)));
	TRY("cuGreenCtxCreate", 1, OK(cuGreenCtxCreate(&g, described, 0, CU_GREEN_CTX_DEFAULT_STREAM)));
	TRY("cuGreenCtxStreamCreate", 40, OK(cuGreenCtxStreamCreate(&s[i], g, CU_STREAM_NON_BLOCKING, 0)));
}

int main(int argc, char **argv) {
	start();
	by_value = argc > 1 && strcmp(argv[1], "value") == 0;
	held = new_stream(), own = new_stream(), other = new_stream();
	pthread_t thread;
	pthread_create(&thread, NULL, watchdog, NULL);
	pthread_create(&thread, NULL, bystander, NULL);
	if (by_value) {
		code();
		_exit(0);
	}
	graphs(), code(), memory(), textures(), streams(), green();
	_exit(0);
}
