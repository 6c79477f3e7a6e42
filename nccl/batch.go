package nccl

import (
	"hash/maphash"
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/unexposed"
	"github.com/gocudacore/cuda/nccl/internal/libnccl"
)

// A batch is checked operations that start together. Its caller has called life.Enter on all their communicators.
//
// It makes one Native call on each stream, each inside the one before, and calls NCCL in the innermost. So every
// buffer is held and checked before anything runs, and NCCL's group stays on one thread.
type batch struct {
	operations []operation

	streams       []*cuda.Stream
	handles       []uintptr // of the streams that have been entered
	reads, writes []*cuda.Buffer
	calls         []libnccl.Call
	// entered is b.enter, kept so that a batch that is used again allocates nothing.
	entered func(stream uintptr) error
}

func (b *batch) run() error {
	for i := range b.operations {
		o := &b.operations[i]
		if err := o.comm.track(o.stream); err != nil {
			return err
		}
		if !slices.Contains(b.streams, o.stream) {
			b.streams = append(b.streams, o.stream)
		}
	}
	if b.entered == nil {
		b.entered = b.enter
	}
	err := b.nextNative()
	for i := range b.operations {
		if o := &b.operations[i]; err == nil {
			o.comm.work.Enqueued(o.stream)
		}
	}
	// After an abort, NCCL's call may succeed and do nothing.
	for i := range b.operations {
		if failure := b.operations[i].comm.life.Failure(); failure != nil {
			return failure
		}
	}
	return err
}

func (b *batch) nextNative() error {
	s := b.streams[len(b.handles)]
	reads, writes := len(b.reads), len(b.writes)
	for i := range b.operations {
		o := &b.operations[i]
		if o.stream != s {
			continue
		}
		if s.Capturing() {
			b.reads = append(b.reads, o.comm.work.Token())
		}
		if o.writes() {
			b.writes = append(b.writes, o.dst)
		} else if o.dst != nil {
			b.reads = append(b.reads, o.dst)
		}
		if o.src != nil && o.src != o.dst && o.kind != receive {
			b.reads = append(b.reads, o.src)
		}
	}
	unexposed.MayWait(s)
	return s.Native(b.reads[reads:], b.writes[writes:], b.entered)
}

func (b *batch) enter(stream uintptr) error {
	if b.handles = append(b.handles, stream); len(b.handles) < len(b.streams) {
		return b.nextNative()
	}
	if b.operations[0].comm.handle == 0 {
		return b.copyLocally()
	}
	for i := range b.operations {
		o := &b.operations[i]
		b.calls = o.appendCalls(b.calls, b.handles[slices.Index(b.streams, o.stream)])
	}
	err := b.enqueue()
	if err != nil { // NCCL promises nothing of a communicator after that.
		for i := range b.operations {
			_ = b.operations[i].comm.life.Fail(err) // run returns it.
		}
	}
	return err
}

// enqueue waits for an idle GPU at a lone rank's first call of each kind, for which NCCL loads a kernel. With other ranks it
// has loaded them all by now, and such a wait could deadlock with theirs.
func (b *batch) enqueue() error {
	if slices.ContainsFunc(b.operations, func(o operation) bool { return o.comm.size > 1 }) {
		return libnccl.Enqueue(b.calls)
	}
	return b.enqueueAfterLoading(b.operations)
}

// enqueueAfterLoading takes only the first GPU's gate, as two groups could take two gates in opposite orders.
func (b *batch) enqueueAfterLoading(rest []operation) error {
	if len(rest) == 0 {
		return libnccl.Enqueue(b.calls)
	}
	o := &rest[0]
	key := maphash.Comparable(seed, [...]int{o.comm.dev.Properties().Ordinal, int(o.kind), int(o.op), int(o.element)})
	return unexposed.Gate(b.operations[0].comm.dev).FirstUse(key, "NCCL", func() error { return b.enqueueAfterLoading(rest[1:]) })
}

var seed = maphash.MakeSeed()

// copyLocally runs the operations on the CPU device, where with one rank each is only a copy.
func (b *batch) copyLocally() error {
	if err := b.joinStreams(); err != nil {
		return err
	}
	for i := range b.operations {
		if o := &b.operations[i]; o.dst != nil && !o.dstSpan.overlaps(o.srcSpan) {
			if err := o.stream.Copy(o.dst, o.src); err != nil {
				return err
			}
		}
	}
	return b.joinStreams()
}

// joinStreams makes the streams of each communicator wait for each other, as NCCL does around a group.
func (b *batch) joinStreams() error {
	for _, s := range b.streams {
		for _, other := range b.streams {
			if s != other && b.shareComm(s, other) {
				if err := s.WaitStream(other); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (b *batch) shareComm(s, other *cuda.Stream) bool {
	return slices.ContainsFunc(b.operations, func(o operation) bool {
		return o.stream == s && slices.ContainsFunc(b.operations, func(p operation) bool { return p.stream == other && p.comm == o.comm })
	})
}

func (b *batch) reset() {
	b.operations, b.streams, b.reads, b.writes = emptied(b.operations), emptied(b.streams), emptied(b.reads), emptied(b.writes)
	b.handles, b.calls = b.handles[:0], b.calls[:0]
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// track makes the communicator outlast the work on s, or the graph that s records.
func (c *Comm) track(s *cuda.Stream) error {
	if s == c.lastStream {
		return nil
	}
	users := c.streams
	if s.Capturing() {
		users = &c.life.Graphs
	}
	err := users.Add(s)
	if err == nil {
		c.lastStream = s
	}
	return err
}
