// The part of NCCL that we call. The ABI test checks each type and constant against NVIDIA's header.
#include <stddef.h>
#include <stdint.h>

typedef struct { char bytes[128]; } gn_id;

// The ABI test substitutes NVIDIA's own types.
#ifndef GN_RESULT
#define GN_RESULT int
#define GN_TYPE int
#define GN_OP int
#define GN_COMM uintptr_t
#define GN_STREAM uintptr_t
#define GN_ID gn_id
#define GN_CONFIG void
#endif

enum { GN_NO_COLOR = -1 };

#define GN_FUNCTIONS(X) \
	X(const char *, ncclGetErrorString, (GN_RESULT)) \
	X(const char *, ncclGetLastError, (GN_COMM)) \
	X(GN_RESULT, ncclGetUniqueId, (GN_ID *)) \
	X(GN_RESULT, ncclCommInitRank, (GN_COMM *, int, GN_ID, int)) \
	X(GN_RESULT, ncclCommSplit, (GN_COMM, int, int, GN_COMM *, GN_CONFIG *)) \
	X(GN_RESULT, ncclCommCount, (GN_COMM, int *)) \
	X(GN_RESULT, ncclCommUserRank, (GN_COMM, int *)) \
	X(GN_RESULT, ncclCommGetAsyncError, (GN_COMM, GN_RESULT *)) \
	X(GN_RESULT, ncclCommAbort, (GN_COMM)) \
	X(GN_RESULT, ncclCommDestroy, (GN_COMM)) \
	X(GN_RESULT, ncclGroupStart, (void)) \
	X(GN_RESULT, ncclGroupEnd, (void)) \
	X(GN_RESULT, ncclAllReduce, (const void *, void *, size_t, GN_TYPE, GN_OP, GN_COMM, GN_STREAM)) \
	X(GN_RESULT, ncclReduce, (const void *, void *, size_t, GN_TYPE, GN_OP, int, GN_COMM, GN_STREAM)) \
	X(GN_RESULT, ncclReduceScatter, (const void *, void *, size_t, GN_TYPE, GN_OP, GN_COMM, GN_STREAM)) \
	X(GN_RESULT, ncclBroadcast, (const void *, void *, size_t, GN_TYPE, int, GN_COMM, GN_STREAM)) \
	X(GN_RESULT, ncclAllGather, (const void *, void *, size_t, GN_TYPE, GN_COMM, GN_STREAM)) \
	X(GN_RESULT, ncclSend, (const void *, size_t, GN_TYPE, int, GN_COMM, GN_STREAM)) \
	X(GN_RESULT, ncclRecv, (void *, size_t, GN_TYPE, int, GN_COMM, GN_STREAM))
