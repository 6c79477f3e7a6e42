//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"bytes"
	"cmp"
	_ "embed" // for builtin.ptx
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/gocudacore/cuda/internal/driver"
)

//go:embed builtin.ptx
var builtinPTX []byte

// A mover is the kernel behind strided copies and fills, or why it could not be loaded: a driver without its
// PTX compiler can still do everything else.
type mover struct {
	function driver.Function
	err      error
}

func loadMover(c *Context) mover {
	m, err := c.loadImage(builtinPTX)
	if err != nil {
		return mover{err: fmt.Errorf("loading the kernel for strided copies: %w", err)}
	}
	f, err := m.Function("gocuda_move")
	return mover{f, err}
}

// moveJob is the argument of gocuda_move.
type moveJob struct {
	dst, src   driver.Ptr
	count      int
	pattern    [maxWord]byte
	rank, word uint32
	axes       [driver.MaxRank + 1]moveAxis
}

type moveAxis struct{ extent, dst, src int }

const maxWord = 16

func (s *stream) CopyStrided(c driver.StridedCopy) error {
	axes := make([]moveAxis, len(c.Shape), len(c.Shape)+1)
	for i, extent := range c.Shape {
		axes[i] = moveAxis{extent, c.DstStrides[i], c.SrcStrides[i]}
	}
	// Neighbouring threads should write neighbouring words.
	slices.SortFunc(axes, func(a, b moveAxis) int { return cmp.Compare(max(a.dst, -a.dst), max(b.dst, -b.dst)) })
	run := c.Elem
	for len(axes) > 0 && axes[0].dst == run && axes[0].src == run {
		run, axes = run*axes[0].extent, axes[1:]
	}
	word := wordSize(int(c.Dst|c.Src)|run, axes)
	if run > word {
		axes = slices.Insert(axes, 0, moveAxis{run / word, word, word})
	}
	return s.move(&moveJob{dst: c.Dst, src: c.Src, word: uint32(word)}, axes)
}

func (s *stream) Fill(f driver.StridedFill) error {
	elem := len(f.Pattern)
	if len(f.Shape) == 0 || len(f.Shape) == 1 && f.Strides[0] == elem {
		size := elem
		if len(f.Shape) == 1 {
			size *= f.Shape[0]
		}
		if done, err := s.memset(f.Dst, f.Pattern, size); done {
			return err
		}
	}
	axes := make([]moveAxis, len(f.Shape))
	for i, extent := range f.Shape {
		axes[len(axes)-1-i] = moveAxis{extent: extent, dst: f.Strides[i]}
	}
	word := wordSize(int(f.Dst)|elem, axes)
	for offset := 0; offset < elem; offset += word {
		job := moveJob{dst: f.Dst + driver.Ptr(offset), word: uint32(word)}
		copy(job.pattern[:word], f.Pattern[offset:])
		if err := s.move(&job, axes); err != nil {
			return err
		}
	}
	return nil
}

// memset fills dense memory with the driver's own routine, if the pattern repeats every 1, 2 or 4 bytes.
func (s *stream) memset(dst driver.Ptr, pattern []byte, size int) (done bool, err error) {
	repeats := func(period int) bool {
		return (int(dst)|len(pattern))%period == 0 && bytes.Equal(pattern[period:], pattern[:len(pattern)-period])
	}
	var status C.CUresult
	context, p := s.c.handle, C.CUdeviceptr(dst)
	s.turn.Lock()
	defer s.turn.Unlock()
	switch {
	case repeats(1):
		status = C.gc_cuMemsetD8Async(context, p, C.uchar(pattern[0]), C.size_t(size), s.handle)
	case repeats(2):
		status = C.gc_cuMemsetD16Async(context, p, C.ushort(binary.LittleEndian.Uint16(pattern)), C.size_t(size/2), s.handle)
	case repeats(4):
		status = C.gc_cuMemsetD32Async(context, p, C.uint(binary.LittleEndian.Uint32(pattern)), C.size_t(size/4), s.handle)
	default:
		return false, nil
	}
	return true, s.c.check("cuMemsetAsync", status)
}

// wordSize is the widest access that every address is aligned for. offsets is the bitwise or of the rest.
func wordSize(offsets int, axes []moveAxis) int {
	offsets |= maxWord
	for _, a := range axes {
		offsets |= a.dst | a.src
	}
	return offsets & -offsets
}

func (s *stream) move(job *moveJob, axes []moveAxis) error {
	if s.c.mover.err != nil {
		return s.c.mover.err
	}
	job.count, job.rank = 1, uint32(max(1, copy(job.axes[:], axes)))
	for _, a := range axes {
		job.count *= a.extent
	}
	const threads = 256
	blocks := min((job.count+threads-1)/threads, 64*s.c.properties.Multiprocessors)
	return s.Launch(&driver.Launch{
		Function: s.c.mover.function,
		Grid:     [3]uint32{uint32(blocks), 1, 1},
		Block:    [3]uint32{threads, 1, 1},
		Args:     unsafe.Slice((*byte)(unsafe.Pointer(job)), unsafe.Sizeof(*job)),
	})
}
