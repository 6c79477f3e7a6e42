// The types and constants of graphs.

typedef uintptr_t CUgraph, CUgraphNode, CUgraphExec, CUkernel, CUarray;
typedef uint64_t CUgraphConditionalHandle;
typedef int CUgraphNodeType, CUkernelNodeAttrID, CUgraphMem_attribute;

typedef struct {
	CUfunction func;
	unsigned gridDimX, gridDimY, gridDimZ;
	unsigned blockDimX, blockDimY, blockDimZ;
	unsigned sharedMemBytes;
	void **kernelParams;
	void **extra;
	CUkernel kern;
	CUcontext ctx;
} CUDA_KERNEL_NODE_PARAMS;

typedef struct {
	size_t srcXInBytes, srcY, srcZ, srcLOD;
	int srcMemoryType;
	const void *srcHost;
	CUdeviceptr srcDevice;
	CUarray srcArray;
	void *reserved0;
	size_t srcPitch, srcHeight;
	size_t dstXInBytes, dstY, dstZ, dstLOD;
	int dstMemoryType;
	void *dstHost;
	CUdeviceptr dstDevice;
	CUarray dstArray;
	void *reserved1;
	size_t dstPitch, dstHeight;
	size_t WidthInBytes, Height, Depth;
} CUDA_MEMCPY3D;

typedef union {
	struct {
		int operation;
		CUdeviceptr address;
		uint32_t value;
	} waitValue, writeValue;
	uint64_t pad[6];
} CUstreamBatchMemOpParams;

typedef struct {
	int type;
	int pad1[3];
	union {
		long long pad[29];
		CUDA_KERNEL_NODE_PARAMS kernel;
		struct {
			int flags;
			CUcontext copyCtx;
			CUDA_MEMCPY3D copyParams;
		} memcpy;
		struct {
			CUdeviceptr dst;
			size_t pitch;
			unsigned value, elementSize;
			size_t width, height;
			CUcontext ctx;
		} memset;
		struct {
			CUgraph graph;
#if CUDA_VERSION >= 12090
			int ownership;
#endif
		} graph;
		struct {
			CUevent event;
		} eventWait, eventRecord;
		struct {
			CUmemPoolProps poolProps;
			void *accessDescs;
			size_t accessDescCount, bytesize;
			CUdeviceptr dptr;
		} alloc;
		struct {
			CUdeviceptr dptr;
		} free;
		struct {
			CUcontext ctx;
			unsigned count;
			CUstreamBatchMemOpParams *paramArray;
		} memOp;
		struct {
			CUgraphConditionalHandle handle;
			int type;
			unsigned size;
			CUgraph *phGraph_out;
			CUcontext ctx;
		} conditional;
	};
	long long pad2;
} CUgraphNodeParams;

typedef struct {
	int result;
	CUgraphNode errorNode, errorFromNode;
} CUgraphExecUpdateResultInfo;

enum {
	CU_GRAPH_NODE_TYPE_KERNEL = 0,
	CU_GRAPH_NODE_TYPE_MEMCPY = 1,
	CU_GRAPH_NODE_TYPE_MEMSET = 2,
	CU_GRAPH_NODE_TYPE_HOST = 3,
	CU_GRAPH_NODE_TYPE_GRAPH = 4,
	CU_GRAPH_NODE_TYPE_EMPTY = 5,
	CU_GRAPH_NODE_TYPE_WAIT_EVENT = 6,
	CU_GRAPH_NODE_TYPE_EVENT_RECORD = 7,
	CU_GRAPH_NODE_TYPE_MEM_ALLOC = 10,
	CU_GRAPH_NODE_TYPE_MEM_FREE = 11,
	CU_GRAPH_NODE_TYPE_BATCH_MEM_OP = 12,
	CU_GRAPH_NODE_TYPE_CONDITIONAL = 13,
	CU_STREAM_MEM_OP_WAIT_VALUE_32 = 1,
	CU_STREAM_MEM_OP_WRITE_VALUE_32 = 2,
	CU_GRAPH_COND_TYPE_IF = 0,
	CU_GRAPH_COND_TYPE_WHILE = 1,
	CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH = 1,
	CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY = 8,
	CU_MEMORYTYPE_UNIFIED = 4,
	CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT = 0,
	CU_GRAPH_MEM_ATTR_USED_MEM_HIGH = 1,
	CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT = 2,
	CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH = 3,
#if CUDA_VERSION >= 12090
	CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE = 1,
#endif
};
