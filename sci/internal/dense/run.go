package dense

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/unexposed"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
	"github.com/gocudacore/cuda/sci/internal/kernels"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// Operands lists what a routine reads and writes. An operand without a Buffer is one that was not asked for.
type Operands struct{ Reads, Writes []Matrix }

// OnCPU reports whether the call is for the CPU device.
func (c *Call) OnCPU() bool { return c.OK() && c.Stream.Device().IsCPU() }

// Native calls f with the stream's handle of a library, to enqueue work on the operands.
func (c *Call) Native(handles *nvlib.Handles, o Operands, f func(*nvlib.Handle) error) {
	if c.OK() {
		c.Check(handles.Run(c.Stream, buffers(o.Reads), buffers(o.Writes), f))
	}
}

func buffers(operands []Matrix) []*cuda.Buffer {
	list := make([]*cuda.Buffer, 0, len(operands))
	for _, m := range operands {
		if m.Buffer != nil {
			list = append(list, m.Buffer)
		}
	}
	return list
}

// Host enqueues f for each member of the stack of the first operand written. f gets the matrices that a library
// would see, those read and then those written, so that both devices share all the reasoning about layouts.
func (c *Call) Host(o Operands, f func(m []*hostmath.Matrix)) {
	all := append(append([]Matrix{}, o.Reads...), o.Writes...)
	c.HostValues(buffers(o.Reads), buffers(o.Writes), func(values [][]complex128) {
		for i := range o.Writes[0].Count {
			members, seen := make([]*hostmath.Matrix, len(all)), make([]*hostmath.Matrix, len(all))
			rest := values
			for j, m := range all {
				if m.Buffer != nil {
					members[j], rest = m.member(rest[0], i), rest[1:]
					seen[j] = members[j].Apply(m.Transposed, false)
				}
			}
			f(seen)
			for j := len(o.Reads); j < len(all); j++ {
				if all[j].Transposed {
					copy(members[j].Data, seen[j].T().Data)
				}
			}
		}
	})
}

// member returns matrix i of the Buffer's values, which are in row-major order. A single matrix serves every i.
func (m Matrix) member(values []complex128, i int) *hostmath.Matrix {
	size := m.Rows * m.Cols
	member := &hostmath.Matrix{Rows: m.Rows, Cols: m.Cols, Data: values[i%m.Count*size:][:size]}
	if m.Transposed {
		member.Rows, member.Cols = m.Cols, m.Rows
	}
	return member
}

// HostValues enqueues f, which gets the elements of reads and then of writes, and may change the latter.
// It works on pinned copies, so that it can be recorded in a graph.
func (c *Call) HostValues(reads, writes []*cuda.Buffer, f func(values [][]complex128)) {
	var pinned []*cuda.Buffer
	var slices []any
	for _, b := range append(reads[:len(reads):len(reads)], writes...) {
		if !c.OK() {
			return
		}
		staged := c.Copy(c.Temporary(c.Stream.AllocPinned(b.DType(), b.Len())), b)
		slice, err := unexposed.HostSlice(staged)
		c.Check(err)
		pinned, slices = append(pinned, staged), append(slices, slice)
	}
	first := len(reads)
	c.Do(func() error {
		// Those that f writes it also reads, so a failure that has left one incomplete stays with it.
		return c.Stream.Call(pinned, pinned[first:], func() error {
			values := make([][]complex128, len(slices))
			for i, slice := range slices {
				values[i] = Widen(slice)
			}
			f(values)
			for i := first; i < len(slices); i++ {
				narrow(slices[i], values[i])
			}
			return nil
		})
	})
	for i, b := range writes {
		c.Copy(b, pinned[first+i])
	}
}

// Download waits for b, and returns its elements, or nil if the call has failed.
func (c *Call) Download(b *cuda.Buffer) []complex128 {
	if !c.OK() {
		return nil
	}
	slice, err := c.Stream.Download(b)
	c.Check(err)
	return Widen(slice)
}

// Pointers returns the device array of the addresses of m's matrices, as batched routines take it.
func (c *Call) Pointers(m Matrix) Matrix {
	list := c.Scratch(cuda.Int64, m.Count)
	c.Do(func() error {
		return pointers.Launch(c.Stream, struct{}{}, "pointers", cuda.Cover(m.Count), list, m.Ptr(), m.At(1)-m.Ptr(), m.Count)
	})
	return c.Rows(list, Read, m.Count)
}

var pointers = kernels.Cache[struct{}]{Name: "pointers.cu", Source: func(struct{}) string {
	return `__global__ void pointers(long long *list, long long first, long long step, long long count) {
	long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
	if (i < count) list[i] = first + i * step;
}`
}}
