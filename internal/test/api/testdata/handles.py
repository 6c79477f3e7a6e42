"""The other side of TestHandlesWithPython. Descriptor 3 is Go's pool, and standard input is a Unix socket."""

import socket
import sys

import cupy
import torch
from cuda.core import Buffer, Device, DeviceMemoryResource, DeviceMemoryResourceOptions

N = int(sys.argv[2])
device = Device()
device.set_current()
stream = device.create_stream()


def as_int32(buffer):
    return cupy.from_dlpack(buffer).view(cupy.int32)[:N]


pool = DeviceMemoryResource(device, DeviceMemoryResourceOptions(ipc_enabled=True, max_size=32 << 20))
pooled = pool.allocate(4 * N, stream=stream)
stream.sync()
# A descriptor has no public constructor, but pickles as a function of its bytes and size.
descriptor_of, (pooled_handle, _) = pooled.ipc_descriptor.__reduce__()

# cuda.core opens Go's pool, and doubles the buffer.
theirs = DeviceMemoryResource.from_allocation_handle(device, 3)
imported = Buffer.from_ipc_descriptor(theirs, descriptor_of(bytes.fromhex(sys.argv[1]), 4 * N), stream=stream)
as_int32(imported)[:] *= 2
device.sync()
imported.close(stream)

as_int32(pooled)[:] = 11
plain = cupy.full(N, 22, cupy.int32)
padding, tensor = torch.zeros(N, device="cuda"), torch.zeros(N, dtype=torch.int32, device="cuda")
tensor.add_(0)
device.sync()

# Go must wait for the event to see this.
torch.cuda._sleep(1_000_000_000)
tensor.add_(33)
shared = tensor.untyped_storage()._share_cuda_()
handles = [
    pooled_handle,
    cupy.cuda.runtime.ipcGetMemHandle(plain.data.ptr),
    shared[1][-64:],  # PyTorch puts a version before the driver's bytes
    shared[6],
]
link = socket.socket(fileno=0)
socket.send_fds(link, [b"".join(map(bytes, handles)) + shared[3].to_bytes(8, "little")], [int(pool.allocation_handle)])
link.recv(1)
assert tensor.eq(44).all()
