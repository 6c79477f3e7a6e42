// The part of NVRTC that we call. The ABI test checks each type against NVIDIA's header.
#include <stddef.h>

// The ABI test substitutes NVIDIA's own types.
#ifndef RTC_RESULT
#define RTC_RESULT int
#define RTC_PROGRAM void *
#endif

enum { RTC_OUT_OF_MEMORY = 1, RTC_INVALID_OPTION = 5, RTC_COMPILATION = 6 };

// Older versions lack nvrtcSetFlowCallback.
typedef RTC_RESULT (*rtc_set_flow_callback)(RTC_PROGRAM, int (*)(void *, void *), void *);

#define RTC_FUNCTIONS(X) \
	X(RTC_RESULT, nvrtcVersion, (int *, int *)) \
	X(const char *, nvrtcGetErrorString, (RTC_RESULT)) \
	X(RTC_RESULT, nvrtcGetNumSupportedArchs, (int *)) \
	X(RTC_RESULT, nvrtcGetSupportedArchs, (int *)) \
	X(RTC_RESULT, nvrtcCreateProgram, (RTC_PROGRAM *, const char *, const char *, int, const char *const *, const char *const *)) \
	X(RTC_RESULT, nvrtcDestroyProgram, (RTC_PROGRAM *)) \
	X(RTC_RESULT, nvrtcAddNameExpression, (RTC_PROGRAM, const char *)) \
	X(RTC_RESULT, nvrtcCompileProgram, (RTC_PROGRAM, int, const char *const *)) \
	X(RTC_RESULT, nvrtcGetLoweredName, (RTC_PROGRAM, const char *, const char **)) \
	X(RTC_RESULT, nvrtcGetProgramLogSize, (RTC_PROGRAM, size_t *)) \
	X(RTC_RESULT, nvrtcGetProgramLog, (RTC_PROGRAM, char *)) \
	X(RTC_RESULT, nvrtcGetCUBINSize, (RTC_PROGRAM, size_t *)) \
	X(RTC_RESULT, nvrtcGetCUBIN, (RTC_PROGRAM, char *)) \
	X(RTC_RESULT, nvrtcGetPTXSize, (RTC_PROGRAM, size_t *)) \
	X(RTC_RESULT, nvrtcGetPTX, (RTC_PROGRAM, char *)) \
	X(RTC_RESULT, nvrtcGetLTOIRSize, (RTC_PROGRAM, size_t *)) \
	X(RTC_RESULT, nvrtcGetLTOIR, (RTC_PROGRAM, char *))
