// Eight threads make and use pools, and leave each to a thread that waits for its last free and destroys it. Driver 580 then
// hangs or crashes. It does neither with the argument "apart", which keeps the waits and the destroying apart, or with
// "poll", which only polls.
#define _GNU_SOURCE
#include "common.h"

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static int apart, polls;
static atomic_int done, made, destroyed;

typedef struct {
	CUmemoryPool pool;
	CUevent freed;
} job;

static void *finish(void *started) {
	job *j = started;
	OK(cuCtxSetCurrent(context));
	while (cuEventQuery(j->freed) == CUDA_ERROR_NOT_READY) continue;
	if (apart) pthread_rwlock_rdlock(&lock);
	if (!polls) OK(cuEventSynchronize(j->freed));
	if (apart) pthread_rwlock_unlock(&lock), pthread_rwlock_wrlock(&lock);
	OK(cuMemPoolDestroy(j->pool));
	if (apart) pthread_rwlock_unlock(&lock);
	OK(cuEventDestroy(j->freed));
	destroyed++;
	return free(j), NULL;
}

static void *make_pools(void *unused) {
	OK(cuCtxSetCurrent(context));
	for (CUstream s = new_stream(); !done; made++) {
		while (made - destroyed > 100) usleep(50);
		job *j = malloc(sizeof *j);
		CUdeviceptr p;
		pthread_t thread;
		j->pool = new_pool();
		OK(cuEventCreate(&j->freed, CU_EVENT_DISABLE_TIMING));
		OK(cuMemAllocFromPoolAsync(&p, 16, j->pool, s));
		OK(cuMemFreeAsync(p, s));
		OK(cuEventRecord(j->freed, s));
		pthread_create(&thread, NULL, finish, j);
		pthread_detach(thread);
	}
	return NULL;
}

int main(int argc, char **argv) {
	start();
	apart = argc > 1 && strcmp(argv[1], "apart") == 0, polls = argc > 1 && strcmp(argv[1], "poll") == 0;
	alarm(4); // ends a hang
	pthread_t threads[8];
	for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, make_pools, NULL);
	sleep(2);
	done = 1;
	for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
	printf("%d pools\n", made);
	_exit(0);
}
