package cuda

import (
	"fmt"

	"go.uber.org/multierr"
)

// Parallel calls each function in turn with a stream of its own, whose work starts after the work so far on s and
// may run beside the other branches'. Later work on s waits for all of them, also when one fails; the functions
// after that one are not called. A branch's stream must not be used after its function returns.
func (s *Stream) Parallel(branches ...func(*Stream) error) (err error) {
	w, err := s.begin("Parallel")
	if err != nil {
		return err
	}
	defer func() { err = w.end(err) }()
	for i, f := range branches {
		if f == nil {
			return errZero(fmt.Sprint("function of branch ", i))
		}
	}
	var forks []*Stream
	defer func() {
		for _, fork := range forks {
			err = multierr.Append(err, s.WaitStream(fork))
			w.q.returnFork(fork)
		}
	}()
	// All fork first, so that what one branch enqueues on s does not hold up the next.
	for range branches {
		fork, err := w.q.takeFork()
		if err != nil {
			return err
		}
		forks = append(forks, fork)
		if err := fork.WaitStream(s); err != nil {
			return err
		}
	}
	for i, f := range branches {
		if err := f(forks[i]); err != nil {
			return err
		}
	}
	return nil
}

// takeFork reuses streams, because their Local state is costly to make.
func (q *queue) takeFork() (*Stream, error) {
	if q.capture != nil {
		return q.capture.fork()
	}
	q.mu.Lock()
	if n := len(q.branches); n > 0 {
		defer q.mu.Unlock()
		fork := q.branches[n-1]
		q.branches = q.branches[:n-1]
		return fork, nil
	}
	q.mu.Unlock()
	fork, err := q.dev.newStream(q.priority)
	if err != nil {
		return nil, err
	}
	fork.kept, fork.q.parent = true, q
	return fork, nil
}

func (q *queue) returnFork(fork *Stream) {
	if q.capture != nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.branches = append(q.branches, fork)
}
