package inject

import (
	"bytes"
	"context"
	_ "embed" // for the C sources
	"fmt"
	"iter"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

var (
	//go:embed c/interposer.c
	interposerSource string
	//go:embed c/hollow.c
	hollowSource string
)

// BuildInterposer compiles, in dir, a library for GOCUDA_DRIVER that passes calls on to the driver at that path.
func BuildInterposer(dir, driverPath string) (string, error) {
	return build(filepath.Join(dir, "libinterposer.so"), interposerSource, "-Wl,--no-as-needed", driverPath,
		"-Wl,-rpath,"+filepath.Dir(driverPath), "-ldl")
}

// BuildHollowDriver compiles, in dir, a driver with two GPUs that compute nothing. headers is package gpu's folder.
func BuildHollowDriver(dir, headers string) (string, error) {
	return build(filepath.Join(dir, "libhollow.so"), hollowSource, "-I", headers, "-lpthread")
}

// HollowCounts is what the hollow driver has been asked to do.
type HollowCounts struct {
	HostAllocations, HostFrees atomic.Int64
	// StrayCopies counts the times that a plain copy was given another GPU's memory.
	StrayCopies atomic.Int64
	// DefaultStreamRecords counts the events recorded on each GPU's default stream.
	DefaultStreamRecords [2]atomic.Int64
	// Crowded, which a test sets to 1, leaves no memory for code or graphs until a pool is trimmed.
	Crowded atomic.Int64
	// Stored is the last word that was copied to a program's variable.
	Stored atomic.Int64
	// Stalls counts the calls that had to wait for the whole GPU.
	Stalls atomic.Int64
	// Streams counts those that exist, and Retains each GPU's holds on its context.
	Streams atomic.Int64
	Retains [2]atomic.Int64
	// Exclusive is the GPUs' compute mode, which a test sets.
	Exclusive atomic.Int64
	// PoolsDestroyed and Executables only grow.
	PoolsDestroyed, Executables atomic.Int64
}

// OpenHollowCounts needs the process's driver to be the hollow one.
func OpenHollowCounts() (*HollowCounts, error) {
	lib, err := locate.Driver()
	if err != nil {
		return nil, err
	}
	counts, err := lib.Symbol("hollow_counts")
	return (*HollowCounts)(counts), err
}

func build(path, source string, flags ...string) (string, error) {
	cc := exec.Command("cc", append([]string{"-shared", "-fPIC", "-o", path, "-xc", "-", "-xnone"}, flags...)...)
	cc.Stdin = strings.NewReader(source)
	if output, err := cc.CombinedOutput(); err != nil {
		return "", fmt.Errorf("compiling %s: %w\n%s", filepath.Base(path), err, output)
	}
	return path, nil
}

// These are also declared in interposer.c.
const (
	plain, makes, releases     = 0, 1, 2
	disarmed, armed, exhausted = 0, 1, 2
)

type interposer struct {
	mode, status, failed, count atomic.Int64
	functions                   [256]interposed
}

type interposed struct {
	name                           [64]byte
	role, spared, calls, succeeded atomic.Int64
}

// families lists the functions that make each kind of the driver's objects, and those that release it.
var families = map[string]struct{ makers, releasers string }{
	"primary context":   {"cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease"},
	"green context":     {"cuGreenCtxCreate", "cuGreenCtxDestroy"},
	"stream":            {"cuStreamCreateWithPriority cuGreenCtxStreamCreate", "cuStreamDestroy"},
	"event":             {"cuEventCreate cuIpcOpenEventHandle", "cuEventDestroy"},
	"memory":            {"cuMemAlloc cuMemAllocManaged cuMemAllocFromPoolAsync cuMemPoolImportPointer", "cuMemFree cuMemFreeAsync"},
	"pinned memory":     {"cuMemHostAlloc", "cuMemFreeHost"},
	"registered memory": {"cuMemHostRegister", "cuMemHostUnregister"},
	"imported memory":   {"cuIpcOpenMemHandle", "cuIpcCloseMemHandle"},
	"address range":     {"cuMemAddressReserve", "cuMemAddressFree"},
	"physical memory":   {"cuMemCreate", "cuMemRelease"},
	"mapping":           {"cuMemMap", "cuMemUnmap"},
	"pool":              {"cuMemPoolCreate cuMemPoolImportFromShareableHandle", "cuMemPoolDestroy"},
	"module":            {"cuModuleLoadDataEx", "cuModuleUnload"},
	"link":              {"cuLinkCreate", "cuLinkDestroy"},
	"capture":           {"cuStreamBeginCapture", "cuStreamEndCapture"},
	"graph":             {"cuGraphCreate cuStreamEndCapture", "cuGraphDestroy"},
	"executable":        {"cuGraphInstantiateWithFlags", "cuGraphExecDestroy"},
	"texture array":     {"cuArray3DCreate cuMipmappedArrayCreate", "cuArrayDestroy cuMipmappedArrayDestroy"},
	"texture":           {"cuTexObjectCreate", "cuTexObjectDestroy"},
	"surface":           {"cuSurfObjectCreate", "cuSurfObjectDestroy"},
}

// alsoMakers can run out of memory, and make what ends with something else.
var alsoMakers = strings.Fields("cuFuncLoad cuGraphAddNode cuGraphUpload cuGraphLaunch cuMemPoolExportToShareableHandle")

// neverFailed has the start of the driver, which cannot be tried twice, and what only binds the thread for another
// call, and so fails as that call does. Were those to fail before a release, the injection itself would be the leak.
var neverFailed = strings.Fields("cuInit cuCtxGetCurrent cuCtxSetCurrent cuThreadExchangeStreamCaptureMode")

// A Libcuda is an Injector for the driver's functions, which it knows by their names.
type Libcuda struct {
	state *interposer
	// setAside counts what Live took out of the back end's caches.
	setAside map[string]int
}

// OpenLibcuda needs GOCUDA_DRIVER to name what BuildInterposer made.
func OpenLibcuda() (*Libcuda, error) {
	if _, err := gpu.Count(); err != nil {
		return nil, err
	}
	library, err := locate.Driver()
	if err != nil {
		return nil, err
	}
	state, err := library.Symbol("gocuda_interposer")
	if err != nil {
		return nil, fmt.Errorf("%s is no interposer: %w", os.Getenv("GOCUDA_DRIVER"), err)
	}
	l := &Libcuda{state: (*interposer)(state), setAside: map[string]int{}}
	for name, f := range l.functions() {
		f.role.Store(roleOf(name))
	}
	return l, nil
}

func roleOf(name string) int64 {
	role := int64(plain)
	for _, family := range families {
		if slices.Contains(strings.Fields(family.releasers), name) {
			return releases
		}
		if slices.Contains(strings.Fields(family.makers), name) || slices.Contains(alsoMakers, name) {
			role = makes
		}
	}
	return role
}

func (l *Libcuda) functions() iter.Seq2[string, *interposed] {
	return func(yield func(string, *interposed) bool) {
		for i := range l.state.count.Load() {
			if f := &l.state.functions[i]; !yield(f.String(), f) {
				return
			}
		}
	}
}

func (f *interposed) String() string { return string(bytes.TrimRight(f.name[:], "\x00")) }

// Functions lists those that a Plan can fail: all that the back end looked up, but for a few.
func (l *Libcuda) Functions() (names []string) {
	for name := range l.functions() {
		if !slices.Contains(neverFailed, name) {
			names = append(names, name)
		}
	}
	return names
}

const outOfMemoryStatus, unknownStatus = 2, 999

// Arm implements Injector.
func (l *Libcuda) Arm(p Plan) {
	for name, f := range l.functions() {
		f.calls.Store(0)
		f.spared.Store(int64(p.Spared[name]))
		if slices.Contains(neverFailed, name) || p.OutOfMemory && f.role.Load() != makes {
			f.spared.Store(math.MaxInt64)
		}
	}
	l.state.status.Store(unknownStatus)
	if p.OutOfMemory {
		l.state.status.Store(outOfMemoryStatus)
	}
	l.state.failed.Store(0)
	l.state.mode.Store(armed)
}

// Disarm implements Injector.
func (l *Libcuda) Disarm() { l.state.mode.Store(disarmed) }

// Failed implements Injector.
func (l *Libcuda) Failed() string {
	if index := l.state.failed.Load(); index > 0 {
		return l.state.functions[index-1].String()
	}
	return ""
}

// Live implements Injector. It first empties the back end's caches, so that what they held is not taken for a leak,
// and the next run has to ask the driver for everything.
func (l *Libcuda) Live() map[string]int {
	live := l.count()
	for ordinal := range live["primary context"] {
		if err := l.emptyCaches(ordinal); err != nil {
			return map[string]int{err.Error(): 1}
		}
	}
	return l.count()
}

func (l *Libcuda) count() map[string]int {
	succeeded := map[string]int{}
	for name, f := range l.functions() {
		succeeded[name] = int(f.succeeded.Load())
	}
	live := map[string]int{}
	for kind, family := range families {
		live[kind] = -l.setAside[kind]
		for name := range strings.FieldsSeq(family.makers) {
			live[kind] += succeeded[name]
		}
		for name := range strings.FieldsSeq(family.releasers) {
			live[kind] -= succeeded[name]
		}
	}
	return live
}

// emptyCaches takes streams, events and pools for as long as the back end has them without the driver, and keeps them.
func (l *Libcuda) emptyCaches(ordinal int) error {
	ctx, err := gpu.Open(ordinal, driver.Limits{})
	if err != nil {
		return err
	}
	err = ctx.Trim(context.Background())
	l.state.status.Store(outOfMemoryStatus)
	l.state.mode.Store(exhausted)
	takeAll(l, "event", func() (driver.Event, error) { return ctx.NewEvent(false) })
	for priority := ctx.Properties().GreatestPriority; priority <= 0; priority++ {
		takeAll(l, "stream", func() (uintptr, error) {
			s, err := ctx.NewStream(priority)
			if err != nil {
				return 0, err
			}
			return s.Handle(true)
		})
	}
	takeAll(l, "pool", func() (driver.Pool, error) {
		return ctx.(driver.Pooler).NewPool(driver.PoolConfig{Kind: driver.Device})
	})
	l.Disarm()
	return multierr.Append(err, ctx.Release())
}

func takeAll[T any](l *Libcuda, kind string, take func() (T, error)) {
	for _, err := take(); err == nil; _, err = take() {
		l.setAside[kind]++
	}
}
