package staging

import (
	"runtime"
	"sync/atomic"
	"time"
)

// patience is how long a helper waits for more work before it leaves. Starting another takes about as long.
const patience = 100 * time.Microsecond

// A crew is the host's side of one copy: the caller and its helpers move the pieces that are on offer, a chunk at a
// time. Chunks are numbered through the whole copy.
type crew struct {
	plan
	host []byte
	ring []*lane
	move func(host, pinned []byte)

	offered, claimed atomic.Int64
	// done counts the chunks moved through each lane.
	done    []atomic.Int64
	helpers atomic.Int32
}

func newCrew(p plan, host []byte, ring []*lane, move func(host, pinned []byte)) *crew {
	p.threads = min(p.threads, len(ring)*p.chunksPerPiece)
	return &crew{plan: p, host: host, ring: ring, move: move, done: make([]atomic.Int64, len(ring))}
}

func (c *crew) lane(piece int) *lane { return c.ring[piece%len(c.ring)] }

func (c *crew) hostPiece(piece int) []byte { return part(c.host, piece, c.pieceBytes) }

// part is the ith of whole's parts of a size. The last may be short, and those after it are empty.
func part(whole []byte, i, size int) []byte {
	return whole[min(i*size, len(whole)):min((i+1)*size, len(whole))]
}

// offer lets the crew move the pieces below end, and brings it up to strength.
func (c *crew) offer(end int) {
	chunks := int64(end * c.chunksPerPiece)
	if chunks == c.offered.Load() {
		return
	}
	c.offered.Store(chunks)
	for int(c.helpers.Load()) < c.threads-1 {
		c.helpers.Add(1)
		go c.help()
	}
}

func (c *crew) help() {
	defer c.helpers.Add(-1)
	for worked := time.Now(); c.claimed.Load() < c.chunks(); {
		if c.moveChunk() {
			worked = time.Now()
		} else if time.Since(worked) > patience {
			return
		}
	}
}

func (c *crew) chunks() int64 { return int64(c.pieces * c.chunksPerPiece) }

// moveChunk reports false if there was none to take.
func (c *crew) moveChunk() bool {
	chunk := c.claimed.Load()
	if chunk >= c.offered.Load() || !c.claimed.CompareAndSwap(chunk, chunk+1) {
		return false
	}
	piece, i := int(chunk)/c.chunksPerPiece, int(chunk)%c.chunksPerPiece
	host := part(c.hostPiece(piece), i, c.chunkBytes)
	c.move(host, c.lane(piece).bytes[i*c.chunkBytes:][:len(host)])
	c.done[piece%len(c.ring)].Add(1)
	return true
}

// moved reports whether all of a piece has been moved.
func (c *crew) moved(piece int) bool {
	turns := piece/len(c.ring) + 1
	return c.done[piece%len(c.ring)].Load() >= int64(turns*c.chunksPerPiece)
}

// dismiss returns once no helper can touch either side's memory.
func (c *crew) dismiss() {
	for claimed := c.claimed.Swap(c.chunks()); ; runtime.Gosched() {
		var done int64
		for i := range c.done {
			done += c.done[i].Load()
		}
		if done == claimed {
			return
		}
	}
}
