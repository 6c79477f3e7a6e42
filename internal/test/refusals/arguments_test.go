package refusals

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/nccl"
)

// A state is what is wrong with an object.
type state string

const (
	null     state = "nil"
	zero     state = "zero"
	closed   state = "closed"
	orphaned state = "orphaned" // its Device is closed
)

type wrongValue struct {
	state
	reflect.Value
}

// A supply gives the arguments of any export.
type supply struct {
	*world
	ctx   context.Context
	ended map[reflect.Type][]wrongValue
	// arrays has buffers of the usual types and shapes for each place among the arguments.
	arrays [12][]*cuda.Buffer
	// work, if set, is the function that captures and branches get.
	work func(*cuda.Stream) error
}

// standAlone objects belong to no Device.
var standAlone = []string{"*cuda.Device", "*cuda.Peer", "*cuda.PeerListener", "*os.File", "*net.UnixConn"}

func newSupply(t *testing.T) *supply {
	s := &supply{world: newWorld(t), ctx: t.Context(), ended: map[reflect.Type][]wrongValue{}}
	s.makeArrays()
	doomed := newWorld(t)
	for kind := range makers {
		object, owner := s.make(kind)
		if owner == nil {
			continue
		}
		must(0, owner.Close())
		s.ended[kind] = []wrongValue{{closed, object}}
		if !slices.Contains(standAlone, kind.String()) {
			s.ended[kind] = append(s.ended[kind], wrongValue{orphaned, doomed.shared(kind)})
		}
	}
	must(0, doomed.dev.Close())
	return s
}

func (s *supply) makeArrays() {
	for place := range s.arrays {
		s.arrays[place] = []*cuda.Buffer{
			s.matrix(), nil, must(s.s.Upload(make([]float32, 4))), must(s.s.Upload(make([]int32, 4))),
			must(s.s.Upload(make([]uint32, 4))), must(s.s.Upload(make([]complex64, 16), 4, 4)), must(s.s.Upload(make([]float32, 10))),
			must(s.s.Upload(make([]int64, 4))), must(s.s.Upload(make([]complex64, 4))), must(s.s.Upload([]int32{0})),
		}
	}
}

// standIn is the object that an interface is given.
func standIn(t reflect.Type) reflect.Type {
	switch t {
	case reflect.TypeFor[any]():
		return reflect.TypeFor[*cuda.Buffer]()
	case reflect.TypeFor[cuda.MemoryResource]():
		return reflect.TypeFor[*cuda.Pool]()
	}
	return nil
}

// scalarPlaces are the exports and places where any stands for a number, not an array.
const scalarPlaces = `blas.((Axpy|Scal|Gerc?) 1|Rot [34]|(Gemv|Symv|H[ebp]mv) [25]|Gbmv [47]|(Syr|Her|Hpr)2? 2|(Syrk|Herk|Geam) [35]|` +
	`(Syr2k|Her2k|Symm|Hemm|Gemm|GemmBatched) [36]|GemmEx [47]|Tr[ms]m 5)`

var scalars = oneOf(scalarPlaces)

// guesses is how many are tried before a search gives up.
const guesses = 3000

// arguments returns a guess at what e takes. Guess 0 is the likeliest, and the others are seeded.
func (s *supply) arguments(e export, guess int) []reflect.Value {
	choices := rand.New(rand.NewPCG(uint64(guess), 0))
	args := make([]reflect.Value, e.call.Type().NumIn())
	for place := range args {
		t, choice := e.call.Type().In(place), min(guess, 1)*choices.IntN(1<<20)
		switch args[place] = s.right(t); {
		case t == reflect.TypeFor[any]() && scalars.MatchString(fmt.Sprint(e.name, " ", place)):
			args[place] = reflect.ValueOf(1)
		case t == reflect.TypeFor[*cuda.Buffer]() || t == reflect.TypeFor[any]():
			args[place] = reflect.ValueOf(s.arrays[place][choice%len(s.arrays[place])])
		case t == reflect.TypeFor[*cuda.Node]():
			args[place] = reflect.ValueOf(get[*cuda.GraphDefinition](s.world).Nodes()[choice%2])
		case t == reflect.TypeFor[[]int]() && choice%2 == 1:
			args[place] = reflect.ValueOf([]int{4, 4})
		case t == reflect.TypeFor[[]any]() && choice%2 == 1:
			args[place] = reflect.AppendSlice(args[place], args[place])
		case guess > 0 && reflect.TypeFor[int]().ConvertibleTo(t) && t.Kind() != reflect.String:
			args[place] = reflect.ValueOf(choice % 3).Convert(t)
		}
	}
	return args
}

// withoutDestinations is arguments with which e allocates its results.
func (s *supply) withoutDestinations(e export, guess int) []reflect.Value {
	args := s.arguments(e, guess)
	for place := range args {
		if isDestination(e, place) {
			args[place] = reflect.Zero(args[place].Type())
		}
	}
	return args
}

// right returns a value that a parameter is likely to take, or none for an object that cannot be had here.
func (s *supply) right(t reflect.Type) reflect.Value {
	if value, ok := map[reflect.Type]any{
		reflect.TypeFor[context.Context]():       s.ctx,
		reflect.TypeFor[cuda.DType]():            cuda.Float32,
		reflect.TypeFor[cuda.LaunchConfig]():     cuda.Cover(1),
		reflect.TypeFor[cuda.MemoryHandle]():     cuda.MemoryHandle{Data: make([]byte, 64)},
		reflect.TypeFor[*nccl.Config]():          &nccl.Config{Size: 1},
		reflect.TypeFor[error]():                 io.EOF,
		reflect.TypeFor[string]():                "x",
		reflect.TypeFor[float64]():               1.0,
		reflect.TypeFor[[]int]():                 []int(nil),
		reflect.TypeFor[fmt.State]():             discarding{io.Discard},
		reflect.TypeFor[testing.TB]():            &recorder{TB: s.t},
		reflect.TypeFor[func(threads int) int](): func(int) int { return 0 },
	}[t]; ok {
		return reflect.ValueOf(value)
	}
	switch {
	case makers[t] != nil:
		return s.shared(t)
	case standIn(t) != nil:
		return s.shared(standIn(t))
	case t == reflect.TypeOf(s.work) && s.work != nil:
		return reflect.ValueOf(s.work)
	case t.Kind() == reflect.Func:
		return reflect.MakeFunc(t, func([]reflect.Value) (results []reflect.Value) {
			for i := range t.NumOut() {
				results = append(results, reflect.Zero(t.Out(i)))
			}
			return results
		})
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		return holding(t, s.right(t.Elem()))
	case isPair(t):
		return pair(t, s.right(t.Field(0).Type), s.right(t.Field(1).Type))
	}
	return reflect.Zero(t)
}

// wrong returns each value that is, or holds, a nil, zero or closed object.
func (s *supply) wrong(t reflect.Type, isReceiver bool) (values []wrongValue) {
	within := func(inner reflect.Type, wrap func(reflect.Value) reflect.Value) {
		for _, v := range s.wrong(inner, false) {
			values = append(values, wrongValue{v.state, wrap(v.Value)})
		}
	}
	switch {
	case t == reflect.TypeFor[*os.File](): // Package os itself panics at a zero one.
		values = append([]wrongValue{{null, reflect.Zero(t)}}, s.ended[t]...)
	case makers[t] != nil || isReceiver && t.Kind() == reflect.Pointer:
		values = append([]wrongValue{{null, reflect.Zero(t)}, {zero, reflect.New(t.Elem())}}, s.ended[t]...)
	case isReceiver || t == reflect.TypeFor[cuda.DType]() || t == reflect.TypeFor[cuda.DLPackTensor]():
		values = []wrongValue{{zero, reflect.Zero(t)}}
	case standIn(t) != nil:
		// A nil pointer in an interface is a failed call's result, and so is refused even where nil is taken.
		values = slices.Concat([]wrongValue{{null, reflect.Zero(t)}}, s.wrong(standIn(t), false))
		values[1].state = zero
	case t.Kind() == reflect.Func || t == reflect.TypeFor[context.Context]():
		values = []wrongValue{{null, reflect.Zero(t)}}
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		within(t.Elem(), func(v reflect.Value) reflect.Value { return holding(t, v) })
	case isPair(t):
		right := s.right(t.Field(0).Type)
		within(t.Field(0).Type, func(v reflect.Value) reflect.Value { return pair(t, v, right) })
		within(t.Field(1).Type, func(v reflect.Value) reflect.Value { return pair(t, right, v) })
	}
	return values
}

// holding returns a slice of one element, or a map of one named x.
func holding(t reflect.Type, element reflect.Value) reflect.Value {
	switch {
	case !element.IsValid():
		return element
	case t.Kind() == reflect.Slice:
		return reflect.Append(reflect.Zero(t), element)
	}
	m := reflect.MakeMap(t)
	m.SetMapIndex(reflect.ValueOf("x"), element)
	return m
}

func isPair(t reflect.Type) bool {
	return t == reflect.TypeFor[cuda.Edge]() || t == reflect.TypeFor[cuda.CopyPair]()
}

func pair(t reflect.Type, first, second reflect.Value) reflect.Value {
	v := reflect.New(t).Elem()
	v.Field(0).Set(first)
	v.Field(1).Set(second)
	return v
}

type discarding struct{ io.Writer }

func (discarding) Width() (int, bool)     { return 0, false }
func (discarding) Precision() (int, bool) { return 0, false }
func (discarding) Flag(int) bool          { return true }

// A recorder is a test whose failure is an error.
type recorder struct {
	testing.TB
	failure error
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failure = fmt.Errorf(format, args...)
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			r.failure = err
		}
	}
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	panic(r)
}

func (r *recorder) Skipf(string, ...any) { panic(r) }
func (r *recorder) Skip(...any)          { panic(r) }
