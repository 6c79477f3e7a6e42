"""Times CuPy and eager PyTorch on the work of main.go, in the same way."""

import statistics
import time

import cupy
import torch

BURST = 200
WARM_UPS = 2


def median(wait, repeats, calls, work):
    times = []
    for _ in range(WARM_UPS + repeats):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        elapsed = (time.perf_counter() - start) / calls
        wait()
        times.append(time.perf_counter() - start if calls == 1 else elapsed)
    return statistics.median(times[WARM_UPS:])


def report(name, library, convert, wait):
    shapes = [(4096, 4096), (4096, 4096), (4096,), (1024, 1024), (64, 64)]
    a, b, y, medium, small = (convert(torch.randn(shape, device="cuda")) for shape in shapes)
    stack = a[None]
    torch.cuda.synchronize()
    for row, repeats, calls, work in [
        ("GEMM 4096", 40, 1, lambda: a @ b),
        ("solve 4096", 15, 1, lambda: library.linalg.solve(a, y)),
        ("rfft2 4096", 3000, 1, lambda: library.fft.rfft2(a)),
        # PyTorch's result is column-major for a matrix, and row-major for a stack. CuPy's is always row-major.
        ("rfft2, rows", 3000, 1, lambda: library.fft.rfft2(stack)),
        ("SVD 1024", 5, 1, lambda: library.linalg.svd(medium, full_matrices=False)),
        ("GEMM 64, host", 30, BURST, lambda: small @ small),
    ]:
        print(f"{name:8} {row:14} {median(wait, repeats, calls, work) * 1e6:10.1f} µs", flush=True)


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), "PyTorch", torch.__version__, "CuPy", cupy.__version__)
    report("PyTorch", torch, lambda x: x, torch.cuda.current_stream().synchronize)
    report("CuPy", cupy, cupy.from_dlpack, cupy.cuda.get_current_stream().synchronize)
