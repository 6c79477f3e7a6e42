// gocuda::view<T, N> is a kernel parameter that takes any array of rank N, strided or not.
#ifndef GOCUDA_VIEW_H
#define GOCUDA_VIEW_H

#ifdef __CUDACC__
#define GOCUDA_VIEW_METHOD __host__ __device__ __forceinline__
#else
#define GOCUDA_VIEW_METHOD inline
#endif

namespace gocuda {

template <typename T, int N>
struct view {
	static_assert(N >= 1, "a view has at least one axis");

	T *data;
	long long shape[N];
	long long strides[N]; // in bytes; may be zero or negative

	// The element at one index for each axis.
	template <typename... Index>
	GOCUDA_VIEW_METHOD T &operator()(Index... index) const {
		static_assert(sizeof...(Index) == N, "a view takes one index for each axis");
		const long long at[] = {static_cast<long long>(index)...};
		long long offset = 0;
		for (int axis = 0; axis < N; axis++) offset += at[axis] * strides[axis];
		return *(T *)((char *)data + offset);
	}

	// The element at a position in row-major order, whatever the strides are.
	GOCUDA_VIEW_METHOD T &operator[](long long position) const {
		long long offset = 0;
		for (int axis = N - 1; axis > 0; axis--) {
			offset += position % shape[axis] * strides[axis];
			position /= shape[axis];
		}
		return *(T *)((char *)data + offset + position * strides[0]);
	}

	// The number of elements along one axis.
	GOCUDA_VIEW_METHOD long long extent(int axis) const { return shape[axis]; }

	// The number of elements.
	GOCUDA_VIEW_METHOD long long size() const {
		long long count = 1;
		for (int axis = 0; axis < N; axis++) count *= shape[axis];
		return count;
	}
};

} // namespace gocuda

#undef GOCUDA_VIEW_METHOD
#endif
