package main

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda"
)

// A jam is a Device whose streams are all held up by one kernel, until release.
type jam struct {
	dev   *cuda.Device
	store *cuda.Kernel
	lanes []lane
	// flag points into flagBuffer.
	flag       *int32
	flagBuffer *cuda.Buffer
	// released is set just before the kernel is let go.
	released atomic.Bool
}

// A lane is a stream of a jam, with work and an event behind the kernel.
type lane struct {
	*jam
	stream *cuda.Stream
	event  *cuda.Event
	// That work stores storedValue in both.
	onDevice, pinned *cuda.Buffer
}

const storedValue = 7

// newJam can have a kernel fault as soon as the jam is released.
func newJam(streams int, fault bool) (_ *jam, err error) {
	j := &jam{lanes: make([]lane, streams)}
	if j.dev, err = cuda.OpenDefault(nil); err != nil {
		return nil, err
	}
	if err := j.start(fault); err != nil {
		return nil, cmp.Or(err, j.close())
	}
	return j, nil
}

func (j *jam) start(fault bool) error {
	k, err := loadKernels(j.dev)
	if err != nil {
		return err
	}
	j.store = k.store
	first := j.dev.Stream()
	for i := range j.lanes {
		if err := j.lanes[i].open(j); err != nil {
			return err
		}
	}
	flag, err := first.AllocPinned(cuda.Int32, 1)
	if err != nil {
		return err
	}
	words, err := flag.HostSlice()
	if err != nil {
		return err
	}
	j.flag, j.flagBuffer = &words.([]int32)[0], flag
	*j.flag = 0
	if err = first.Launch(k.hold, one, flag); err == nil && fault {
		err = first.Launch(j.store, one, nil, 0)
	}
	for i := range j.lanes {
		err = cmp.Or(err, j.lanes[i].queueBehind(first))
	}
	return err
}

func (l *lane) open(j *jam) (err error) {
	l.jam = j
	if l.stream, err = j.dev.NewStream(nil); err != nil {
		return err
	}
	if l.onDevice, err = l.stream.Upload([]int32{0}); err != nil {
		return err
	}
	if l.pinned, err = l.stream.AllocPinned(cuda.Int32, 1); err != nil {
		return err
	}
	return l.stream.Copy(l.pinned, []int32{0})
}

func (l *lane) queueBehind(first *cuda.Stream) (err error) {
	s := l.stream
	if err := cmp.Or(s.WaitStream(first), s.Launch(l.store, one, l.onDevice, storedValue), s.Copy(l.pinned, l.onDevice)); err != nil {
		return err
	}
	l.event, err = s.Record(nil)
	return err
}

// fillQueue launches on the first lane until its queue is full and a launch waits, which the CPU device never does.
// The result comes once the launches end, after release.
func (j *jam) fillQueue() <-chan error {
	moreThanFit := int64(1 << 16)
	if j.dev.IsCPU() {
		moreThanFit = 10
	}
	var launches atomic.Int64
	l, result := &j.lanes[0], make(chan error, 1)
	go func() {
		var err error
		for err == nil && !j.released.Load() && launches.Add(1) < moreThanFit {
			err = l.stream.Launch(j.store, one, l.onDevice, storedValue)
		}
		result <- err
	}()
	for before := int64(-1); before != launches.Load(); time.Sleep(20 * time.Millisecond) {
		before = launches.Load()
	}
	return result
}

func (j *jam) release() {
	if !j.released.Swap(true) && j.flag != nil {
		atomic.StoreInt32(j.flag, 1)
	}
}

func (j *jam) close() error {
	j.release()
	return j.dev.Close()
}
