package core

import (
	"slices"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/order"
)

// Parallel calls run with each index below n, and a stream whose work comes between the work so far and later work.
func (w *Work) Parallel(n int, run func(i int, s *Stream) error) (err error) {
	s, q := w.Stream, w.Queue
	var streams []*Stream
	if q.Capture != nil && q.Capture.InNative() {
		streams = slices.Repeat([]*Stream{s}, n) // What a Native call records is one sequence.
	} else {
		defer func() { err = multierr.Append(err, s.joinBranches(streams)) }()
	}
	// All start first, so that what one branch enqueues on s does not hold up the next.
	var timelines []*order.Timeline
	for len(streams) < n {
		branch, err := q.takeBranch()
		if err != nil {
			return err
		}
		streams, timelines = append(streams, branch), append(timelines, branch.State.shared.Timeline)
		if err := branch.WaitStream(s); err != nil {
			return err
		}
	}
	if q.Capture == nil {
		w.timeline.Fork(timelines)
	}
	for i, branch := range streams {
		if err := branch.State.lend(func(s *Stream) error { return run(i, s) }); err != nil {
			return err
		}
	}
	return nil
}

// lend calls f with a Stream that closes when f returns.
func (q *Queue) lend(f func(*Stream) error) error {
	if err := q.Acquire(); err != nil {
		return err
	}
	defer q.Release()
	life := q.Dev.NewCloser("Stream of a Parallel branch", nil)
	life.latest.Store(q)
	defer life.Uses.Close()
	return f((&Stream{State: q, life: life}).KeepDevice())
}

// WaitStream is Work.WaitStream as a call of its own.
func (s *Stream) WaitStream(other *Stream) error {
	return s.Do("WaitStream", func(w *Work) error { return w.WaitStream(other) })
}

func (s *Stream) joinBranches(branches []*Stream) (err error) {
	q := s.State
	if q.Capture != nil {
		points := make([]CapturePoint, len(branches))
		for i, branch := range branches {
			points[i] = branch.State.Capture.Point()
		}
		return q.Capture.WaitAt(points...)
	}
	for _, branch := range branches {
		err = multierr.Append(err, s.WaitStream(branch))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.branches = append(q.branches, branches...)
	return err
}

// takeBranch reuses streams, because their Local state is costly to make.
func (q *Queue) takeBranch() (*Stream, error) {
	if q.Capture != nil {
		return q.Capture.Fork(), nil
	}
	q.mu.Lock()
	if n := len(q.branches); n > 0 {
		defer q.mu.Unlock()
		branch := q.branches[n-1]
		q.branches = q.branches[:n-1]
		return branch, nil
	}
	q.mu.Unlock()
	branch, err := q.Dev.newOwnQueue(q.Priority, q)
	if err != nil {
		return nil, err
	}
	return branch.Stream(), nil
}
