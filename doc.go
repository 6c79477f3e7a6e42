// Package cuda compiles CUDA C++ and runs it from Go, on an NVIDIA GPU or, with no GPU, on the CPU.
//
// A [Device] compiles source into a [Program], which holds each [Kernel]. All work is a method of [Stream], and
// runs in that stream's order. [Stream.Launch] checks every argument against the kernel's real signature, and
// takes a [Buffer], another library's device array or a plain Go slice wherever the kernel takes a pointer.
//
// These hold throughout:
//
//   - Every type is safe for concurrent use, Close included. There is no current device, and no thread to lock.
//   - Ordering is explicit: two streams are unordered until one waits for the other.
//     [DeviceOptions.DetectRaces] finds a missing wait.
//   - Lifetime is automatic: Close may come at any time, and memory is freed only after the work that uses it.
//   - Go memory is never held after a call returns, so a call that is given a Go slice blocks.
//   - Nil, zero and closed objects return errors, and a second Close does nothing. Only [Ptr], raw handles,
//     [Stream.Native], [Buffer.HostSlice] and a kernel's own bugs can do harm.
//
// Building needs nothing of CUDA: the driver and the compiler are opened at first use. [Diagnose] says what was found.
package cuda
