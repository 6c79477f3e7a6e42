//go:build linux && cgo

#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

// gc_stream_copy writes whole cache lines straight to memory, so that they are not first read from it.
void gc_stream_copy(char *dst, const char *src, size_t bytes) {
	size_t done = 0;
#ifdef __x86_64__
	enum { LINE = 64, AHEAD = 2048 };
	done = -(uintptr_t)dst % LINE;
	if (done > bytes) done = bytes;
	memcpy(dst, src, done);
	for (; bytes - done >= LINE; done += LINE) {
		const __m128i *from = (const __m128i *)(src + done);
		__m128i *to = (__m128i *)(dst + done);
		_mm_prefetch(src + done + AHEAD, _MM_HINT_T1);
		__m128i a = _mm_loadu_si128(from), b = _mm_loadu_si128(from + 1), c = _mm_loadu_si128(from + 2), d = _mm_loadu_si128(from + 3);
		_mm_stream_si128(to, a), _mm_stream_si128(to + 1, b), _mm_stream_si128(to + 2, c), _mm_stream_si128(to + 3, d);
	}
	_mm_sfence();
#endif
	memcpy(dst + done, src + done, bytes - done);
}
