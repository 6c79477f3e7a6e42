package refusals

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/ranktest"
)

func TestMain(m *testing.M) {
	if os.Getenv(exporterVariable) != "" {
		exportHandles()
		return
	}
	ranktest.StayOnLoopback()
	os.Exit(m.Run())
}

// notCalled take the testing package's own types, whose failure would be this test's.
var notCalled = []string{"cudatest.Benchmark", "cudatest.EachDevice"}

// A case is named by the export, the place of the argument, where a receiver is 0, and its state.
var (
	// allowed cases succeed.
	allowed = oneOf(
		`.*\.(Close|CloseContext|Shutdown) 0 (closed|orphaned)`, `cuda.Pool.Deallocate 0 (closed|orphaned)`, `nccl.Comm.Wait 0 closed`,
		`cuda.*\.(SetArg|Launch) [34] nil`, `cuda.Kernel.BestBlockSize 2 nil`, `cuda.GraphDefinition.Remove 1 zero`,
	)
	// usual cases are no mistake either, and need arguments, or kernels, that their packages' tests have.
	usual = oneOf(
		`cuda.Close 0 (nil|zero)`, `cuda.Stream.(If|Switch) [23] nil`, `(cuda.ObjectCode.UnmarshalBinary|nccl.(Config|ID)\..*|random.Generator\..*) 0 zero`,
		`cudatest.RequireGPU 1 (zero|closed)`, `blas.Geam 6 nil`, `lapack.(Geev [34]|Gesvd.? [345]|Getrf 3|Potr[fi] 3|Syevd 5|Sygvd 6|Trtrs 5) nil`,
	)
	// invalid cases would be refused as well if the object were open, or it is not one of ours.
	invalid = oneOf(
		`cuda.DTypeOf 0 .*`, `(cuda.Stream.Fill 2|cuda.GraphDefinition.Fill 3|array.Full(Like)? 2) .*`, `cuda.GraphDefinition.(Free [12]|Fill 1) .*`,
		scalarPlaces+` .*`,
		`cuda.Stream.Local 1 .*`, `nccl.ID.UnmarshalText 0 nil`, `cuda.NewPeer(With)? 0 closed`, `cuda.Device.ImportPool 1 closed`, `nccl.Comm.(Send|Receive) . (closed|orphaned)`,
	)
)

func oneOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$")
}

// One argument at a time is wrong, so that no other is what the call refuses.
func TestEveryExportRefusesNilZeroAndClosedObjects(t *testing.T) {
	s, all, cases := newSupply(t), exports(), 0
	for _, e := range all {
		for place := range e.call.Type().NumIn() {
			wrong := s.wrong(e.call.Type().In(place), e.method && place == 0)
			args := s.fittingArguments(e, place, wrong)
			if slices.Contains(notCalled, e.name) || args == nil {
				continue
			}
			for _, w := range wrong {
				name := fmt.Sprintf("%s %d %s", e.name, place, w.state)
				if usual.MatchString(name) || w.state == null && isDestination(e, place) {
					continue
				}
				if canFail, err := call(t, name, e, with(args, place, w)); canFail {
					assert.True(t, isRightAnswer(name, w.state, err), "%s: %v", name, err)
				}
				cases++
			}
		}
	}
	t.Logf("%d cases of %d exports", cases, len(all))
	assert.NoError(t, s.dev.Sync())
}

// Unordered cannot fail, so the sweep sees only that it does not panic.
func TestUnorderedPassesOnWhatIsWrong(t *testing.T) {
	assert.Nil(t, (*cuda.Buffer)(nil).Unordered())
	assert.Nil(t, new(cuda.Buffer).Unordered())
	w := newWorld(t)
	b := w.matrix()
	must(0, b.Close())
	assert.ErrorIs(t, w.s.Fill(b.Unordered(), 0), cuda.ErrClosed)
}

func isMissing(v reflect.Value) bool { return !v.IsValid() }

// with puts w at place, where in a list it replaces only the last.
func with(args []reflect.Value, place int, w wrongValue) []reflect.Value {
	args = slices.Clone(args)
	if list := args[place]; list.Kind() == reflect.Slice && list.Len() > 1 {
		w.Value = reflect.AppendSlice(list.Slice3(0, list.Len()-1, list.Len()-1), w.Value)
	}
	args[place] = w.Value
	return args
}

// fittingArguments searches for arguments with which e gets as far as the one at place: it then finds that closed.
// They are nil if an object cannot be had here.
func (s *supply) fittingArguments(e export, place int, wrong []wrongValue) []reflect.Value {
	first := s.arguments(e, 0)
	if len(wrong) == 0 || slices.ContainsFunc(slices.Delete(slices.Clone(first), place, place+1), isMissing) {
		return nil
	}
	name := fmt.Sprintf("%s %d %s", e.name, place, closed)
	i := slices.IndexFunc(wrong, func(w wrongValue) bool { return w.state == closed })
	if i < 0 || allowed.MatchString(name) || invalid.MatchString(name) || slices.Contains(notCalled, e.name) {
		return first
	}
	for guess := range guesses {
		args := s.arguments(e, guess)
		if canFail, err := call(s.t, name, e, with(args, place, wrong[i])); !canFail || err == nil || errors.Is(err, cuda.ErrClosed) {
			return args
		}
	}
	return first
}

func TestEveryExportSurvivesAllArgumentsZero(t *testing.T) {
	s := newSupply(t)
	for _, e := range exports() {
		args := s.arguments(e, 0)
		for place := range args {
			if kind := e.call.Type().In(place); (place > 0 || !e.method) && kind != reflect.TypeFor[testing.TB]() && kind != reflect.TypeFor[fmt.State]() {
				args[place] = reflect.Zero(kind)
			}
		}
		if ends := oneOf(`.*\.(Close|Abort|Shutdown)`).MatchString(e.name); len(args) > 0 && args[0].IsValid() && !ends && !slices.Contains(notCalled, e.name) {
			_, _ = call(t, e.name, e, args)
		}
	}
	assert.NoError(t, s.dev.Sync())
}

func TestEveryExportThatTakesAnythingSurvivesEveryKindOfObject(t *testing.T) {
	s := newSupply(t)
	var objects []wrongValue
	for kind := range makers {
		objects = append(objects, s.wrong(kind, false)...)
	}
	for _, e := range exports() {
		args := s.arguments(e, 0)
		if slices.ContainsFunc(args, isMissing) {
			continue
		}
		for place := range args {
			for _, w := range objects {
				switch kind := e.call.Type().In(place); {
				case kind == reflect.TypeFor[[]any]() && e.name != "cuda.Close":
					w.Value = holding(kind, w.Value)
				case kind != reflect.TypeFor[any]():
					continue
				}
				name := fmt.Sprintf("%s %d %s %v", e.name, place, w.state, w.Type())
				if _, err := call(t, name, e, with(args, place, w)); e.name != "cuda.DTypeOf" {
					assert.Error(t, err, name)
				}
			}
		}
	}
}

// isDestination is true of a Buffer in package sci that may be nil, for a new one.
func isDestination(e export, place int) bool {
	t, buffer := e.call.Type(), reflect.TypeFor[*cuda.Buffer]()
	return !strings.HasPrefix(e.name, "cuda.") && t.NumOut() > 1 && t.Out(0) == buffer && t.In(place) == buffer
}

// Messages tell these refusals from those of other arguments, which have the same class.
var (
	saysNothingThere = regexp.MustCompile(`nil|zero|untyped|empty|not open`)
	saysElsewhere    = regexp.MustCompile(`(?i)(another|different) device|stands alone`)
)

func isRightAnswer(name string, s state, err error) bool {
	switch {
	case allowed.MatchString(name) || err == nil:
		return allowed.MatchString(name) && err == nil
	case strings.HasPrefix(name, "cuda.Device.ImportMemory") && errors.Is(err, cuda.ErrNotSupported): // on the CPU device
		return true
	case invalid.MatchString(name):
		return errors.Is(err, cuda.ErrInvalid)
	case s == null || s == zero:
		return (errors.Is(err, cuda.ErrInvalid) || strings.HasPrefix(name, "cudatest.")) && saysNothingThere.MatchString(err.Error())
	}
	// The other arguments are of a Device that is open.
	return errors.Is(err, cuda.ErrClosed) || s == orphaned && errors.Is(err, cuda.ErrInvalid) && saysElsewhere.MatchString(err.Error())
}

func recorderIn(args []reflect.Value) (r *recorder) {
	if len(args) > 0 {
		r, _ = args[0].Interface().(*recorder)
	}
	return r
}

func invoke(e export, args []reflect.Value) []reflect.Value {
	if e.call.Type().IsVariadic() {
		return e.call.CallSlice(args)
	}
	return e.call.Call(args)
}

// call fails the test if e panics or hangs.
func call(t *testing.T, name string, e export, args []reflect.Value) (canFail bool, err error) {
	defer time.AfterFunc(2*time.Minute, func() {
		debug.SetTraceback("all")
		panic(name + " hangs")
	}).Stop()
	defer func() {
		value := recover()
		if r := recorderIn(args); r != nil && (value == nil || value == r) {
			canFail, err = true, r.failure
		} else if value != nil {
			t.Errorf("%s panics: %v\n%s", name, value, debug.Stack())
		}
	}()
	return e.failure(invoke(e, args))
}

func (e export) failure(results []reflect.Value) (canFail bool, err error) {
	if n := len(results); n == 0 || results[n-1].Type() != reflect.TypeFor[error]() || strings.HasSuffix(e.name, ".Unwrap") {
		return false, nil
	}
	err, _ = results[len(results)-1].Interface().(error)
	return true, err
}
