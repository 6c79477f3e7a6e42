#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/ptx>
namespace ptx = cuda::ptx;

// A block takes a tile of ROWS by COLUMNS, with a thread for each row. A cluster spans the matrix's width.
__global__ void normalize_rows(const __grid_constant__ CUtensorMap in, const __grid_constant__ CUtensorMap out) {
	__shared__ alignas(128) float tile[ROWS][COLUMNS];
	__shared__ float sums[ROWS];
	__shared__ uint64_t loaded;
	cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
	const int corner[2] = {int(blockIdx.x) * COLUMNS, int(blockIdx.y) * ROWS}, row = threadIdx.x;

	// One thread asks for the whole tile. What lies outside the matrix arrives as zeros.
	if (row == 0) {
		ptx::mbarrier_init(&loaded, 1);
		ptx::fence_proxy_async();
		ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &loaded, sizeof tile);
		ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &in, corner, &loaded);
	}
	__syncthreads();
	while (!ptx::mbarrier_try_wait_parity(&loaded, 0)) {}

	// Each thread starts at its own column, so that a warp's reads fall in different banks.
	float sum = 0;
	for (int i = 0; i < COLUMNS; i++) sum += tile[row][(row + i) % COLUMNS];
	sums[row] = sum;

	// The rest of the row's sum is in the other blocks' shared memory, which must outlast the reads.
	cluster.sync();
	sum = 0;
	for (unsigned rank = 0; rank < cluster.num_blocks(); rank++) sum += cluster.map_shared_rank(sums, rank)[row];
	cluster.sync();

	for (int i = 0; i < COLUMNS; i++) tile[row][(row + i) % COLUMNS] /= sum;
	ptx::fence_proxy_async();
	__syncthreads();
	if (row == 0) {
		ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &out, corner, tile);
		ptx::cp_async_bulk_commit_group();
		ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
	}
}
