// One pass of a separable blur, along the first axis. Given transposed views, it blurs along the other.
template <class In, class Out>
__global__ void blur(gocuda::view<const In, 2> in, gocuda::view<Out, 2> out, const float *weights, int radius) {
	long long column = blockIdx.x * (long long)blockDim.x + threadIdx.x;
	long long row = blockIdx.y * (long long)blockDim.y + threadIdx.y;
	if (row >= in.shape[0] || column >= in.shape[1]) return;

	float4 sum = {};
	for (int offset = -radius; offset <= radius; offset++) {
		In pixel = in(min(max(row + offset, 0LL), in.shape[0] - 1), column);
		float weight = weights[offset + radius];
		sum.x += weight * pixel.x, sum.y += weight * pixel.y, sum.z += weight * pixel.z, sum.w += weight * pixel.w;
	}

	using Lane = decltype(Out::x);
	float half = Lane(0.5f) == 0 ? 0.5f : 0; // integers round to the nearest
	out(row, column) = {Lane(sum.x + half), Lane(sum.y + half), Lane(sum.z + half), Lane(sum.w + half)};
}
