// A driver with two GPUs that compute and copy nothing, so that the GPU back end's own paths can run anywhere.
// It gives out handles and memory, keeps a stream busy for a moment after a launch, and lets streams wait for words.
// Behind such a wait a stream has room for a few operations, and then blocks its caller. The calls that wait for the whole
// of a real GPU wait for all of those waits, and hold up queries of its streams meanwhile.
// Every kernel but the back end's own has three parameters of eight bytes.
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "abi.h"

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, JIT_DISABLED = 223, NOT_READY = 600, GROUPS = 4, GROUP_SIZE = 8, IMPORTED_BYTES = 1 << 20, ROOM = 32 };

static int succeed(void) { return 0; }

// Tests see this as an inject.HollowCounts.
struct {
	_Atomic long hostAllocations, hostFrees, strayCopies, defaultStreamRecords[2], crowded, stored, stalls, streams, retains[2], exclusive, poolsDestroyed, executables;
} hollow_counts;

static uintptr_t new_handle(void) {
	static _Atomic uintptr_t last = 0x1000;
	return last += 8;
}

static int make(uintptr_t *handle) { return *handle = new_handle(), 0; }
static int make_second(uintptr_t first, uintptr_t *handle) { return make(handle); }
static int answer_one(int *answer) { return *answer = 1, 0; }
static int answer_two(int *answer) { return *answer = 2, 0; }

// Devices and contexts. A context's handle is 1 plus its GPU's ordinal.

static _Thread_local CUcontext current;
static int get_current(CUcontext *context) { return *context = current, 0; }
static int set_current(CUcontext context) { return current = context, 0; }
static int get_device(CUdevice *device, int ordinal) { return *device = ordinal, 0; }
static int retain(CUcontext *context, CUdevice device) { return hollow_counts.retains[device]++, *context = device + 1, 0; }
static int release_context(CUdevice device) { return hollow_counts.retains[device]--, 0; }
static int context_state(CUdevice device, unsigned *flags, int *active) { return *active = hollow_counts.retains[device] > 0, 0; }
static int total_memory(size_t *bytes) { return *bytes = 1 << 30, 0; }
static int priorities(int *least, int *greatest) { return *least = 0, *greatest = -1, 0; }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }

static int device_attribute(int *value, int id) {
	switch (id) {
	case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return *value = 9, 0;
	case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return *value = 0, 0;
	case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: return *value = hollow_counts.exclusive, 0;
	case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return *value = getenv("HOLLOW_NO_POOLS") == NULL, 0;
	case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return *value = 32, 0;
	case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return *value = GROUPS * GROUP_SIZE, 0;
	case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return *value = 48 << 10, 0;
	case CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES:
	case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT:
	case CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT: return *value = 1, 0;
	}
	return *value = 1 << 17, 0;
}

// The heap and the print buffer are fixed by the first launch of any kernel. The stack has room for 64 KiB, and the heap for 512 MiB.
static _Atomic size_t limits[3][3] = {{0}, {1 << 10, 8 << 20, 8 << 20}, {1 << 10, 8 << 20, 8 << 20}};
static _Atomic int launched;
static int get_limit(size_t *bytes, CUlimit id) { return *bytes = limits[current][id], 0; }

static int set_limit(CUlimit id, size_t bytes) {
	if (id != CU_LIMIT_STACK_SIZE && launched) return INVALID_VALUE;
	if (id == CU_LIMIT_STACK_SIZE && bytes > 64 << 10) return OUT_OF_MEMORY;
	return limits[current][id] = id == CU_LIMIT_MALLOC_HEAP_SIZE && bytes > 512 << 20 ? 512 << 20 : bytes, 0;
}

static int device_resource(CUdevice device, CUdevResource *whole) { return whole->sm.smCount = GROUPS * GROUP_SIZE, 0; }

static int split(CUdevResource *groups, unsigned *count) {
	for (*count = 0; *count < GROUPS; ++*count) groups[*count].sm.smCount = GROUP_SIZE;
	return 0;
}

// Streams and events.

typedef struct {
	CUcontext context;
	_Atomic long busyUntil, calls, returns, queued;
} stream;

typedef struct {
	stream *_Atomic on;
	_Atomic long busyUntil, calls;
} event;

static long now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

static stream *stream_of(CUstream handle) {
	static stream legacy = {.context = 1};
	return handle <= 2 ? &legacy : (stream *)handle;
}

static int free_stream(void) { return hollow_counts.streams--, 0; } // Events point to it still.
static int new_stream(stream **made) { return hollow_counts.streams++, *made = calloc(1, sizeof **made), (*made)->context = current, 0; }
static int stream_context(CUstream s, CUcontext *context) { return *context = stream_of(s)->context, 0; }
static int new_event(event **made) { return *made = calloc(1, sizeof **made), 0; }
static int free_event(event *e) { return free(e), 0; }

static int take_room(CUstream handle) {
	stream *s = stream_of(handle);
	if (s->returns < s->calls && ++s->queued > ROOM)
		for (long calls = s->calls; s->returns < calls;) usleep(1000);
	return 0;
}

// It is busy for longer than a waiter spins.
static int run_on(CUstream s) { return take_room(s), stream_of(s)->busyUntil = now() + 300, 0; }
static int launch_graph(CUgraphExec graph, CUstream s) { return run_on(s); }
static int launch_configured(const CUlaunchConfig *config) { return launched = 1, run_on(config->hStream); }

static int record(event *e, CUstream handle) {
	stream *s = stream_of(handle);
	return e->on = s, e->busyUntil = s->busyUntil, e->calls = s->calls, 0;
}

static int enqueue_record(event *e, CUstream s) {
	if (s == 1) hollow_counts.defaultStreamRecords[current - 1]++;
	return take_room(s), record(e, s);
}

// These count, for each context, the waits for words that have not ended and the calls that wait for those.
static _Atomic long running[3], freeing[3];

static int query_event(event *e) { return e->on && (now() < e->busyUntil || e->on->returns < e->calls) ? NOT_READY : 0; }

static int query_stream(CUstream s) {
	event e;
	while (freeing[current] && running[current]) usleep(200);
	return record(&e, s), query_event(&e);
}

// A job waits for a word or writes one, on a thread of its own, after the stream's earlier jobs.
typedef struct {
	stream *on;
	long turn;
	int waits;
	_Atomic uint32_t *word;
	uint32_t value;
} job;

static void *run_job(void *started) {
	job *j = started;
	while (j->on->returns < j->turn) usleep(50);
	if (!j->waits) *j->word = j->value;
	while ((int32_t)(*j->word - j->value) < 0) usleep(200);
	running[j->on->context] -= j->waits;
	j->on->returns++;
	return free(j), NULL;
}

static int start_job(CUstream s, int waits, void *word, uint32_t value) {
	job *j = malloc(sizeof *j);
	*j = (job){stream_of(s), stream_of(s)->calls++, waits, word, value};
	running[j->on->context] += waits;
	pthread_t thread;
	return pthread_create(&thread, NULL, run_job, j) || pthread_detach(thread);
}

// Only the words of host functions are waited for: nothing here writes those of peers.
static int is_pinned_by_driver(uintptr_t p);
static int wait_value(CUstream s, void *word, uint32_t value) {
	return is_pinned_by_driver((uintptr_t)word) ? stream_of(s)->queued = 0, start_job(s, 1, word, value) : 0;
}

static int await_idle(void) {
	hollow_counts.stalls += running[current] > 0;
	for (freeing[current]++; running[current];) usleep(200);
	return freeing[current]--, 0;
}

static int write_value(CUstream s, void *word, uint32_t value) { return start_job(s, 0, word, value); }

// Memory.

typedef struct block {
	struct block *next;
	uintptr_t base;
	size_t bytes;
	unsigned type, managed;
	CUcontext owner;
	int registered;
} block;

static block *blocks;
static pthread_mutex_t blocksLock = PTHREAD_MUTEX_INITIALIZER;

static int add_block(block added) {
	block *b = malloc(sizeof *b);
	pthread_mutex_lock(&blocksLock);
	*b = added, b->next = blocks, blocks = b;
	return pthread_mutex_unlock(&blocksLock);
}

static int allocate(uintptr_t *p, size_t bytes, unsigned type, unsigned managed) {
	*p = (uintptr_t)aligned_alloc(512, (bytes + 511) / 512 * 512);
	memset((void *)*p, 0, bytes < 4096 ? bytes : 4096); // where a launch's guards would be judged
	return add_block((block){NULL, *p, bytes, type, managed, current});
}

static int register_host(uintptr_t p, size_t bytes) {
	return hollow_counts.hostAllocations++, add_block((block){NULL, p, bytes, CU_MEMORYTYPE_HOST, 0, current, 1});
}

static int is_pinned_by_driver(uintptr_t p) {
	pthread_mutex_lock(&blocksLock);
	block *b = blocks;
	while (b && p - b->base >= b->bytes) b = b->next;
	int found = b && !b->registered;
	return pthread_mutex_unlock(&blocksLock), found;
}

static int on_device(uintptr_t *p, size_t bytes) { return allocate(p, bytes, CU_MEMORYTYPE_DEVICE, 0); }
static int on_host(uintptr_t *p, size_t bytes) { return hollow_counts.hostAllocations++, allocate(p, bytes, CU_MEMORYTYPE_HOST, 0); }
static int managed(uintptr_t *p, size_t bytes) { return allocate(p, bytes, CU_MEMORYTYPE_DEVICE, 1); }
static int imported(uintptr_t *p) { return on_device(p, IMPORTED_BYTES); }
static int granularity(size_t *bytes) { return *bytes = 2 << 20, 0; }
static int same_address(uintptr_t *device, uintptr_t host) { return *device = host, 0; }
static int export_pool(int *fd) { return *fd = open("/dev/null", O_RDONLY), 0; }
static int export_pointer(void *descriptor, uintptr_t p) { return memcpy(descriptor, &p, sizeof p), 0; }

static int release(uintptr_t p) {
	pthread_mutex_lock(&blocksLock);
	block **at = &blocks;
	while (*at && (*at)->base != p) at = &(*at)->next;
	block *b = *at;
	if (b) *at = b->next;
	pthread_mutex_unlock(&blocksLock);
	if (!b) return INVALID_VALUE;
	if (!b->registered) free((void *)p);
	return free(b), 0;
}

static int release_in_order(uintptr_t p, CUstream s) { return take_room(s), release(p); }

static int release_when_idle(uintptr_t p) { return await_idle(), release(p); }

static int release_host(uintptr_t p) { return hollow_counts.hostFrees++, release_when_idle(p); }

// A plain copy cannot find another GPU's memory.
static void count_stray(uintptr_t p) {
	pthread_mutex_lock(&blocksLock);
	for (block *b = blocks; b; b = b->next)
		hollow_counts.strayCopies += p - b->base < b->bytes && b->type == CU_MEMORYTYPE_DEVICE && b->owner != current;
	pthread_mutex_unlock(&blocksLock);
}

static int variable[4]; // every global

// Without its PTX compiler it refuses PTX, and does copy, as the host then reads back the guards of a launch.
static int lacks_compiler(void) { return getenv("CUDA_DISABLE_PTX_JIT") != NULL; }

static int copy(uintptr_t dst, uintptr_t src, size_t bytes, CUstream s) {
	if (dst == (uintptr_t)variable && bytes == 8) hollow_counts.stored = *(long *)src;
	if (lacks_compiler()) memmove((void *)dst, (void *)src, bytes);
	return count_stray(dst), count_stray(src), take_room(s);
}

static int locate(unsigned count, const CUpointer_attribute *asked, void **answers, uintptr_t p) {
	pthread_mutex_lock(&blocksLock);
	block *b = blocks;
	while (b && p - b->base >= b->bytes) b = b->next;
	for (unsigned i = 0; b && i < count; i++) switch (asked[i]) {
		case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)answers[i] = b->type; break;
		case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)answers[i] = b->managed; break;
		case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)answers[i] = b->owner - 1; break;
		case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: *(uintptr_t *)answers[i] = b->owner == current ? p : 0; break;
		case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(uintptr_t *)answers[i] = b->base; break;
		case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)answers[i] = b->bytes; break;
		}
	return pthread_mutex_unlock(&blocksLock);
}

// Code and graphs. A function's handle is its number of parameters.

static int make_if_room(uintptr_t *handle) { return hollow_counts.crowded ? OUT_OF_MEMORY : make(handle); }
static int load(CUmodule *m, const char *image) { return await_idle(), *image != 0x7f && lacks_compiler() ? JIT_DISABLED : make_if_room(m); }
static int instantiate(CUgraphExec *e) { return hollow_counts.executables++, make_if_room(e); }
static int destroy_pool(void) { return hollow_counts.poolsDestroyed++, 0; }
static int trim(void) { return hollow_counts.crowded = 0; }
static int get_function(CUfunction *f, CUmodule m, const char *name) { return *f = strncmp(name, "gocuda_", 7) ? 3 : 1, 0; }
static int function_attribute(int *value, int id) { return *value = id == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0, 0; }
static int function_name(const char **name) { return *name = "hidden", 0; }
static int linked(CUlinkState link, const void **image, size_t *bytes) { return *image = "cubin", *bytes = 5, 0; }
static int graph_nodes(CUgraph graph, CUgraphNode *nodes, size_t *count) { return *count = 1, 0; }

static int parameter(CUfunction f, size_t index, size_t *offset, size_t *size) {
	return *offset = 8 * index, *size = 8, index < f ? 0 : INVALID_VALUE;
}

static int global(uintptr_t *p, size_t *bytes) { return *p = (uintptr_t)variable, *bytes = sizeof variable, 0; }

static int add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t edges, CUgraphNodeParams *p) {
	static CUgraph body = 8;
	if (p->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) p->alloc.dptr = new_handle() << 9;
	if (p->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) p->conditional.phGraph_out = &body;
	return make(node);
}

static const struct {
	void *function;
	const char *names;
} functions[] = {
	{make, " cuMemPoolCreate cuMemPoolImportFromShareableHandle cuGraphCreate"
	       " cuGreenCtxCreate cuCtxFromGreenCtx cuArray3DCreate cuMipmappedArrayCreate cuMipmappedArrayGetLevel"
	       " cuTexObjectCreate cuSurfObjectCreate "},
	{instantiate, " cuGraphInstantiateWithFlags "},
	{await_idle, " cuModuleUnload cuArrayDestroy cuMipmappedArrayDestroy "},
	{destroy_pool, " cuMemPoolDestroy "},
	{release_context, " cuDevicePrimaryCtxRelease "},
	{context_state, " cuDevicePrimaryCtxGetState "},
	{free_stream, " cuStreamDestroy "},
	{register_host, " cuMemHostRegister "},
	{load, " cuModuleLoadDataEx "},
	{trim, " cuMemPoolTrimTo "},
	{make_second, " cuStreamEndCapture "},
	{answer_one, " cuDeviceCanAccessPeer cuModuleGetFunctionCount "},
	{answer_two, " cuDeviceGetCount cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveClusters"
	             " cuOccupancyMaxPotentialClusterSize "},
	{get_current, " cuCtxGetCurrent "},
	{set_current, " cuCtxSetCurrent "},
	{get_device, " cuDeviceGet "},
	{retain, " cuDevicePrimaryCtxRetain "},
	{total_memory, " cuDeviceTotalMem "},
	{priorities, " cuCtxGetStreamPriorityRange "},
	{get_limit, " cuCtxGetLimit "},
	{set_limit, " cuCtxSetLimit "},
	{device_attribute, " cuDeviceGetAttribute "},
	{device_resource, " cuDeviceGetDevResource "},
	{split, " cuDevSmResourceSplitByCount "},
	{new_stream, " cuStreamCreateWithPriority cuGreenCtxStreamCreate "},
	{stream_context, " cuStreamGetCtx "},
	{new_event, " cuEventCreate cuIpcOpenEventHandle "},
	{free_event, " cuEventDestroy "},
	{write_value, " cuStreamWriteValue32 "},
	{copy, " cuMemcpyAsync cuMemcpyHtoDAsync "},
	{launch_configured, " cuLaunchKernelEx "},
	{launch_graph, " cuGraphLaunch "},
	{enqueue_record, " cuEventRecord "},
	{take_room, " cuStreamWaitEvent "},
	{query_event, " cuEventQuery "},
	{query_stream, " cuStreamQuery "},
	{wait_value, " cuStreamWaitValue32 "},
	{on_device, " cuMemAlloc cuMemAllocFromPoolAsync cuMemAddressReserve "},
	{on_host, " cuMemHostAlloc "},
	{managed, " cuMemAllocManaged "},
	{imported, " cuMemPoolImportPointer cuIpcOpenMemHandle "},
	{release, " cuMemAddressFree cuIpcCloseMemHandle "},
	{release_in_order, " cuMemFreeAsync "},
	{release_when_idle, " cuMemFree "},
	{release_host, " cuMemFreeHost cuMemHostUnregister "},
	{granularity, " cuMemGetAllocationGranularity "},
	{same_address, " cuMemHostGetDevicePointer "},
	{export_pool, " cuMemPoolExportToShareableHandle "},
	{export_pointer, " cuMemPoolExportPointer "},
	{locate, " cuPointerGetAttributes "},
	{get_function, " cuModuleGetFunction "},
	{function_attribute, " cuFuncGetAttribute "},
	{function_name, " cuFuncGetName "},
	{parameter, " cuFuncGetParamInfo "},
	{global, " cuModuleGetGlobal "},
	{linked, " cuLinkComplete "},
	{graph_nodes, " cuGraphGetNodes "},
	{add_node, " cuGraphAddNode "},
};

int cuGetProcAddress_v2(const char *name, void **found, int version, uint64_t flags, int *how) {
	char word[80] = " ";
	strcat(strncat(word, name, sizeof word - 3), " ");
	*found = succeed;
	for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
		if (strstr(functions[i].names, word)) *found = functions[i].function;
	return 0;
}
