package bystander

import (
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda"
)

// A flag keeps kernels waiting. It lies in pinned memory, so setting it needs no call of the library.
type flag struct {
	kernel *cuda.Kernel
	// Kernels run until value reaches their turn, which they write to started.
	value, started word
	turn           atomic.Int32
}

type word struct {
	*cuda.Buffer
	host *int32
}

func newWord(s *cuda.Stream) (word, error) {
	b, err := s.AllocPinned(cuda.Int32, 1)
	if err != nil {
		return word{}, err
	}
	host, err := cuda.HostSlice[int32](b)
	if err != nil {
		return word{}, err
	}
	host[0] = 0
	return word{b, &host[0]}, nil
}

func newFlag(program *cuda.Program, s *cuda.Stream) (f *flag, err error) {
	f = new(flag)
	if f.kernel, err = program.Kernel("wait_for_flag"); err != nil {
		return nil, err
	}
	if f.value, err = newWord(s); err != nil {
		return nil, err
	}
	f.started, err = newWord(s)
	return f, err
}

func (f *flag) isSet() bool { return atomic.LoadInt32(f.value.host) >= f.turn.Load() }
func (f *flag) set()        { atomic.StoreInt32(f.value.host, f.turn.Load()) }

// launch enqueues a kernel that waits until the flag is next set.
func (f *flag) launch(s *cuda.Stream) error {
	return s.Launch(f.kernel, one, f.value.Buffer, f.started.Buffer, f.turn.Load())
}

// clear returns once a kernel on s is waiting for the flag again.
func (f *flag) clear(s *cuda.Stream) error {
	turn := f.turn.Add(1)
	err := f.launch(s)
	for err == nil && atomic.LoadInt32(f.started.host) != turn {
		time.Sleep(50 * time.Microsecond)
		err = s.Device().Err()
	}
	return err
}
