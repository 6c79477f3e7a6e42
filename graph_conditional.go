package cuda

import (
	"fmt"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/sys/thread"
)

// If runs the work of then if cond is not zero, and else that of otherwise. Either may be nil. cond is one
// integer or Bool, which the device reads when the stream gets there, and never changes.
//
// Each function is called exactly once, now, to record its work as [Device.Capture] does, whether or not s is
// capturing. That work may launch, copy, fill, call C libraries and hold further conditionals. [Stream.Call],
// and a library's call that uses events or host functions, are [ErrNotSupported].
func (s *Stream) If(cond *Buffer, then, otherwise func(*Stream) error) error {
	return s.conditional("If", IfNode, cond, then, otherwise)
}

// While runs the work of body for as long as cond is not zero, testing it on the device before each pass.
// The rules of [Stream.If] apply.
func (s *Stream) While(cond *Buffer, body func(*Stream) error) error {
	if body == nil {
		return failed("While", errZero("function"))
	}
	return s.conditional("While", WhileNode, cond, body)
}

// Switch runs the work of the case that index selects, from 0, or of none if it is out of range.
// The rules of [Stream.If] apply.
func (s *Stream) Switch(index *Buffer, cases ...func(*Stream) error) error {
	if len(cases) == 0 {
		return failed("Switch", invalid("there are no cases"))
	}
	return s.conditional("Switch", SwitchNode, index, cases...)
}

func (s *Stream) conditional(name string, kind NodeKind, cond *Buffer, bodies ...func(*Stream) error) (err error) {
	w, err := s.begin(name)
	if err != nil {
		return err
	}
	err = errPanicked
	defer func() { err = w.end(err) }()
	if w.q.capture != nil {
		return w.recordConditional(kind, cond, bodies)
	}
	// Only a graph can decide on the device, so this becomes a graph of one node.
	d := w.q.dev
	outer := w.q
	outer.conditionals.Add(1)
	defer outer.conditionals.Add(-1)
	p, err := d.record(&recording{}, func(inner *Stream) (err error) {
		w, err := inner.begin(name)
		if err != nil {
			return err
		}
		err = errPanicked
		defer func() { err = w.finish(err) }()
		conditionalsOn.Run(outer, func() { err = w.recordConditional(kind, cond, bodies) })
		return err
	})
	if err != nil {
		return err
	}
	g, err := d.instantiate(p)
	if err != nil {
		return err
	}
	defer func() { d.report("closing a conditional's graph", g.Close()) }()
	return w.launchGraph(g)
}

// conditionalsOn marks the goroutines that record bodies for a stream that is not capturing.
var conditionalsOn thread.Scope[*queue]

var errOuterStream = invalid("the body of a conditional must use the stream that its function is given, not the one outside")

// checkNotInBody refuses work that was meant for a body, and would run whatever the condition.
func (q *queue) checkNotInBody() error {
	if on, _ := conditionalsOn.Current(); on == q {
		return errOuterStream
	}
	return nil
}

func (w *work) recordConditional(kind NodeKind, cond *Buffer, bodies []func(*Stream) error) error {
	if err := w.use(cond, false); err != nil {
		return fmt.Errorf("the condition: %w", err)
	}
	t := cond.dtype.t.C()
	if cond.count != 1 || t.Kind != ctype.Int && t.Kind != ctype.Uint && t.Kind != ctype.Bool {
		return invalid("the condition must be one integer or Bool, and is %v", cond)
	}
	if err := w.q.dev.checkReach(cond); err != nil {
		return err
	}
	w.recorder.kind = kind
	w.recorder.condition = &driver.Conditional{
		Kind:  map[NodeKind]driver.ConditionKind{IfNode: driver.If, WhileNode: driver.While, SwitchNode: driver.Switch}[kind],
		Value: cond.ptr, Size: t.Size, Signed: t.Kind == ctype.Int,
	}
	if err := w.recordBodies(bodies); err != nil {
		return err
	}
	return w.prepare()
}

func (w *work) recordBodies(bodies []func(*Stream) error) error {
	b := w.q.capture
	outer := b.recording
	if err := b.lock(); err != nil {
		return err
	}
	b.suspended = true
	outer.mu.Unlock()
	defer func() {
		outer.mu.Lock()
		defer outer.mu.Unlock()
		b.suspended = false
	}()
	for _, f := range bodies {
		body := &plan{}
		if f != nil {
			var err error
			inner := &recording{definition: outer.definition, conditional: true, depth: outer.depth + 1}
			if body, err = outer.dev.record(inner, f); err != nil {
				return err
			}
		}
		w.recorder.nested = append(w.recorder.nested, body)
	}
	return nil
}
