// Shows how streams share the GPU's hardware queues. Run it with and without CUDA_DEVICE_MAX_CONNECTIONS=32.
#include "common.h"

enum { count = 96 };
static CUstream s[count];
static CUevent e[count];

static void release(void) {
	words[0] = 1;
	OK(cuCtxSynchronize());
	words[0] = 0;
}

static void blocked_function(void *unused) {
	while (words[0] == 0) usleep(100);
}

static const char *holds[] = {"a kernel", "a kernel and an event", "two kernels", "a wait for a word", "a host function", "a kernel and a copy"};
static CUdeviceptr memory;

static void hold_up(int how, int i) {
	if (how == 3) OK(cuStreamWaitValue32(s[i], (CUdeviceptr)words, 1, CU_STREAM_WAIT_VALUE_GEQ));
	else if (how == 4) OK(cuLaunchHostFunc(s[i], blocked_function, NULL));
	else launch(hold, s[i], words);
	if (how == 1) OK(cuEventRecord(e[i], s[i]));
	if (how == 2) launch(nothing, s[i], NULL);
	if (how == 5) OK(cuMemcpyAsync(memory, (CUdeviceptr)(words + 1024), 4096, s[i]));
}

// stuck counts the other streams whose work does not finish, when each is given some in turn, or all at once.
static int stuck(int how, int busy, int in_turn, int copy) {
	for (int i = 0; i < busy; i++) hold_up(how, i);
	int n = 0;
	for (int i = busy; i < count; i++) {
		if (copy) OK(cuMemcpyAsync(memory + 4096, (CUdeviceptr)(words + 1024), 4096, s[i]));
		else launch(nothing, s[i], NULL);
		for (double since = milliseconds(); in_turn && cuStreamQuery(s[i]) != CUDA_SUCCESS && milliseconds() - since < 0.2;) continue;
	}
	usleep(3000);
	for (int i = busy; i < count; i++) n += cuStreamQuery(s[i]) != CUDA_SUCCESS;
	release();
	return n;
}

static atomic_int enqueued;
static int with_functions;

static void *fill(void *stream) {
	OK(cuCtxSetCurrent(context));
	for (int i = 0; i < 3000 && words[0] == 0; i++, enqueued++) {
		CUstreamBatchMemOpParams pair[2] = {{.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, (CUdeviceptr)(words + 16), {1}}},
		                                    {.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, (CUdeviceptr)words, {1}}}};
		if (with_functions == 2) OK(cuLaunchHostFunc(stream, blocked_function, NULL));
		else if (with_functions) OK(cuStreamBatchMemOp(stream, 2, pair, 0));
		else launch(nothing, stream, NULL);
	}
	return NULL;
}

static void *release_later(void *unused) {
	usleep(50000);
	words[0] = 1;
	return NULL;
}

static void full(int busy) {
	pthread_t threads[count + 1];
	enqueued = 0;
	for (int i = 0; i < busy; i++) launch(hold, s[i], words);
	for (int i = 0; i < busy; i++) pthread_create(&threads[i], NULL, fill, s[i]);
	for (int before = -1; before != enqueued; usleep(20000)) before = enqueued;
	int taken = enqueued;
	pthread_create(&threads[busy], NULL, release_later, NULL);
	double since = milliseconds();
	launch(nothing, s[count - 1], NULL);
	double call = milliseconds() - since;
	OK(cuStreamSynchronize(s[count - 1]));
	double finished = milliseconds() - since;
	CUevent event;
	OK(cuEventCreate(&event, 0));
	printf("%d full streams took %d calls each; an idle one's launch took %.2f ms, and %.2f to finish; a new event took %.2f\n", busy,
	       taken / busy, call, finished, milliseconds() - since - finished);
	for (int i = 0; i <= busy; i++) pthread_join(threads[i], NULL);
	release();
}

int main(void) {
	double since = milliseconds();
	start();
	printf("starting took %.0f ms and %zu MiB\n", milliseconds() - since, used_mib());
	since = milliseconds();
	for (int i = 0; i < count; i++) { s[i] = new_stream(); OK(cuEventCreate(&e[i], CU_EVENT_DISABLE_TIMING)); }
	printf("%d streams took %.1f ms, for %zu MiB in all\n", count, milliseconds() - since, used_mib());
	OK(cuMemAlloc(&memory, 1 << 20));
	for (int how = 0; how < 6; how++) {
		printf("streams stuck beside some that have %s (launches in turn, at once; copies in turn):\n ", holds[how]);
		for (int *busy = (int[]){1, 4, 7, 8, 16, 31, 32, 48, 0}; *busy; busy++)
			printf("  %d: %d,%d,%d", *busy, stuck(how, *busy, 1, 0), stuck(how, *busy, 0, 0), stuck(how, *busy, 1, 1));
		printf("\n");
	}
	for (int *busy = (int[]){1, 7, 8, 16, 31, 0}; *busy; busy++) full(*busy);
	for (with_functions = 1; with_functions <= 2; with_functions++) full(1);
	since = milliseconds();
	OK(cuDevicePrimaryCtxRelease(0));
	printf("releasing took %.0f ms\n", milliseconds() - since);
	since = milliseconds();
	start();
	printf("starting again took %.0f ms\n", milliseconds() - since);
}
