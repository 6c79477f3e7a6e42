"""Times the Python libraries on the work of the Go benchmark beside this file, by the same method."""

import statistics
import time

import cuda.core as core
import cupy
import numpy
import torch

SOURCE = """extern "C" __global__ void add(const float *a, const float *b, float *sum, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) sum[i] = a[i] + b[i];
}"""
N, BATCH = 256, 500


def median_seconds(work, rounds, batch):
    times = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        for _ in range(batch):
            work()
        times.append((time.perf_counter() - start) / batch)
        torch.cuda.synchronize()
    return statistics.median(times[1:])


def report(title, works):
    print(title)
    for name, work in works.items():
        print(f"  {name:28} {median_seconds(work, 21, BATCH) * 1e6:12.3f} µs")


def main():
    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    program = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}"))
    core_add, config = program.compile("cubin").get_kernel("add"), core.LaunchConfig(grid=1, block=N)
    buffers = [device.allocate(4 * N, stream=stream) for _ in range(3)]
    cupy_add, n = cupy.RawKernel(SOURCE, "add"), numpy.int32(N)
    arrays = [cupy.ones(N, "float32") for _ in range(3)]
    a, b, c = (torch.ones(N, device="cuda") for _ in range(3))
    report("launch, host time", {
        "cuda.core": lambda: core.launch(stream, config, core_add, *buffers, n),
        "CuPy": lambda: cupy_add((1,), (N,), (*arrays, n)),
        "PyTorch, torch.add": lambda: torch.add(a, b, out=c),
    })
    report("allocate and free 1 MiB", {
        "cuda.core": lambda: device.allocate(1 << 20, stream=stream).close(),
        "CuPy": lambda: cupy.cuda.alloc(1 << 20),
        "PyTorch": lambda: torch.empty(1 << 20, dtype=torch.uint8, device="cuda"),
    })

    host = numpy.random.default_rng(0).integers(0, 1 << 62, 1 << 27)
    array, host_tensor = cupy.empty_like(host), torch.from_numpy(host)
    tensor = torch.empty_like(host_tensor, device="cuda")
    print("copy of 1 GiB of pageable memory, GB/s")
    for name, up, down in [
        ("CuPy", lambda: array.set(host), lambda: array.get(out=host)),
        ("PyTorch", lambda: tensor.copy_(host_tensor), lambda: host_tensor.copy_(tensor)),
    ]:
        rates = [host.nbytes / median_seconds(work, 3, 1) / 1e9 for work in (up, down)]
        print(f"  {name:28} {rates[0]:.2f} up, {rates[1]:.2f} down")


main()
