// Our own declarations of what a tool asks of an NVTX client. TestABI checks them against NVIDIA's headers.
#include <stddef.h>
#include <stdint.h>

typedef void (*gc_slot)(void);

typedef struct {
	size_t size;
	int (*table_of)(int module, gc_slot ***table, unsigned *length);
} gc_callbacks;

typedef struct {
	size_t size;
	uint32_t version, reserved;
	void (*tool_version)(uint32_t);
} gc_version;

enum {
	GC_VERSION = 3,
	GC_ETID_CALLBACKS = 1,
	GC_ETID_VERSIONINFO = 3,

	GC_CB_MODULE_CORE = 1,
	GC_CB_MODULE_CUDA = 2,
	GC_CB_MODULE_OPENCL = 3,
	GC_CB_MODULE_CUDART = 4,
	GC_CB_MODULE_CORE2 = 5,
	GC_CB_MODULE_SYNC = 6,
	GC_CB_MODULE_SIZE = 7,

	GC_CBID_CORE_MarkA = 2,
	GC_CBID_CORE_RangeStartA = 5,
	GC_CBID_CORE_RangeEnd = 7,

	GC_CBID_CORE_SIZE = 16,
	GC_CBID_CUDA_SIZE = 9,
	GC_CBID_OPENCL_SIZE = 15,
	GC_CBID_CUDART_SIZE = 7,
	GC_CBID_CORE2_SIZE = 16,
	GC_CBID_SYNC_SIZE = 7,
};
