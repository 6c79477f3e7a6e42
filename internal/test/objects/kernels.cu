__global__ void add(unsigned *to, const unsigned *amount) { *to += *amount; }
__global__ void add_float(unsigned *to, const float *amount) { *to += unsigned(*amount + 0.5f); }
__global__ void count_down(unsigned *counter) { --*counter; }

#ifndef __GOCUDA_CPU__
__global__ void add_texel(unsigned *to, cudaTextureObject_t t) { *to += tex2D<unsigned>(t, 0, 0); }
__global__ void add_surface(unsigned *to, cudaSurfaceObject_t s) { *to += surf2Dread<unsigned>(s, 0, 0); }
#endif
