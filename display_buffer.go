package cuda

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/render"
)

// HTML shows the values as a table, without the middle of a long axis. It waits for the work that uses the buffer,
// and copies only what it shows. Notebooks call it to display a Buffer.
func (b *Buffer) HTML() string {
	var page render.Page
	page.Title(b.String())
	page.Failure(b.inspect("Buffer.HTML", func(s *Stream) error {
		if b.count == 0 {
			page.Note("no elements")
			return nil
		}
		return b.tabulate(s, &page)
	}))
	return page.HTML()
}

// tabulate shows the matrices of the last two axes: all of them, or the first and last if they are many.
func (b *Buffer) tabulate(s *Stream, page *render.Page) error {
	const allMatrices, edgeRows, edgeColumns = 4, 4, 5
	rank := len(b.layout.Shape)
	outer := max(0, rank-2)
	corners, matrices := strides.Layout{Elem: b.layout.Elem}, b.count
	rows, columns := []int(nil), []int{0}
	for axis := outer; axis < rank; axis++ {
		matrices /= b.layout.Shape[axis]
		if axis == rank-1 {
			columns = keepEnds(&corners, b.layout.Shape[axis], b.layout.Strides[axis], edgeColumns)
		} else {
			rows = keepEnds(&corners, b.layout.Shape[axis], b.layout.Strides[axis], edgeRows)
		}
	}
	for matrix := 0; matrix < matrices; matrix++ {
		if matrix == 1 && matrices > allMatrices {
			page.Note(fmt.Sprintf("… %d more matrices …", matrices-2))
			matrix = matrices - 1
		}
		offset, index := 0, slices.Repeat([]string{":"}, rank)
		for axis, rest := outer-1, matrix; axis >= 0; axis-- {
			i := rest % b.layout.Shape[axis]
			offset, index[axis], rest = offset+i*b.layout.Strides[axis], strconv.Itoa(i), rest/b.layout.Shape[axis]
		}
		values, err := b.part(s, corners, offset)
		if err != nil {
			return err
		}
		if outer > 0 {
			page.Note("[" + strings.Join(index, ", ") + "]")
		}
		page.Values(values, rows, columns)
	}
	return nil
}

// keepEnds adds an axis to l, or only its two ends if it is long, and returns the indices that it kept.
func keepEnds(l *strides.Layout, extent, stride, edge int) (indices []int) {
	if extent <= 2*edge+2 {
		l.Shape, l.Strides = append(l.Shape, extent), append(l.Strides, stride)
		for i := range extent {
			indices = append(indices, i)
		}
		return indices
	}
	l.Shape, l.Strides = append(l.Shape, 2, edge), append(l.Strides, (extent-edge)*stride, stride)
	indices = make([]int, 2*edge+1)
	for i := range edge {
		indices[i], indices[edge+1+i] = i, extent-edge+i
	}
	indices[edge] = render.Gap
	return indices
}

// inspect gives f a stream of its own on which to read b, once the work that uses b is done. So a display neither
// waits for unrelated work nor needs to know which stream wrote last.
func (b *Buffer) inspect(name string, f func(s *Stream) error) error {
	if err := b.check(); err != nil {
		return failed(name, err)
	}
	defer runtime.KeepAlive(b)
	if err := b.life.acquire(); err != nil {
		return failed(name, err)
	}
	defer b.life.release()
	if err := b.waitForUsers(context.Background(), true); err != nil {
		return failed(name, err)
	}
	s, err := b.life.dev.NewStream(nil)
	if err != nil {
		return err
	}
	return multierr.Append(f(s), s.Close())
}

// part downloads the elements of a layout that lies within b.
func (b *Buffer) part(s *Stream, l strides.Layout, offset int) (any, error) {
	view, err := b.view("Download", b.dtype, func(strides.Layout) (strides.Layout, int, error) { return l, offset, nil })
	if err != nil {
		return nil, err
	}
	return s.Download(view)
}
