// The device pads this to 48 bytes, as float4 is aligned to 16.
struct Particle {
  int id;
  float4 position;
  float3 velocity;
};

__global__ void advance(Particle *particles, float3 gravity, float dt, size_t n) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  if (i >= n) return;
  Particle &p = particles[i];
  p.velocity.x += gravity.x * dt;
  p.velocity.y += gravity.y * dt;
  p.velocity.z += gravity.z * dt;
  p.position.x += p.velocity.x * dt;
  p.position.y += p.velocity.y * dt;
  p.position.z += p.velocity.z * dt;
}

__global__ void heights(const Particle *particles, float *out, size_t n) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  if (i < n) out[i] = particles[i].position.z;
}
