package fused

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/gocudacore/cuda"
)

const (
	// threads is the size of a tile's block, as in <sci/indexing.h>.
	threads = 256
	// batch is the number of loads that a thread has in flight.
	batch = 4
	// packBytes is the widest access that one instruction makes.
	packBytes = 16
)

// widestPack is how many elements of each array one access can take.
func widestPack(arrays []*cuda.Buffer) int {
	largest := 2 // so that bytes take only 8, which halves the code to compile
	for _, a := range arrays {
		largest = max(largest, a.DType().Size())
	}
	return packBytes / largest
}

func aligned(arrays []*cuda.Buffer, width int) bool {
	return !slices.ContainsFunc(arrays, func(a *cuda.Buffer) bool { return int(a.Ptr())&(width*a.DType().Size()-1) != 0 })
}

func allContiguous(arrays []*cuda.Buffer) bool {
	return !slices.ContainsFunc(arrays, func(a *cuda.Buffer) bool { return !a.Contiguous() })
}

// memoryOrder lists a's axes from the largest stride to the smallest, after those that repeat one element.
func memoryOrder(a *cuda.Buffer) []int {
	shape, strides := a.Shape(), a.Strides()
	distance := func(axis int) uint {
		if shape[axis] == 1 || strides[axis] == 0 {
			return ^uint(0)
		}
		return uint(max(strides[axis], -strides[axis]))
	}
	order := naturalOrder(len(shape))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(distance(j), distance(i)) })
	return order
}

func naturalOrder(rank int) []int {
	order := make([]int, rank)
	for i := range order {
		order[i] = i
	}
	return order
}

func transposeAll(arrays []*cuda.Buffer, order []int) error {
	if slices.IsSorted(order) {
		return nil
	}
	return changeAll(arrays, func(a *cuda.Buffer) (*cuda.Buffer, error) { return a.Transpose(order...) })
}

// coalesce gives arrays of one shape as few axes as their strides allow, rounded up to an even number so that
// fewer kernels serve. It merges none across the boundary before the axis split, and returns where that boundary now is.
func coalesce(arrays []*cuda.Buffer, split int) (rank, newSplit int, err error) {
	shape, strides := arrays[0].Shape(), make([][]int, len(arrays))
	for i, a := range arrays {
		strides[i] = a.Strides()
	}
	var merged []int
	previous := 0
	for axis, n := range shape {
		if n == 1 {
			continue
		}
		apart := func(s []int) bool { return s[previous] != s[axis]*n }
		if len(merged) == 0 || previous < split && axis >= split || slices.ContainsFunc(strides, apart) {
			merged = append(merged, 1)
		}
		merged[len(merged)-1] *= n
		if previous = axis; axis < split {
			newSplit = len(merged)
		}
	}
	padding := max(2-len(merged), len(merged)%2)
	merged = append(slices.Repeat([]int{1}, padding), merged...)
	err = changeAll(arrays, func(a *cuda.Buffer) (*cuda.Buffer, error) { return a.Reshape(merged...) })
	return len(merged), newSplit + padding, err
}

func changeAll(arrays []*cuda.Buffer, change func(*cuda.Buffer) (*cuda.Buffer, error)) (err error) {
	for i, a := range arrays {
		if arrays[i], err = change(a); err != nil {
			return err
		}
	}
	return nil
}

// A tiling spreads lines over a grid: a power of two of lanes share each line within a block, and splits blocks do.
type tiling struct {
	lines, lanes, splits int
	// along puts adjacent threads on one line, and not on adjacent lines.
	along bool
}

// tile uses more threads a line only while the device is not full, and each is left enough of the line's steps.
func tile(dev *cuda.Device, lines, steps int, along bool) tiling {
	const warp, waves = 32, 4
	p := dev.Properties()
	resident := p.Multiprocessors * p.MaxThreadsPerMultiprocessor
	t := tiling{lines: lines, lanes: 1, along: along}
	// A warp's accesses should stay adjacent, which takes 32 lanes along a line, or 32 lines across.
	most := threads / min(ceilPower(lines), warp)
	if along {
		t.lanes, most = min(ceilPower(steps), warp), threads
	}
	for ; t.lanes < most; t.lanes *= 2 {
		// Merging lanes takes barriers, so a device with enough to do leaves each lane more.
		busy, each := lines*t.lanes, steps/t.lanes
		if busy >= waves*resident || each < 2*batch || busy >= resident/4 && each <= 8*batch {
			break
		}
	}
	t.splits = max(1, min(waves*resident/lines/t.lanes, steps/t.lanes/(4*batch), 1<<15))
	if lines*t.lanes >= resident {
		t.splits = 1
	}
	return t
}

func (t tiling) config() cuda.LaunchConfig {
	return cuda.LaunchConfig{Grid: cuda.Dim3{X: ceilDiv(t.lines, threads/t.lanes), Y: t.splits}, Block: cuda.Dim3{X: threads}}
}

// blocksFor launches at least n threads.
func blocksFor(n int) cuda.LaunchConfig {
	const block = 128 // which streams memory about 1% faster than larger blocks
	return cuda.LaunchConfig{Grid: cuda.Dim3{X: ceilDiv(n, block)}, Block: cuda.Dim3{X: block}}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// ceilPower is the least power of two that is at least n.
func ceilPower(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

func product(extents []int) int {
	n := 1
	for _, extent := range extents {
		n *= extent
	}
	return n
}
