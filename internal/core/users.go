package core

import (
	"maps"
	"sync"
	"sync/atomic"
)

// A userSet remembers the streams that used a resource. Most have only one, which takes no lock and no memory.
type userSet struct {
	latest atomic.Pointer[Queue]
	// earlier is set before latest first changes from one queue to another.
	earlier atomic.Pointer[earlierUsers]
}

type earlierUsers struct {
	mu      sync.Mutex
	queues  map[*Queue]struct{}
	pruneAt int
}

// AddUser makes q the latest user.
func (u *userSet) AddUser(q *Queue) {
	if u.latest.CompareAndSwap(nil, q) {
		return
	}
	e := loadOrNew(&u.earlier)
	e.mu.Lock()
	defer e.mu.Unlock()
	previous := u.latest.Swap(q)
	if previous == q || previous.finished() {
		return
	}
	if e.queues == nil {
		e.queues = map[*Queue]struct{}{}
	}
	e.queues[previous] = struct{}{}
	if len(e.queues) > e.pruneAt {
		maps.DeleteFunc(e.queues, func(q *Queue, _ struct{}) bool { return q.finished() })
		e.pruneAt = 2*len(e.queues) + 8
	}
}

func (u *userSet) hasUser(q *Queue) bool {
	latest, e := u.latest.Load(), u.earlier.Load()
	if latest == q || e == nil {
		return latest == q
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	_, known := e.queues[q]
	return known || u.latest.Load() == q
}

// onlyUser returns the user of a resource that has had just one, finished or not, and otherwise nil.
func (u *userSet) onlyUser() *Queue {
	if latest := u.latest.Load(); u.earlier.Load() == nil {
		return latest
	}
	return nil
}

// Users appends the queues whose work may use the resource, the latest first.
func (u *userSet) Users(to []*Queue) []*Queue {
	latest, e := u.latest.Load(), u.earlier.Load()
	if e == nil {
		return appendUnfinished(to, latest)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	latest = u.latest.Load()
	to = appendUnfinished(to, latest)
	for q := range e.queues {
		if q != latest {
			to = appendUnfinished(to, q)
		}
	}
	return to
}

// forgetUsers is for a retired resource. Queue.known may point to it for long, which would keep all its users.
func (u *userSet) forgetUsers() {
	u.latest.Store(nil)
	if u.earlier.Load() != nil {
		u.earlier.Store(nil)
	}
}

func appendUnfinished(to []*Queue, q *Queue) []*Queue {
	if q == nil || q.finished() {
		return to
	}
	return append(to, q)
}

func loadOrNew[T any](p *atomic.Pointer[T]) *T {
	if p.Load() == nil {
		p.CompareAndSwap(nil, new(T))
	}
	return p.Load()
}
