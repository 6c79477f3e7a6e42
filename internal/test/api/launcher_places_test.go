package api_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// launchPlaces returns the ways to launch a kernel. Each adds 7 to an array of one int32.
func launchPlaces(f *fixture) map[string]func(arg any) error {
	bump, yes := f.kernel("bump"), f.upload([]int32{1})
	thrice := func(arg any) func(*cuda.Stream) error {
		return func(s *cuda.Stream) error {
			return errors.Join(s.Launch(bump, one, arg, 1), s.Launch(bump, one, arg, 2), s.Launch(bump, one, arg, 4))
		}
	}
	replay := func(g *cuda.Graph, err error) error {
		if err != nil {
			return err
		}
		return errors.Join(f.s.LaunchGraph(g), g.Close())
	}
	return map[string]func(arg any) error{
		"stream":         func(arg any) error { return thrice(arg)(f.s) },
		"wrapped stream": func(arg any) error { return thrice(arg)(must(f.dev.WrapStream(f.s.Handle()))) },
		"branch":         func(arg any) error { return f.s.Parallel(func(*cuda.Stream) error { return nil }, thrice(arg)) },
		"conditional":    func(arg any) error { return f.s.If(yes, thrice(arg), nil) },
		"capture":        func(arg any) error { return replay(f.dev.Capture(thrice(arg))) },
		"definition": func(arg any) error {
			def := must(f.dev.NewGraphDefinition())
			if _, err := def.Launch(nil, bump, one, arg, 7); err != nil {
				return err
			}
			return errors.Join(replay(def.Instantiate()), def.Close())
		},
	}
}

func TestEveryKindOfArrayLaunchesInEveryPlace(t *testing.T) {
	f := setUp(t)
	kinds := map[string]func(*cuda.Buffer) any{
		"Buffer":         func(b *cuda.Buffer) any { return b },
		"embedder":       func(b *cuda.Buffer) any { return &embedder{b} },
		"Array":          func(b *cuda.Buffer) any { return foreign(b) },
		"ArrayInterface": func(b *cuda.Buffer) any { return foreign(b).ArrayInterface },
		"wrapped Array":  func(b *cuda.Buffer) any { return must(f.s.Wrap(foreign(b))) },
		"Ptr":            func(b *cuda.Buffer) any { return b.Ptr() },
		"look-alike":     func(b *cuda.Buffer) any { return addressOnly(b.Ptr()) },
	}
	for place, launch := range launchPlaces(f) {
		for kind, as := range kinds {
			x := f.upload([]int32{0})
			require.NoError(t, launch(as(x)), "%s, %s", place, kind)
			assert.Equal(t, int32(7), f.int32(x), "%s, %s", place, kind)
		}
	}
}
