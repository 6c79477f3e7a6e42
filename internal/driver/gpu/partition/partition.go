// Package partition divides a GPU's multiprocessors, which come in groups that cannot be split.
package partition

import "github.com/gocudacore/cuda/internal/errclass"

// A Span is the groups from First up to End.
type Span struct{ First, End int }

// Total counts the span's multiprocessors, given the size of each group.
func (s Span) Total(sizes []int) (total int) {
	for _, size := range sizes[s.First:s.End] {
		total += size
	}
	return total
}

// Assign gives each count the next groups of from that hold at least that many multiprocessors. A count of 0 takes the rest.
func Assign(sizes []int, from Span, counts []int) ([]Span, error) {
	spans, next := make([]Span, len(counts)), from.First
	for i, count := range counts {
		span := Span{next, next}
		for span.End < from.End && (count == 0 || span.Total(sizes) < count) {
			span.End++
		}
		if span.Total(sizes) < max(count, 1) {
			return nil, errclass.Invalid("shares of %v do not fit in %d multiprocessors, which come in groups of %d",
				counts, from.Total(sizes), sizes[from.First])
		}
		spans[i], next = span, span.End
	}
	return spans, nil
}
