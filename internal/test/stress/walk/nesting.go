package walk

import (
	"cmp"

	"github.com/gocudacore/cuda"
)

// instruction returns any instruction, for a graph or a branch.
func (w *walker) instruction(in scope) instruction {
	const maxDepth = 2
	if in.depth++; in.depth > maxDepth || w.oneIn(2) || len(w.walk.menu.builders) == 0 {
		return w.mix(in)
	}
	return pick(w, w.walk.menu.builders)(w, in)
}

// instructions returns a few, as one.
func (w *walker) instructions(in scope) instruction {
	parts := make([]instruction, 1+w.IntN(4))
	for i := range parts {
		parts[i] = w.instruction(in)
	}
	return combine(parts, func(s *cuda.Stream) error {
		for _, part := range parts {
			if err := part.enqueue(s); err != nil {
				return err
			}
		}
		return nil
	})
}

// combine has the effects of all the parts, in order.
func combine(parts []instruction, enqueue func(*cuda.Stream) error) instruction {
	all, effects := instruction{enqueue: enqueue}, make([]effect, len(parts))
	for i, part := range parts {
		all.needs, effects[i] = append(all.needs, part.needs...), part.effect
	}
	all.effect = sequence(effects...)
	all.calls++
	return all
}

func (w *walker) parallel(in scope) instruction {
	var (
		parts    []instruction
		branches []func(*cuda.Stream) error
	)
	for range 4 {
		if next := w.instruction(in); next.commutes(combine(parts, nil).effect) {
			parts, branches = append(parts, next), append(branches, next.enqueue)
		}
	}
	return combine(parts, func(s *cuda.Stream) error { return s.Parallel(branches...) })
}

// choice branches on an element of a buffer, which the bodies may then change.
func (w *walker) choice(in scope) instruction {
	in.inConditional = true
	b, isSwitch := w.buffer(), w.oneIn(2)
	parts := []instruction{w.instruction(in), w.instruction(in)}
	// The condition is 0, 1 or 2: the body that runs is the first, the second or, for a Switch, neither.
	value := uint32(w.IntN(3))
	first := view{contents: b.contents, size: 1, step: 1}
	all := combine(parts, func(s *cuda.Stream) error {
		condition, err := first.of(b.Buffer)
		if err == nil {
			err = s.Fill(condition, value)
		}
		if err != nil {
			return err
		}
		if isSwitch {
			return s.Switch(condition, parts[0].enqueue, parts[1].enqueue)
		}
		return s.If(condition, parts[1].enqueue, parts[0].enqueue)
	})
	bodies := []func(){parts[0].apply, parts[1].apply, parts[1].apply}
	if isSwitch {
		bodies[2] = func() {}
	}
	all.needs, all.writes = append(all.needs, b.life), append(all.writes, b.contents)
	all.apply = func() {
		*first.at(0) = value
		bodies[value]()
	}
	return all
}

func (w *walker) loop(in scope) instruction {
	in.inConditional = true
	body, p, passes := w.instruction(in), w.program(), w.IntN(4)
	all := combine([]instruction{body}, func(s *cuda.Stream) error {
		counter, err := s.Alloc(cuda.Uint32)
		if err != nil {
			return err
		}
		if err = s.Fill(counter, passes); err == nil {
			err = s.While(counter, func(s *cuda.Stream) error { return cmp.Or(body.enqueue(s), s.Launch(p.advance, one, counter, -1)) })
		}
		return cmp.Or(err, counter.Close())
	})
	once := body.apply
	// The new contents stand for the counter, which all copies of a graph share.
	all.needs, all.writes = append(all.needs, &p.life), append(all.writes, new(contents))
	all.apply = func() {
		for range passes {
			once()
		}
	}
	return all
}
