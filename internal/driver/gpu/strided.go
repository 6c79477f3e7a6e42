//go:build linux && cgo

package gpu

import (
	"bytes"
	"cmp"
	_ "embed" // for move.ptx
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/gocudacore/cuda/internal/driver"
)

//go:embed move.ptx
var movePTX []byte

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

// A sink is a stream or a graph under construction.
type sink interface {
	Launch(l *driver.Launch) error
	memset(dst driver.Ptr, value uint32, size, count int) error
}

func (c *Context) copyStrided(s sink, op driver.StridedCopy) error {
	axes := make([]moveAxis, len(op.Shape), len(op.Shape)+1)
	for i, extent := range op.Shape {
		axes[i] = moveAxis{extent, op.DstStrides[i], op.SrcStrides[i]}
	}
	// Neighbouring threads should write neighbouring words.
	slices.SortFunc(axes, func(a, b moveAxis) int { return cmp.Compare(max(a.dst, -a.dst), max(b.dst, -b.dst)) })
	run := op.Elem
	for len(axes) > 0 && axes[0].dst == run && axes[0].src == run {
		run, axes = run*axes[0].extent, axes[1:]
	}
	word := wordSize(int(op.Dst|op.Src)|run, axes)
	if run > word {
		axes = slices.Insert(axes, 0, moveAxis{run / word, word, word})
	}
	return c.move(s, &moveJob{dst: op.Dst, src: op.Src, word: uint32(word)}, axes)
}

func (c *Context) fill(s sink, f driver.StridedFill) error {
	elem := len(f.Pattern)
	if len(f.Shape) == 0 || len(f.Shape) == 1 && f.Strides[0] == elem {
		total := elem
		if len(f.Shape) == 1 {
			total *= f.Shape[0]
		}
		if value, size := repeated(f.Dst, f.Pattern); size > 0 {
			return s.memset(f.Dst, value, size, total/size)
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
		if err := c.move(s, &job, axes); err != nil {
			return err
		}
	}
	return nil
}

// repeated returns the pattern as one value of 1, 2 or 4 bytes, which the driver's memset can take. size is 0 if
// it is not that.
func repeated(dst driver.Ptr, pattern []byte) (value uint32, size int) {
	for size := 1; size <= 4; size *= 2 {
		if (int(dst)|len(pattern))%size == 0 && bytes.Equal(pattern[size:], pattern[:len(pattern)-size]) {
			var word [4]byte
			copy(word[:], pattern[:size])
			return binary.LittleEndian.Uint32(word[:]), size
		}
	}
	return 0, 0
}

// wordSize is the widest access that every address is aligned for. offsets is the bitwise or of the rest.
func wordSize(offsets int, axes []moveAxis) int {
	offsets |= maxWord
	for _, a := range axes {
		offsets |= a.dst | a.src
	}
	return offsets & -offsets
}

func (c *Context) move(s sink, job *moveJob, axes []moveAxis) error {
	if c.mover.err != nil {
		return c.mover.err
	}
	job.count, job.rank = 1, uint32(max(1, copy(job.axes[:], axes)))
	for _, a := range axes {
		job.count *= a.extent
	}
	const threads = 256
	blocks := min((job.count+threads-1)/threads, 64*c.properties.Multiprocessors)
	return s.Launch(&driver.Launch{
		Function: c.mover.function,
		Grid:     [3]uint32{uint32(blocks), 1, 1},
		Block:    [3]uint32{threads, 1, 1},
		Args:     bytesOf(job),
	})
}

func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }
