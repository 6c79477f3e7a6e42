"""Times a CUDA tensor's round trip through torch.multiprocessing queues, as the Go benchmark beside this file does."""

import statistics
import time

import torch
import torch.multiprocessing as multiprocessing

ROUNDS, BATCH = 11, 20


def borrow(loans, returns):
    for tensor, write in iter(loans.get, None):
        if write:
            tensor[:1].fill_(1)
            torch.cuda.synchronize()  # Nothing else would order the lender after this.
        del tensor
        returns.put(True)


def main():
    # Forking is safe, since CUDA has not started yet.
    context = multiprocessing.get_context("fork")
    loans, returns = context.Queue(), context.Queue()
    other = context.Process(target=borrow, args=(loans, returns))
    other.start()
    tensors = [torch.empty(size // 4, device="cuda") for size in (1 << 20, 1 << 30)]
    for title, write in ("put to get", False), ("with a write on each side, and synchronize", True):
        print(f"torch {torch.__version__}: {title}")
        for tensor in tensors:
            times = []
            for _ in range(ROUNDS + 1):
                start = time.perf_counter()
                for _ in range(BATCH):
                    if write:
                        tensor[:1].fill_(1)
                    loans.put((tensor, write))
                    returns.get()
                times.append((time.perf_counter() - start) / BATCH)
            print(f"  {tensor.nbytes >> 20:5} MiB {statistics.median(times[1:]) * 1e6:12.1f} µs", flush=True)
    loans.put(None)
    other.join()


if __name__ == "__main__":
    main()
