"""Reads float32s that another process owns, as a torch tensor. PyTorch has no public call that opens a memory
handle, so CuPy opens it."""

import sys

import cupy
import torch

handle, offset, count, event_handle = bytes.fromhex(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), bytes.fromhex(sys.argv[4])

base = cupy.cuda.runtime.ipcOpenMemHandle(handle)
memory = cupy.cuda.UnownedMemory(base, offset + 4 * count, owner=None)
tensor = torch.from_dlpack(cupy.ndarray(count, cupy.float32, cupy.cuda.MemoryPointer(memory, offset)))
torch.cuda.Event.from_ipc_handle(tensor.device, event_handle).wait()

assert torch.equal(tensor, torch.arange(count, device="cuda") / 2)
print(f"PyTorch read {count} of Go's floats, which sum to {tensor.sum().item()}")

del tensor
cupy.cuda.runtime.ipcCloseMemHandle(base)
