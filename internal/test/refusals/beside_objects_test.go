package refusals

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/bystander"
	"github.com/gocudacore/cuda/internal/test/objects"
)

func newUser(w *world) *objects.User {
	return must(must(objects.Load(w.dev)).NewUser(must(w.dev.NewStream(nil))))
}

// Unlike the results of single calls, these objects have work on them when they go.
func TestEveryKindOfObjectGoesBesideAWaitingKernel(t *testing.T) {
	w := newWorld(t)
	for _, kind := range objects.Kinds(w.dev) {
		t.Run(kind.Name, func(t *testing.T) {
			u := newUser(w)
			watch := bystander.NewWatch(t, w.dev)
			defer watch.Close()
			for i, end := range []string{"closing", "collecting"} {
				under := watch.Returns
				if kind.Loads == objects.Always || kind.Loads == objects.AtFirst && i == 0 {
					under = watch.MayWait
				}
				var made objects.Made
				assert.NoError(t, under(func() (err error) {
					made, err = u.Make(kind)
					return err
				}), "making it")
				assert.NoError(t, watch.Returns(func() (err error) {
					if end == "closing" || kind.MustClose {
						err = made.Close()
					}
					made = nil
					// Work in progress keeps what it uses from the first collection.
					return cmp.Or(err, collect(), u.Check(), collect())
				}), end)
			}
		})
	}
}

// The driver takes some of its resources in batches, so only one call in many may wait.
func TestManyObjectsBesideAWaitingKernel(t *testing.T) {
	for name, count := range map[string]int{
		"stream": 500, "direct If": 700, "direct While": 700, "direct Switch": 700, "graph with conditionals": 25, "graph with a Call": 100,
		"timed event": 500, "pinned memory": 500, "managed memory": 100, "pool": 50,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldToWatch(t)
			u, kind := newUser(w), objects.Named(name)
			watch := bystander.NewWatch(t, w.dev)
			defer watch.Close()
			made := make([]objects.Made, count)
			assert.NoError(t, watch.Each(count, func(i int) (err error) {
				made[i], err = u.Make(kind)
				return err
			}), "making them")
			assert.NoError(t, watch.Returns(u.Check), "waiting for their work")
			assert.NoError(t, watch.Each(count, func(i int) error { return cuda.Close(made[i]) }), "closing them")
		})
	}
}
