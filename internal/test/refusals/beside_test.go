package refusals

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/bystander"
	"github.com/gocudacore/cuda/nccl"
)

// This file's name puts its tests first, so that they meet the first use of each of NVIDIA's libraries.

var (
	// mayWait are the only calls that may always wait for an unrelated kernel. Even they must hold up nobody else.
	mayWait = oneOf(
		// These load code. A new communicator loads NCCL's.
		`cuda.Device.(Compile|CompileContext|Link|Load|Split)`, `nccl.(Join|JoinAll|JoinID|Comm.Split)`, `fft.NewPlan`,
		`cuda.Device.Trim`,
		// These are defined as waiting for all the Device's work.
		`cuda.Device.(Sync|SyncContext|Close|CloseContext)`, `nccl.Comm.(Close|Shutdown)`,
	)
	// mayWaitAtFirst load code on their first use, or spend longer on the host than a Watch allows.
	mayWaitAtFirst = oneOf(
		`(array|blas|fft|integrate|lapack|linalg|nccl|random|special)\..*`,
		`cuda.(Compile|CompileContext|Link|LinkContext|Diagnose|OpenCPU)`,
	)
	// inGroup cannot be called alone with one rank, so the arguments of nccl.Group call them.
	inGroup = oneOf(`nccl.Comm.(Send|Receive)`)
)

func TestEveryExportBesideAWaitingKernel(t *testing.T) {
	var packages []string
	exportsOf := map[string][]export{}
	for _, e := range exports() {
		name, _, _ := strings.Cut(e.name, ".")
		if name == "cudatest" || inGroup.MatchString(e.name) {
			continue
		}
		if exportsOf[name] == nil {
			packages = append(packages, name)
		}
		exportsOf[name] = append(exportsOf[name], e)
	}
	for _, name := range packages {
		t.Run(name, func(t *testing.T) {
			sw := newSweep(t, name)
			defer sw.watch.Close()
			var unsupported []string
			for _, e := range exportsOf[name] {
				switch err := sw.try(e); {
				case isUnsupported(err) && !errors.Is(err, bystander.ErrHeldUp):
					unsupported = append(unsupported, e.name)
				case err != nil:
					t.Errorf("%s: %v", e.name, err)
				}
			}
			t.Logf("%d exports, of which these are not supported here: %v", len(exportsOf[name]), unsupported)
			assert.Less(t, len(unsupported), len(exportsOf[name]))
		})
	}
}

func isUnsupported(err error) bool {
	return errors.Is(err, cuda.ErrNotSupported) || errors.Is(err, cuda.ErrNoDriver) || errors.Is(err, cuda.ErrNoDevice)
}

// A sweep calls exports under a Watch. Whatever else it asks of the library goes through the Watch too.
type sweep struct {
	*supply
	watch *bystander.Watch
	// guess is the one that the export being tried has accepted.
	guess int
}

// newWorldToWatch lets the test run beside others on the CPU device. On a GPU one's loads would wait for another's kernel.
func newWorldToWatch(t *testing.T) *world {
	w := newWorld(t)
	if w.dev.IsCPU() {
		t.Parallel()
	}
	return w
}

func newSweep(t *testing.T, packageName string) *sweep {
	s := &supply{world: newWorldToWatch(t), ctx: t.Context()}
	s.makeArrays()
	touch := get[*cuda.Kernel](s.world)
	s.work = func(s *cuda.Stream) error { return s.Launch(touch, cuda.Cover(1), nil) }
	get[*cuda.Stream](s.world)
	if packageName == "nccl" { // The first communicator has the driver's lock for about a second, to load NCCL's kernels.
		get[*nccl.Comm](s.world)
	}
	return &sweep{supply: s, watch: bystander.NewWatch(t, s.dev)}
}

// try calls e up to three times: for its first use, to close the results, and to drop them.
func (sw *sweep) try(e export) (failures error) {
	goesOn := func(step string, err error) bool {
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", step, err))
		}
		return err == nil
	}
	sw.guess = 0
	if mayWaitAtFirst.MatchString(e.name) {
		// Even if the first use holds others up, it is worth knowing whether the second does.
		if _, err := sw.callAndClose(e, sw.watch.MayWait); !goesOn("on its first use", err) && !errors.Is(err, bystander.ErrHeldUp) {
			return failures
		}
	}
	usual := sw.limitOf(e.name)
	if closed, err := sw.callAndClose(e, usual); !goesOn("called", err) || closed == 0 {
		return failures
	}
	if _, err := sw.call(e, usual); goesOn("called again", err) {
		goesOn("collecting its results", sw.watch.Returns(collect))
	}
	return failures
}

func collect() error {
	runtime.GC()
	return nil
}

// A limit is one of a Watch's ways to make a call.
type limit func(func() error) error

func (sw *sweep) limitOf(name string) limit {
	if mayWait.MatchString(name) {
		return sw.watch.MayWait
	}
	return sw.watch.Returns
}

func (sw *sweep) callAndClose(e export, under limit) (closed int, err error) {
	made, err := sw.call(e, under)
	for _, object := range made {
		name := strings.TrimPrefix(fmt.Sprintf("%T.Close", object), "*")
		if failure := sw.limitOf(name)(object.Close); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s of its result: %w", name, failure))
		}
	}
	return len(made), err
}

// call calls e with arguments that it accepts, waits for the work, and returns the objects that it made.
func (sw *sweep) call(e export, under limit) (made []io.Closer, err error) {
	var arguments func(guess int) []reflect.Value
	if err := sw.watch.MayWait(func() error {
		arguments = sw.prepare(e)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("making its arguments: %w", err)
	}
	err = under(func() error {
		var refusal error
		for ; sw.guess < guesses; sw.guess++ {
			args := arguments(sw.guess)
			if args == nil {
				break
			}
			if slices.ContainsFunc(args, isMissing) {
				return cuda.ErrNotSupported
			}
			results := invoke(e, args)
			if _, err := e.failure(results); isUnsupported(err) && sw.guess == 0 {
				return err
			} else if err != nil || slices.ContainsFunc(results, isEmpty) {
				refusal = cmp.Or(refusal, err)
				continue
			}
			made = sw.newObjects(results, args)
			return cmp.Or(get[*cuda.Stream](sw.world).Sync(), sw.s.Sync())
		}
		return errors.Join(errors.New("no valid arguments were found; add them to validArguments"), refusal)
	})
	return made, err
}

// isEmpty is true of a Buffer that took no work to compute.
func isEmpty(result reflect.Value) bool {
	b, _ := result.Interface().(*cuda.Buffer)
	return b != nil && b.Len() == 0
}

// newObjects lists the results that can be closed, without those that the sweep goes on using.
func (sw *sweep) newObjects(results, args []reflect.Value) (made []io.Closer) {
	for _, result := range results {
		if result.Kind() == reflect.Slice && result.Type().Elem().Implements(reflect.TypeFor[io.Closer]()) {
			for _, element := range result.Seq2() {
				made = append(made, sw.newObjects([]reflect.Value{element}, args)...)
			}
		}
		if tensor, ok := result.Interface().(cuda.DLPackTensor); ok {
			made = append(made, deleter{tensor})
		}
		closer, ok := result.Interface().(io.Closer)
		if ok && result.Kind() == reflect.Pointer && closer != io.Closer(sw.dev) && !slices.ContainsFunc(args, result.Equal) {
			made = append(made, closer)
		}
	}
	return made
}

type deleter struct{ cuda.DLPackTensor }

func (d deleter) Close() error { return d.Delete() }
