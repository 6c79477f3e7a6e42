// Kernels that need compute capability 9.0.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_device_runtime_api.h>
namespace cg = cooperative_groups;

// Each block reads the next one's input out of that block's shared memory.
__device__ void rotate_in_cluster(const float *in, float *out) {
	__shared__ float mine;
	cg::cluster_group cluster = cg::this_cluster();
	if (threadIdx.x == 0) mine = in[blockIdx.x];
	cluster.sync();
	if (threadIdx.x == 0) out[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
	cluster.sync();
}
__global__ void rotate(const float *in, float *out) { rotate_in_cluster(in, out); }
__global__ void __cluster_dims__(4, 1, 1) rotate4(const float *in, float *out) { rotate_in_cluster(in, out); }

// The producer lets its dependent start, and waits a bounded time to see that it did.
__global__ void produce(volatile int *started, int *value, int *overlapped, long long cycles) {
	asm volatile("griddepcontrol.launch_dependents;");
	for (long long end = clock64() + cycles; !*started && clock64() < end;) {}
	*overlapped = *started;
	for (long long end = clock64() + 1000000; clock64() < end;) {}
	*value = 41;
}
__global__ void consume(volatile int *started, int *value) {
	*started = 1;
	__threadfence();
	cudaGridDependencySynchronize();
	*value += 1;
}

__device__ unsigned shared_address(const void *p) { return __cvta_generic_to_shared(p); }

// Copies the box at (x, y, z) to shared memory, and from there to out as it lies.
__global__ void load_box(const __grid_constant__ CUtensorMap map, int x, int y, int z, void *out, unsigned bytes) {
	__shared__ alignas(1024) unsigned char box[16384];
	__shared__ unsigned long long barrier;
	unsigned arrived = 0, at = shared_address(&barrier);
	asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async.shared::cta;" ::"r"(at) : "memory");
	asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at), "r"(bytes) : "memory");
	asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
	             ::"r"(shared_address(box)), "l"(&map), "r"(x), "r"(y), "r"(z), "r"(at) : "memory");
	for (long long end = clock64() + 1000000000; !arrived && clock64() < end;)
		asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
		             : "=r"(arrived) : "r"(at) : "memory");
	for (unsigned i = 0; i < bytes; i++) static_cast<unsigned char *>(out)[i] = arrived ? box[i] : 0xEE;
}

__global__ void store_box(const __grid_constant__ CUtensorMap map, int x, int y, const float *in, int n) {
	__shared__ alignas(128) float box[1024];
	for (int i = 0; i < n; i++) box[i] = in[i];
	asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
	asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
	             "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
	             ::"l"(&map), "r"(x), "r"(y), "r"(shared_address(box)) : "memory");
}
