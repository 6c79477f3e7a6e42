// Each thread samples at its own coordinates: x, y, z or layer, and level.
#define SAMPLER(name, T, expression) \
	__global__ void name(cudaTextureObject_t t, const float4 *at, T *out) { \
		float4 p = at[threadIdx.x]; \
		out[threadIdx.x] = expression; \
	}
SAMPLER(fetch, float, tex1Dfetch<float>(t, int(p.x)))
SAMPLER(sample1, float, tex1D<float>(t, p.x))
SAMPLER(sample2, float, tex2D<float>(t, p.x, p.y))
SAMPLER(sample3, float, tex3D<float>(t, p.x, p.y, p.z))
SAMPLER(sample_int, int, tex2D<int>(t, p.x, p.y))
SAMPLER(sample_colour, float4, tex2D<float4>(t, p.x, p.y))
SAMPLER(sample_layer1, float, tex1DLayered<float>(t, p.x, int(p.y)))
SAMPLER(sample_layer2, float, tex2DLayered<float>(t, p.x, p.y, int(p.z)))
SAMPLER(sample_cube, float, texCubemap<float>(t, p.x, p.y, p.z))
SAMPLER(sample_level, float, tex2DLod<float>(t, p.x, p.y, p.w))
SAMPLER(gather, float4, tex2Dgather<float4>(t, p.x, p.y, 0))

__global__ void scale_surface(cudaSurfaceObject_t s, float by) {
	int x = threadIdx.x * sizeof(float), y = threadIdx.y;
	surf2Dwrite(surf2Dread<float>(s, x, y) * by, s, x, y);
}

__global__ void by_handle(const cudaTextureObject_t *textures, size_t i, float *out) { *out = tex2D<float>(textures[i], 0, 0); }
