// The part of nvJitLink that we call. The ABI test checks each type against NVIDIA's header.
#include <stddef.h>
#include <stdint.h>

// The ABI test substitutes NVIDIA's own types.
#ifndef JIT_RESULT
#define JIT_RESULT int
#define JIT_HANDLE void *
#define JIT_INPUT int
#endif

enum { JIT_UNRECOGNIZED_OPTION = 1 };
enum { JIT_CUBIN = 1, JIT_PTX, JIT_LTOIR, JIT_FATBIN, JIT_OBJECT, JIT_LIBRARY };

#define JIT_FUNCTIONS(X) \
	X(nvJitLinkVersion, (unsigned *, unsigned *)) \
	X(nvJitLinkCreate, (JIT_HANDLE *, uint32_t, const char **)) \
	X(nvJitLinkDestroy, (JIT_HANDLE *)) \
	X(nvJitLinkAddData, (JIT_HANDLE, JIT_INPUT, const void *, size_t, const char *)) \
	X(nvJitLinkComplete, (JIT_HANDLE)) \
	X(nvJitLinkGetLinkedCubinSize, (JIT_HANDLE, size_t *)) \
	X(nvJitLinkGetLinkedCubin, (JIT_HANDLE, void *)) \
	X(nvJitLinkGetLinkedPtxSize, (JIT_HANDLE, size_t *)) \
	X(nvJitLinkGetLinkedPtx, (JIT_HANDLE, char *)) \
	X(nvJitLinkGetErrorLogSize, (JIT_HANDLE, size_t *)) \
	X(nvJitLinkGetErrorLog, (JIT_HANDLE, char *)) \
	X(nvJitLinkGetInfoLogSize, (JIT_HANDLE, size_t *)) \
	X(nvJitLinkGetInfoLog, (JIT_HANDLE, char *))
