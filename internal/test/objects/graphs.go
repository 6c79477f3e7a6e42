package objects

import (
	"cmp"

	"github.com/gocudacore/cuda"
)

// A work adds one to the count, on a stream or in a capture.
type work func(*User, *cuda.Stream) error

func direct(w work) func(*User) { return func(u *User) { check(w(u, u.s)) } }

func graph(w work) func(*User) {
	return func(u *User) {
		check(u.s.LaunchGraph(keep(u, must(u.dev.Capture(func(s *cuda.Stream) error { return w(u, s) })))))
	}
}

func graphWithMemory(u *User) {
	def := keep(u, must(u.dev.NewGraphDefinition()))
	b, allocated, err := def.Alloc(nil, cuda.Uint32, 1)
	check(err)
	used := must(def.Capture([]*cuda.Node{allocated}, func(s *cuda.Stream) error { return cmp.Or(s.Fill(b, 1), u.add(s, b)) }))
	must(def.Free(used, b))
	check(u.s.LaunchGraph(keep(u, must(def.Instantiate()))))
}

func (u *User) addAfterCall(s *cuda.Stream) error {
	return cmp.Or(s.Call(nil, nil, func() error { return nil }), u.addOne(s))
}

func (u *User) addIf(s *cuda.Stream) error { return s.If(u.unit, u.addOne, nil) }

func (u *User) addSwitch(s *cuda.Stream) error { return s.Switch(u.unit, nil, u.addOne) }

func (u *User) addWhile(s *cuda.Stream) error { return u.once(s, u.addOne) }

// once runs body in a While of one pass.
func (u *User) once(s *cuda.Stream, body func(*cuda.Stream) error) error {
	passes, err := s.Alloc(cuda.Uint32)
	if err != nil {
		return err
	}
	pass := func(s *cuda.Stream) error { return cmp.Or(body(s), s.Launch(u.kernels.countDown, one, passes)) }
	if err = s.Fill(passes, 1); err == nil {
		err = s.While(passes, pass)
	}
	return cmp.Or(err, passes.Close())
}

// addInBranches nests the three conditionals in one branch, beside another that has a loop of its own.
func (u *User) addInBranches(s *cuda.Stream) error {
	nested := func(s *cuda.Stream) error { return s.If(u.unit, u.addSwitch, nil) }
	return s.Parallel(
		func(s *cuda.Stream) error { return u.once(s, nested) },
		func(s *cuda.Stream) error { return u.once(s, func(*cuda.Stream) error { return nil }) },
	)
}
