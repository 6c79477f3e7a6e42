#include "../../driver/gpu/abi.h"

// Each function returns the first status that was not success.
int raw_open(void *library, int ordinal);
int raw_current(CUcontext *context);
int raw_push_new_context(CUcontext *context);
int raw_destroy_context(CUcontext context);
int raw_new_stream(CUstream *stream);
int raw_destroy_stream(CUstream stream);
int raw_sync(CUstream stream);
int raw_sync_context(void);
int raw_alloc(CUdeviceptr *p, size_t bytes);
int raw_free(CUdeviceptr p);
int raw_memset(CUdeviceptr p, unsigned value, size_t words, CUstream stream);
int raw_memset_through_temporary(CUdeviceptr p, unsigned value, CUstream stream);
int raw_capture(CUstream stream, int begin);
int raw_load(CUfunction *function, const char *image, const char *name);
int raw_copy(CUdeviceptr device, char *host, size_t bytes, int upload, CUstream stream);
int raw_pool_bytes_in_use(CUdeviceptr inPool, uint64_t *bytes);
int raw_alloc_free(size_t bytes, int times, CUstream stream);

// A raw_call is a launch of one block of 256 threads, with three pointers and one more argument.
typedef struct {
	CUfunction function;
	CUdeviceptr a, b, c;
	uint64_t last[3];
	CUstream stream;
} raw_call;

int raw_launch(raw_call call, int times, int sync);
int raw_launch_block(raw_call call, int times);
int raw_launch_allocating(raw_call call, size_t bytes, int times);
int raw_launch_recording(raw_call call, int times);
int raw_launch_threads(raw_call *calls, int threads, int times);

typedef struct {
	CUgraph graph;
	CUgraphExec exec;
	CUgraphNode first;
} raw_graph;

int raw_capture_graph(raw_graph *g, raw_call call, int times);
int raw_launch_graph(raw_graph *g, CUstream stream);
int raw_set_scalar(raw_graph *g, raw_call call, int times);
int raw_destroy_graph(raw_graph *g);
