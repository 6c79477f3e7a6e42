package api_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestIfReadsEveryWidth(t *testing.T) {
	f := setUp(t)
	x := f.upload([]int32{0})
	for _, values := range []any{[]bool{true, false}, []int8{-1, 0}, []uint16{256, 0}, []int32{1 << 24, 0}, []int64{1 << 56, 0}} {
		both := f.upload(values)
		f.ok(f.s.Fill(x, 0))
		for i := range 2 {
			cond := must(both.Slice(i, i+1))
			f.ok(f.s.If(cond, f.digits(x, 1), f.digits(x, 2)), f.s.If(cond, nil, f.digits(x, 3)), f.s.If(cond, nil, nil))
		}
		assert.Equal(t, int32(123), f.int32(x), "%T", values)
		assert.Equal(t, values, must(f.s.Download(both)))
	}
}

func TestOneBodyRunsEvenIfItChangesTheCondition(t *testing.T) {
	f := setUp(t)
	x, cond := f.upload([]int32{0}), f.upload([]int32{1})
	set := func(value, digit int) func(*cuda.Stream) error {
		return func(s *cuda.Stream) error { return errors.Join(s.Fill(cond, value), f.digits(x, digit)(s)) }
	}
	f.ok(f.s.If(cond, set(0, 1), set(0, 2)), f.s.Switch(cond, set(1, 3), set(1, 4)))
	assert.Equal(t, int32(13), f.int32(x))
}

func TestSwitchIsDecidedAtEachLaunch(t *testing.T) {
	f := setUp(t)
	x, index := f.upload([]int32{0}), f.upload([]int8{0})
	g := must(f.dev.Capture(func(s *cuda.Stream) error { return s.Switch(index, f.digits(x, 1), nil, f.digits(x, 3)) }))
	for value, want := range map[int]int32{0: 1, 1: 0, 2: 3, 3: 0, -1: 0} {
		f.ok(f.s.Fill(index, value))
		assert.Equal(t, want, f.replay(g, x), "case %d", value)
	}
}

func TestNestedLoops(t *testing.T) {
	f := setUpRaces(t)
	x, rows, columns, calls := f.upload([]int32{0}), f.upload([]int32{3}), f.upload([]int32{0}), 0
	g := must(f.dev.Capture(func(s *cuda.Stream) error {
		return s.While(rows, func(s *cuda.Stream) error {
			calls++
			return errors.Join(s.Copy(columns, rows), s.While(columns, func(s *cuda.Stream) error {
				return s.Parallel(
					func(s *cuda.Stream) error { return f.run(s, "bump", columns, -1) },
					func(s *cuda.Stream) error { return f.run(s, "bump", x, 1) })
			}), f.run(s, "bump", rows, -1))
		})
	}))
	assert.Equal(t, int32(6), f.replay(g, x))
	assert.Equal(t, int32(0), f.replay(g, x), "a loop whose condition starts false")
	counting := g.KernelNodes(f.kernel("bump"))[1]
	f.ok(f.s.Fill(rows, 4), g.SetArg(counting, 1, 10))
	assert.Equal(t, int32(100), f.replay(g, x))
	for _, enabled := range []bool{false, true} {
		f.ok(f.s.Fill(rows, 1), g.SetEnabled(counting, enabled))
		assert.Equal(t, enabled, f.replay(g, x) == 10)
	}
	assert.Equal(t, 1, calls)
}

func TestLimitOnNesting(t *testing.T) {
	f := setUp(t)
	x, cond := f.upload([]int32{0}), f.upload([]int32{1})
	nested := f.digits(x, 7)
	for range 32 {
		inner := nested
		nested = func(s *cuda.Stream) error { return s.If(cond, inner, nil) }
	}
	f.ok(nested(f.s))
	err := f.s.If(cond, nested, nil)
	require.ErrorIs(t, err, cuda.ErrInvalid)
	require.ErrorContains(t, err, "more than 32 deep")
	assert.Equal(t, int32(7), f.int32(x))
}

func TestConditionalsRefuseMistakes(t *testing.T) {
	f := setUp(t)
	x := f.upload([]int32{1})
	body, call := f.digits(x, 1), func(s *cuda.Stream) error { return s.Call(nil, nil, func() error { return nil }) }
	for i, err := range []error{
		f.s.If(nil, body, nil), f.s.If(f.upload([]float32{1}), body, nil), f.s.If(f.upload([]int32{1, 1}), body, nil),
		f.s.If(x, func(*cuda.Stream) error { return body(f.s) }, nil), f.s.While(x, nil), f.s.Switch(x),
		f.s.If(x, func(outer *cuda.Stream) error {
			return outer.If(x, func(*cuda.Stream) error { return body(outer) }, nil)
		}, nil),
	} {
		require.ErrorIs(t, err, cuda.ErrInvalid, "mistake %d", i)
	}
	withCall := must(f.dev.Capture(call))
	require.ErrorIs(t, f.s.If(x, call, nil), cuda.ErrNotSupported)
	require.ErrorIs(t, f.s.If(x, func(s *cuda.Stream) error { return s.LaunchGraph(withCall) }, nil), cuda.ErrNotSupported)
	assert.Equal(t, int32(1), f.int32(x))
}
