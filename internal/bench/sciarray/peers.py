"""Times CuPy and PyTorch in turn with the Go benchmark beside this file, whose binary is the argument."""

import functools
import math
import statistics
import subprocess
import sys
import time

import cupy
import torch

TURNS, WALL_ROUNDS, HOST_ROUNDS, HOST_BATCH = 3, 41, 201, 200
HOST = "add 64x64, host"


def microseconds(name, work, wait):
    times = []
    for _ in range(1 + (HOST_ROUNDS if name == HOST else WALL_ROUNDS)):
        start = time.perf_counter()
        if name == HOST:
            for _ in range(HOST_BATCH):
                work()
            times.append((time.perf_counter() - start) / HOST_BATCH)
            wait()
        else:
            work()
            wait()
            times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1e6


def works(library, uniform, normal):
    u, w, matrix, row, small = (uniform(shape) for shape in [(1 << 28,), (1 << 28,), (4096, 4096), (4096,), (64, 64)])
    noise = uniform(u.shape)
    return (u, w), {
        "add 2^28": lambda: u + w,
        "sum 2^28": u.sum,
        "sum axis 0": lambda: matrix.sum(0),
        "sum axis 1": lambda: matrix.sum(1),
        "exp(u)*w+u": lambda: library.exp(u) * w + u,
        HOST: lambda: small + small,
        "add a row": lambda: matrix + row,
        "var 2^28": u.var,
        "argmax 2^28": u.argmax,
        "cumsum 2^28": lambda: u.cumsum(0),
        "normal 2^28": lambda: normal(noise),
    }


@cupy.fuse()
def cupy_formula(u, w):
    return cupy.exp(u) * w + u


def torch_formula(u, w):
    return torch.exp(u) * w + u


def main():
    cupy_args, cupy_works = works(cupy, lambda shape: cupy.random.random(shape, "float32"),
                                  lambda like: cupy.random.standard_normal(like.shape, "float32"))
    torch_args, torch_works = works(torch, lambda shape: torch.rand(shape, device="cuda"), torch.Tensor.normal_)
    compiled = functools.cache(lambda: torch.compile(torch_formula))  # at first use, as it takes seconds
    cupy_wait, torch_wait = cupy.cuda.Stream.null.synchronize, torch.cuda.current_stream().synchronize
    peers = {
        "CuPy": (cupy_works, cupy_wait),
        "PyTorch": (torch_works, torch_wait),
        "cupy.fuse": ({"exp(u)*w+u": lambda: cupy_formula(*cupy_args)}, cupy_wait),
        "torch.compile": ({"exp(u)*w+u": lambda: compiled()(*torch_args)}, torch_wait),
    }
    # These two are timed for PyTorch alone, to keep the run short.
    del cupy_works["var 2^28"], cupy_works["argmax 2^28"]

    times = {name: {} for name in torch_works}
    try:
        for _ in range(TURNS):
            for line in subprocess.check_output(sys.argv[1:], text=True).splitlines():
                name, figure = line.split("\t")
                times[name].setdefault("ours", []).append(float(figure))
            for peer, (calls, wait) in peers.items():
                for name, work in calls.items():
                    figure = microseconds(name, work, wait)
                    times[name].setdefault(peer, []).append(figure)
    finally:  # an interrupted run still shows what it has
        report(times, ["ours", *peers])


def report(times, columns):
    print(f"{torch.cuda.get_device_name()}, CuPy {cupy.__version__}, PyTorch {torch.__version__}; microseconds")
    print(f"{'':16}" + "".join(f"{column:>14}" for column in [*columns, "ours/eager"]))
    for name, turns in times.items():
        row = {column: statistics.median(figures) for column, figures in turns.items()}
        ratio = row.get("ours", math.nan) / min((row[peer] for peer in ("CuPy", "PyTorch") if peer in row), default=math.nan)
        print(f"{name:16}" + "".join(f"{row[c]:14.2f}" if c in row else " " * 14 for c in columns) + f"{ratio:14.3f}")


if __name__ == "__main__":
    main()
