"""Calls the Go library in library/ with PyTorch's and CuPy's arrays, and takes Go's buffers back. Nothing is copied."""

import ctypes
import sys
import time
from ctypes import c_char_p, c_float, c_int, c_size_t, c_void_p, py_object

import cupy
import torch

# CDLL lets go of the interpreter's lock during a call, which a tensor's deleter may need.
go = ctypes.CDLL(sys.argv[1])
go.saxpy.argtypes, go.saxpy.restype = [c_float, c_void_p, c_void_p, c_size_t], c_void_p
go.squares.argtypes, go.squares.restype = [c_int, c_size_t, c_int, ctypes.POINTER(c_void_p)], c_void_p

capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
rename_capsule = ctypes.PYFUNCTYPE(c_int, py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))
new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
# A capsule keeps the address of its name, so these must live for good.
LEGACY, VERSIONED, USED = b"dltensor", b"dltensor_versioned", b"used_dltensor_versioned"


def check(message):
    if message:
        text = ctypes.string_at(message).decode()
        ctypes.CDLL(None).free(c_void_p(message))
        raise RuntimeError(text)


def take_tensor(array, stream):
    """Returns a DLManagedTensorVersioned that is ready on stream. Whoever gets it must call its deleter."""
    capsule = array.__dlpack__(stream=stream or 1, max_version=(1, 0))
    pointer = capsule_pointer(capsule, VERSIONED)
    rename_capsule(capsule, USED)
    return pointer


def saxpy(a, x, y, stream):
    check(go.saxpy(a, take_tensor(x, stream), take_tensor(y, stream), stream))


class Squares:
    """An array that Go computes, on the stream of whoever asks for it."""

    def __init__(self, n):
        self.n = n

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        legacy, tensor = max_version is None or max_version[0] < 1, c_void_p()
        check(go.squares(self.n, stream or 1, legacy, ctypes.byref(tensor)))
        # from_dlpack always consumes the capsule, so this one has no destructor.
        return new_capsule(tensor, LEGACY if legacy else VERSIONED, None)


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def with_torch(n):
    torch.manual_seed(1)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        x, y = torch.randn(n, device="cuda"), torch.randn(n, device="cuda")
        want = 2 * (y + 0.5 * x)
        saxpy(0, x, y, stream.cuda_stream)  # compiles
        torch.cuda._sleep(1_000_000_000)  # keeps the stream busy, so that order and lifetimes matter
        held = torch.cuda.memory_allocated()
        saxpy(0.5, x, y, stream.cuda_stream)
        del x
        assert torch.cuda.memory_allocated() == held, "x was deleted before Go's kernel ran"
        torch.testing.assert_close(y.mul_(2), want)
        eventually(lambda: torch.cuda.memory_allocated() < held)

        for source in Squares(n), Squares(n).__dlpack__(stream=stream.cuda_stream):
            assert torch.equal(torch.from_dlpack(source), torch.arange(n, device="cuda") ** 2)
        try:
            saxpy(1, y.double(), y, stream.cuda_stream)
        except RuntimeError as refusal:
            print("refused:", refusal)
        else:
            raise AssertionError("float64 was taken for float")
    assert torch.from_dlpack(Squares(4)).tolist() == [0, 1, 4, 9]  # on the default stream
    print("PyTorch", torch.__version__, "agrees")


def with_cupy(n, stream):
    with stream:
        x, y = cupy.arange(n, dtype=cupy.float32), cupy.ones(n, dtype=cupy.float32)
        saxpy(2, x[1:], y[1:], stream.ptr)
        assert cupy.array_equal(y, 2 * x + 1)
        squares = cupy.from_dlpack(Squares(n))
        assert go.buffers() >= 1
        assert cupy.array_equal(squares, cupy.arange(n) ** 2)
    print("CuPy", cupy.__version__, "agrees")


if __name__ == "__main__":
    cupy_stream = cupy.cuda.Stream(non_blocking=True)  # outlives the arrays that Go gives it
    with_torch(1 << 20)
    with_cupy(1 << 20, cupy_stream)
    eventually(lambda: go.buffers() == 0 and cupy.get_default_memory_pool().used_bytes() == 0)
    print("every tensor was deleted")
