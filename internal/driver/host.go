package driver

import "unsafe"

// HostBytes returns the n bytes at p, which must be pinned or managed memory, and so outside Go's heap.
func (p Ptr) HostBytes(n int) []byte {
	return unsafe.Slice((*byte)(*(*unsafe.Pointer)(unsafe.Pointer(&p))), n)
}
