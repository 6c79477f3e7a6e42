package walk

import (
	"cmp"
	"fmt"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/objects"
)

// A rate is an operation's weight, and the most objects that it makes in a row. A race between a release and other
// streams' work takes thousands of releases to meet.
type rate struct{ weight, inARow int }

var rates = map[objects.Cost]rate{objects.Microseconds: {60, 12}, objects.Milliseconds: {20, 4}, objects.TensOfMilliseconds: {2, 1}}

func operationName(kind objects.Kind) string { return "make " + kind.Name }

// makeOperations has one for each kind of object.
func makeOperations(kinds []objects.Kind) (all []operation) {
	for _, kind := range kinds {
		all = append(all, operation{name: operationName(kind), weight: rates[kind.Cost].weight, run: func(w *walker) { w.makeObjects(kind) }})
	}
	return all
}

type objectKernels struct {
	life
	*objects.Kernels
}

// makeObjects closes or drops each object under its work, unless another walker has closed it first.
func (w *walker) makeObjects(kind objects.Kind) {
	home := w.home
	kernels := obtain(w, &home.kernels, func() *objectKernels {
		return &objectKernels{life{owner: &home.life}, get(w, func() (*objects.Kernels, error) { return objects.Load(home.dev) }, &home.life)}
	})
	s := get(w, func() (*cuda.Stream, error) { return home.dev.NewStream(nil) }, &home.life)
	defer w.discard(&life{object: s})
	u := get(w, func() (*objects.User, error) { return kernels.NewUser(s) }, &home.life)
	defer w.discard(&life{object: u})
	for range 1 + w.IntN(rates[kind.Cost].inARow) {
		made := get(w, func() (objects.Made, error) {
			made, err := u.Make(kind)
			return made, hangUpAsClosed(err)
		}, &home.life)
		l := &life{owner: &home.life, object: made}
		l.exposed.Store(kind.MustClose)
		if !kind.CloseWaits {
			w.using.Store(l)
		}
		w.discard(l)
		if w.oneIn(2) {
			w.do(s.Sync, &home.life)
		}
	}
	w.do(u.Check, &home.life)
	w.tally.checked++
}

// makeEachKindOnce loads what the process then keeps, such as NVIDIA's libraries, which a short first leg may not come to.
func (k *walk) makeEachKindOnce(at *site) error {
	kernels, err := objects.Load(at.dev)
	if err != nil {
		return err
	}
	u, err := kernels.NewUser(at.own.Stream)
	if err != nil {
		return err
	}
	for _, kind := range objects.Kinds(at.dev) {
		if k.leavesOut(operationName(kind)) {
			continue
		}
		if err := cmp.Or(u.Cycle(kind), u.Check()); err != nil {
			return fmt.Errorf("%s: %w", operationName(kind), err)
		}
	}
	return cuda.Close(u, kernels)
}
