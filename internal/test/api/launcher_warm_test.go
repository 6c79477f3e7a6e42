package api_test

import (
	_ "embed"
	"errors"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// Launch remembers what it has checked. The launcher_warm files try each refusal cold, and again after launches that
// differ from it in as little as possible, where a stale verdict would let it through.

//go:embed testdata/refusals.cu
var refusalsSource string

// A refusal is a good launch and a change that makes it bad.
type refusal struct {
	name, says string
	// class is ErrInvalid if nil.
	class error
	// prepare turns the default launch into the good one. mend undoes what spoil did to an object; the launch's own
	// fields are put back without it. Both may be nil.
	prepare, spoil, mend edit
}

// A testLaunch is a call of Launch that can be edited and repeated.
type testLaunch struct {
	*fixture
	k    *cuda.Kernel
	cfg  cuda.LaunchConfig
	args []any
	// from makes the call, for a refusal that depends on where it is made.
	from func(launch func() error) error
}

type edit = func(*testLaunch)

// These are the places of the arguments.
const argRuns, argIn, argOut = 0, 1, 2

// newTestLaunch has a Device, a stream and a kernel that have launched nothing. DetectRaces is off, because with it
// every launch is checked in full.
func newTestLaunch(t *testing.T, dev *cuda.Device) *testLaunch {
	l := &testLaunch{fixture: loadFixture(t, dev, refusalsSource), cfg: cuda.LaunchConfig{Grid: cuda.Dim3{X: 2}, Block: cuda.Dim3{X: 64}}}
	l.s, l.k = l.stream(), l.kernel("pointers")
	l.args = []any{l.upload([]int32{0}), l.matrix(), l.matrix()}
	l.from = func(launch func() error) error { return launch() }
	return l
}

// matrix stays reachable to the end of the test, even if the launch keeps only its address.
func (l *testLaunch) matrix() *cuda.Buffer {
	b := l.upload(make([]float32, 16), 4, 4)
	l.t.Cleanup(func() { runtime.KeepAlive(b) })
	return b
}

func (l *testLaunch) buffer(i int) *cuda.Buffer { return l.args[i].(*cuda.Buffer) }

func (l *testLaunch) launch() error {
	return l.from(func() error { return l.s.Launch(l.k, l.cfg, l.args...) })
}

func (l *testLaunch) apply(edits ...edit) {
	for _, e := range edits {
		if e != nil {
			e(l)
		}
	}
}

func edits(all ...edit) edit       { return func(l *testLaunch) { l.apply(all...) } }
func useKernel(name string) edit   { return func(l *testLaunch) { l.k = l.kernel(name) } }
func setArg(i int, value any) edit { return func(l *testLaunch) { l.args[i] = value } }
func inAsOut(l *testLaunch)        { l.args[argOut] = l.args[argIn] }
func newOut(l *testLaunch)         { l.args[argOut] = l.matrix() }

// replace swaps a Buffer among the arguments for something made from it.
func replace(i int, with func(*cuda.Buffer) any) edit {
	return func(l *testLaunch) { l.args[i] = with(l.buffer(i)) }
}

// replayRefusals tries each refusal cold and warm, on a stream of our own and on a wrapped one.
func replayRefusals(t *testing.T, refusals []refusal) {
	testDevice(t) // keeps a GPU's context alive between the Devices below
	for _, r := range refusals {
		t.Run(r.name, func(t *testing.T) {
			for name, stream := range map[string]edit{"own stream": nil, "wrapped stream": wrapStream} {
				t.Run(name, func(t *testing.T) {
					assert.Equal(t, r.play(t, stream, 0), r.play(t, stream, 3), "cold, then warm")
				})
			}
		})
	}
}

func wrapStream(l *testLaunch) {
	owner := l.s
	l.t.Cleanup(func() { assert.NoError(l.t, owner.Close()) })
	l.s = must(l.dev.WrapStream(owner.Handle()))
}

// play makes so many good launches, two bad ones and a good one, with no wait between the good and the bad.
func (r refusal) play(t *testing.T, stream edit, warmUps int) verdict {
	l := newTestLaunch(t, testDevice(t))
	l.apply(stream, r.prepare)
	dev, runs := l.dev, l.buffer(argRuns)
	for range warmUps {
		require.NoError(t, l.launch(), "warming up")
	}
	good := *l
	l.args = slices.Clone(l.args)
	r.spoil(l)
	err, again := l.launch(), l.launch()
	if r.class == nil {
		r.class = cuda.ErrInvalid
	}
	require.ErrorIs(t, err, r.class, "after %d good launches", warmUps)
	require.ErrorContains(t, err, r.says, "after %d good launches", warmUps)
	require.EqualError(t, again, err.Error(), "a refused launch was remembered as good")

	*l = good
	l.apply(r.mend)
	require.NoError(t, l.launch(), "after the refusal")
	if l.dev == dev { // else the count went with a closed Device
		l.ok(dev.Sync())
		require.EqualValues(t, warmUps+1, l.int32(runs), "launches that ran")
	}
	return verdictOf(err)
}

// A verdict is all that a caller can learn from an error, less the addresses, which differ from one Device to the next.
type verdict struct {
	text     string
	classes  []error
	argument []int
}

var addresses = regexp.MustCompile(`0x[0-9a-f]+|bytes -?\d+ to -?\d+ of an allocation of \d+`)

func verdictOf(err error) verdict {
	v := verdict{text: addresses.ReplaceAllString(err.Error(), "?")}
	for _, class := range []error{cuda.ErrInvalid, cuda.ErrClosed, cuda.ErrNotSupported} {
		if errors.Is(err, class) {
			v.classes = append(v.classes, class)
		}
	}
	if argErr := (*cuda.ArgError)(nil); errors.As(err, &argErr) {
		v.argument = []int{argErr.Index}
	}
	return v
}

func TestWarmLaunchesRefuseClosedAndForeignObjects(t *testing.T) {
	replayRefusals(t, []refusal{
		{name: "nil Stream", says: "Stream is nil", spoil: func(l *testLaunch) { l.fixture = &fixture{} }},
		{name: "nil Kernel", says: "Kernel is nil", spoil: func(l *testLaunch) { l.k = nil }},
		{name: "zero Kernel", says: "Kernel is nil", spoil: func(l *testLaunch) { l.k = new(cuda.Kernel) }},
		{
			name: "closed Stream", says: "Stream is closed", class: cuda.ErrClosed,
			spoil: func(l *testLaunch) { l.ok(l.s.Close()) },
			mend:  func(l *testLaunch) { l.ok(l.dev.Sync()); l.s = l.stream() },
		},
		{
			name: "closed Program", says: "Program is closed", class: cuda.ErrClosed,
			spoil: func(l *testLaunch) { l.ok(l.program.Close()) },
			mend:  func(l *testLaunch) { l.k = loadFixture(l.t, l.dev, refusalsSource).kernel("pointers") },
		},
		{
			name: "closed Device", says: "Device is closed", class: cuda.ErrClosed,
			spoil: func(l *testLaunch) { l.ok(l.dev.Close()) },
			mend:  func(l *testLaunch) { *l = *newTestLaunch(l.t, testDevice(l.t)) },
		},
		{
			name: "closed Texture", says: "Texture is closed", class: cuda.ErrClosed,
			prepare: edits(useKernel("textured"), newTexture), mend: newTexture,
			spoil: func(l *testLaunch) { l.ok(l.args[argIn].(*cuda.Texture).Close()) },
		},
		{name: "another device's kernel", says: "loaded on another device", spoil: func(l *testLaunch) { l.k = warmElsewhere(l.t).k }},
	})
}

func newTexture(l *testLaunch) {
	needGPU(l.t, l.dev)
	l.args = []any{l.args[argRuns], must(l.textureArray(make([]float32, 4), nil, 4).NewTexture(nil))}
}

// warmElsewhere returns a launch that has been made on a device that shares nothing with the test's.
func warmElsewhere(t *testing.T) *testLaunch {
	dev := must(cuda.OpenCPU(nil))
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	l := newTestLaunch(t, dev)
	l.ok(l.launch(), l.launch())
	return l
}

func TestWarmLaunchesRefuseTheWrongCaller(t *testing.T) {
	inCallOn := func(stream func(*testLaunch) *cuda.Stream) edit {
		return func(l *testLaunch) {
			s := stream(l)
			l.from = func(launch func() error) error {
				result := make(chan error)
				l.ok(s.Call(nil, nil, func() error { result <- launch(); return nil }))
				return <-result
			}
		}
	}
	replayRefusals(t, []refusal{
		{name: "its own host function", says: "given to Stream.Call", spoil: inCallOn(func(l *testLaunch) *cuda.Stream { return l.s })},
		{name: "another stream's host function", says: "given to Stream.Call", spoil: inCallOn((*testLaunch).stream)},
		{name: "a conditional's body", says: "not the one outside", spoil: func(l *testLaunch) {
			never := must(l.dev.Stream().Upload([]bool{false}))
			l.from = func(launch func() error) error {
				return l.s.If(never, func(*cuda.Stream) error { return launch() }, nil)
			}
		}},
	})
}

func TestWarmLaunchesRefuseBadValues(t *testing.T) {
	type pair struct {
		A int32
		B float32
	}
	const n, size, small, x, both = 1, 2, 3, 4, 5
	refusals := []refusal{
		{name: "too few", says: "wants 6 arguments, got 5", spoil: func(l *testLaunch) { l.args = l.args[:5] }},
		{name: "too many", says: "wants 6 arguments, got 7", spoil: func(l *testLaunch) { l.args = append(l.args, 1) }},
		{name: "another kernel's", says: "wants 3 arguments, got 6", spoil: useKernel("pointers")},
		{name: "too large", says: "2147483648", spoil: setArg(n, 1<<31)},
		{name: "too small", says: "-2147483649", spoil: setArg(n, -1<<31-1)},
		{name: "negative size", says: "-1", spoil: setArg(size, -1)},
		{name: "negative int32 size", says: "-1", prepare: setArg(size, int32(1)), spoil: setArg(size, int32(-1))},
		{name: "too large for a byte", says: "128", spoil: setArg(small, 128)},
		{name: "too large for a float", says: "1e+39", spoil: setArg(x, 1e39)},
		{name: "fraction", says: "2.5", prepare: setArg(n, 2.0), spoil: setArg(n, 2.5)},
		{name: "string", says: "string", spoil: setArg(x, "2")},
		{name: "nil", says: "nil", spoil: setArg(size, nil)},
		{name: "Buffer", says: "wants a value", spoil: func(l *testLaunch) { l.args[size] = l.args[argRuns] }},
		{name: "Array", says: "foreignArray", spoil: func(l *testLaunch) { l.args[size] = foreign(l.buffer(argRuns)) }},
		{name: "struct of the same size", says: "Pair pair", spoil: setArg(both, struct{ A, B float32 }{})},
		{name: "shorter struct", says: "Pair pair", spoil: setArg(both, struct{ A int32 }{})},
		{name: "struct for a number", says: "size", spoil: setArg(size, pair{})},
	}
	values := func(l *testLaunch) { l.args = []any{l.args[argRuns], 1, 1, 1, 1.5, pair{}} }
	replayRefusals(t, each("", edits(useKernel("values"), values), refusals))
}

// each returns the refusals with a prefix to their names, and an edit ahead of their own.
func each(prefix string, first edit, refusals []refusal) []refusal {
	refusals = slices.Clone(refusals)
	for i, r := range refusals {
		refusals[i].name, refusals[i].prepare = prefix+r.name, edits(first, r.prepare)
	}
	return refusals
}
