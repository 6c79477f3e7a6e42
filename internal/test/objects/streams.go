package objects

import (
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/meeting"
)

// streams are all open at once, and all but the last have work that waits for nothing.
func streams(n int) func(*User) {
	return func(u *User) {
		for range n - 1 {
			s := u.newStream()
			check(s.Fill(keep(u, must(s.Alloc(cuda.Uint32))), 1))
		}
		u.on(u.newStream(), u.addOne)
	}
}

func streamHandle(u *User) {
	handle := u.newStream().Handle()
	if handle == 0 {
		check(cuda.ErrClosed)
	}
	u.on(keep(u, must(u.dev.WrapStream(handle))), u.addOne)
}

func event(u *User) { u.addAfter(must(u.s.Record(&cuda.EventOptions{Timing: true}))) }

func exportableEvent(u *User) {
	e, _, err := u.s.RecordExportable()
	check(err)
	u.addAfter(e)
}

func (u *User) addAfter(e *cuda.Event) {
	keep(u, e)
	s := u.newStream()
	check(s.Wait(e))
	check(u.addOne(s))
	check(u.s.WaitStream(s))
}

func callsThatMeet(u *User) {
	const n = 3
	m := meeting.New(n, 30*time.Second)
	defer m.Cancel() // A Close may refuse a later Call, and then waits for the earlier ones.
	var all []*cuda.Stream
	for range n {
		s := u.newStream()
		check(s.Call(nil, nil, m.Attend))
		all = append(all, s)
	}
	for _, s := range all {
		check(s.Sync())
	}
	check(u.addOne(u.s))
}

// device passes the 1 by the host, since CPU devices share no memory.
func device(u *User) {
	s := keep(u, must(cuda.OpenDefault(nil))).Stream()
	b := must(s.Alloc(cuda.Uint32, 1))
	check(s.Fill(b, 1))
	check(u.add(u.s, keep(u, must(u.s.Upload(must(s.Download(b)))))))
}
