// Package staging copies between Go memory and a device through pinned memory, on several threads.
//
// The driver stages pageable memory on one thread, so it runs at the speed of one memcpy. Here a copy is cut into
// pieces, which pass through a ring of pinned lanes: workers fill or empty some while the device works on others.
// Only the caller talks to the driver, because a call costs several times as much when it follows one from another core.
package staging

import (
	"context"

	"github.com/gocudacore/cuda/internal/driver"
)

// Upload copies src to dst in s's order, and returns when that is complete.
func (p *Pool) Upload(s driver.Stream, dst driver.Ptr, src []byte) error {
	fill := p.copier(len(src) < longUpload)
	return p.transfer(s, dst, src, p.tuning.UploadLanes, func(host, pinned []byte) { fill(pinned, host) }, (*transfer).upload)
}

// Download copies src to dst in s's order, and returns when that is complete.
func (p *Pool) Download(s driver.Stream, dst []byte, src driver.Ptr) error {
	if len(dst) <= slotBytes {
		if done, err := p.downloadSmall(s, dst, src); done {
			return err
		}
	}
	return p.transfer(s, src, dst, p.tuning.DownloadLanes, p.copier(len(dst) >= cacheBytes), (*transfer).download)
}

// longUpload is the size from which an upload fills lanes with a plain copy, and not with Tuning.Stream. The device is slow
// to read data that is still in a core's cache. A plain copy is the faster once it evicts its own data, but on some hosts it
// runs at half speed until then, which only a long upload makes up for.
const longUpload = 512 << 20

// cacheBytes is about what the caches of the workers' cores hold.
const cacheBytes = 32 << 20

func (p *Pool) copier(pastCaches bool) func(dst, src []byte) {
	if pastCaches && p.tuning.Stream != nil {
		return p.tuning.Stream
	}
	return func(dst, src []byte) { copy(dst, src) }
}

// downloadSmall queues the copy straight behind the stream's work, so that there is one wait and not two.
func (p *Pool) downloadSmall(s driver.Stream, dst []byte, src driver.Ptr) (done bool, err error) {
	slot, err := p.slots.tryTake()
	if slot == nil {
		return err != nil, err
	}
	defer p.slots.put(slot)
	if err := s.Copy(slot.address, src, len(dst)); err != nil {
		return true, err
	}
	if err := s.Sync(context.Background()); err != nil {
		return true, err
	}
	copy(dst, slot.bytes)
	return true, nil
}
