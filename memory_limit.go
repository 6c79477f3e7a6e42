package cuda

import (
	"fmt"
	"math"
)

// reserve counts a new buffer against the Device's limit.
func (d *Device) reserve(bytes int) error {
	for {
		inUse := d.bytesInUse.Load()
		if limit := int64(d.options.MemoryLimit); limit > 0 && int64(bytes) > limit-inUse {
			return limitError(fmt.Sprintf("the Device's MemoryLimit is %d bytes", limit))
		}
		if d.bytesInUse.CompareAndSwap(inUse, inUse+int64(bytes)) {
			d.buffers.Add(1)
			return nil
		}
	}
}

func (d *Device) unreserve(bytes int) {
	d.buffers.Add(-1)
	d.bytesInUse.Add(-int64(bytes))
}

// A limitError is a refusal by a limit on open buffers, which no waiting or trimming can change.
type limitError string

func (e limitError) Error() string { return "out of memory: " + string(e) }
func (e limitError) Unwrap() error { return ErrOutOfMemory }

// capacity is the most that one allocation could get, if all else were freed.
func (d *Device) capacity(source memorySource) int {
	capacity := math.MaxInt
	if source.memoryKind() == DeviceMemory {
		capacity = d.properties.TotalMemory
	}
	if limit := d.options.MemoryLimit; limit > 0 {
		capacity = min(capacity, limit)
	}
	if m, ok := source.(*pooled); ok && m.pool.options.MaxBytes > 0 {
		capacity = min(capacity, m.pool.options.MaxBytes)
	}
	return capacity
}
