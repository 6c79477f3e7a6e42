"""Times CuPy and PyTorch in turn with the Go benchmark beside this file, and prints a table."""

import argparse
import math
import statistics
import subprocess
import time

import cupy
import torch

TURNS, WALL_ROUNDS, HOST_ROUNDS, HOST_BATCH = 3, 41, 201, 200
HOST, HOST_INTO = "add 64x64, host", "the same, to dst"


def microseconds(name, work, wait):
    times = []
    for _ in range(1 + (HOST_ROUNDS if name in (HOST, HOST_INTO) else WALL_ROUNDS)):
        start = time.perf_counter()
        if name in (HOST, HOST_INTO):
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
    noise, dst = uniform(u.shape), uniform(small.shape)
    return (u, w), {
        "add 2^28": lambda: u + w,
        "sum 2^28": u.sum,
        "sum axis 0": lambda: matrix.sum(0),
        "sum axis 1": lambda: matrix.sum(1),
        "exp(u)*w+u": lambda: library.exp(u) * w + u,
        HOST: lambda: small + small,
        HOST_INTO: lambda: library.add(small, small, out=dst),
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", default="./sciarray", help="the Go benchmark, built")
    parser.add_argument("--compile", action="store_true", help="add torch.compile, which takes long to start")
    options = parser.parse_args()

    cupy_args, cupy_works = works(cupy, lambda shape: cupy.random.random(shape, "float32"),
                                  lambda like: cupy.random.standard_normal(like.shape, "float32"))
    torch_args, torch_works = works(torch, lambda shape: torch.rand(shape, device="cuda"), torch.Tensor.normal_)
    cupy_wait, torch_wait = cupy.cuda.Stream.null.synchronize, torch.cuda.current_stream().synchronize
    peers = {
        "CuPy": (cupy_works, cupy_wait),
        "PyTorch": (torch_works, torch_wait),
        "cupy.fuse": ({"exp(u)*w+u": lambda: cupy_formula(*cupy_args)}, cupy_wait),
    }
    if options.compile:
        compiled = torch.compile(torch_formula)
        peers["torch.compile"] = ({"exp(u)*w+u": lambda: compiled(*torch_args)}, torch_wait)
    # These two are timed for PyTorch alone, to keep the run short.
    del cupy_works["var 2^28"], cupy_works["argmax 2^28"]

    times = {name: {} for name in torch_works}
    try:
        for _ in range(TURNS):
            for line in subprocess.check_output([options.binary], text=True).splitlines():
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
