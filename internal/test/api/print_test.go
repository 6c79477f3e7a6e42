package api_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/driver/printlimit"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/cubin"
	"github.com/gocudacore/cuda/internal/object/usage"
)

const printingSource = `
__global__ void say(int n) { printf("%s %d %.2f\n", "said", n, n / 4.0); }
__global__ void crash() { printf("last words\n"); __trap(); }`

func said(numbers ...int) (text string) {
	for _, n := range numbers {
		text += fmt.Sprintf("said %d %.2f\n", n, float64(n)/4)
	}
	return text
}

func printingDevice(t *testing.T, opts cuda.DeviceOptions) *fixture {
	t.Helper()
	dev := openDevice(t, opts)
	return &fixture{t, dev, dev.Stream(), must(dev.Compile(printingSource, nil))}
}

func TestOutputHasTheTextAfterEachKindOfWait(t *testing.T) {
	var output bytes.Buffer
	f := printingDevice(t, cuda.DeviceOptions{Output: &output})
	b := f.upload([]int32{1})
	for name, wait := range map[string]func() error{
		"Stream.Sync": f.s.Sync,
		"Device.Sync": f.dev.Sync,
		"Event.Sync":  func() error { return must(f.s.Record(nil)).Sync() },
		"Copy":        func() error { return f.s.Copy(make([]int32, 1), b) },
	} {
		f.ok(f.run(f.s, "say", 1), f.run(f.s, "say", 2), f.run(f.s, "say", 3), wait())
		assert.Equal(t, said(1, 2, 3), output.String(), name)
		output.Reset()
	}
	many := cuda.LaunchConfig{Grid: cuda.Dim3{X: 8}, Block: cuda.Dim3{X: 256}}
	f.ok(f.s.Launch(f.kernel("say"), many, 4), f.dev.Close())
	assert.Equal(t, strings.Repeat(said(4), 2048), output.String())
}

func TestEachDeviceHasItsOwnOutput(t *testing.T) {
	var first, second bytes.Buffer
	a, b := printingDevice(t, cuda.DeviceOptions{Output: &first}), printingDevice(t, cuda.DeviceOptions{Output: &second})
	g := must(a.dev.Capture(func(s *cuda.Stream) error { return a.run(s, "say", 3) }))
	a.ok(a.run(a.s, "say", 1), a.s.Sync(), b.run(b.s, "say", 2), b.s.Sync(), a.s.LaunchGraph(g), a.s.Sync())
	assert.Equal(t, said(1, 3), first.String())
	assert.Equal(t, said(2), second.String())
}

// A notebook gives each cell its own os.Stdout.
func TestPrintfFollowsStdout(t *testing.T) {
	f := printingDevice(t, cuda.DeviceOptions{})
	original := os.Stdout
	defer func() { os.Stdout = original }()
	for cell := range 2 {
		file := must(os.Create(filepath.Join(t.TempDir(), "cell")))
		os.Stdout = file
		f.ok(f.run(f.s, "say", cell), f.s.Sync(), file.Close())
		assert.Equal(t, said(cell), string(must(os.ReadFile(file.Name()))))
	}
}

func TestPrintfBeforeAFaultIsKept(t *testing.T) {
	if !inChild(t) {
		return
	}
	var output bytes.Buffer
	f := printingDevice(t, cuda.DeviceOptions{Output: &output})
	f.ok(f.run(f.s, "crash"))
	require.ErrorIs(t, f.s.Sync(), cuda.ErrDeviceLost)
	assert.Equal(t, "last words\n", output.String())
}

// The driver can crash if a wait meets the unloading of the module whose output it writes.
func TestClosingUnderPrintingKernels(t *testing.T) {
	for range 15 {
		var output bytes.Buffer
		f := printingDevice(t, cuda.DeviceOptions{Output: &output})
		for range 4 {
			s := f.stream()
			f.ok(must(s.Alloc(cuda.Int32)).Close(), s.Launch(f.kernel("say"), cuda.Cover(256), 4))
		}
		f.ok(f.dev.Close())
		require.Equal(t, strings.Repeat(said(4), 4*256), output.String())
	}
}

const countingSource = `
__global__ void count(int first, int each) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = first + thread * each; i < first + (thread + 1) * each; i++) printf("line %d is %s, at %.1f\n", i, "here", i / 2.0);
}`

// counter opens a Device that has the kernel count.
func counter(t *testing.T, opts cuda.DeviceOptions) *fixture {
	t.Helper()
	dev := openDevice(t, opts)
	return &fixture{t, dev, dev.Stream(), must(dev.Compile(countingSource, nil))}
}

func (f *fixture) count(s *cuda.Stream, first, blocks, threads, each int) error {
	return s.Launch(f.kernel("count"), cuda.LaunchConfig{Grid: cuda.Dim3{X: blocks}, Block: cuda.Dim3{X: threads}}, first, each)
}

// checkCounted empties output, which must have each of the first n lines once, in any order.
func checkCounted(t *testing.T, output *bytes.Buffer, n int, how string) {
	t.Helper()
	want := make([]string, n)
	for i := range want {
		want[i] = fmt.Sprintf("line %d is here, at %.1f\n", i, float64(i)/2)
	}
	got := slices.Sorted(strings.Lines(output.String()))
	slices.Sort(want)
	if assert.Equal(t, n, len(got), how) { //nolint:testifylint // Len would print them all
		assert.True(t, slices.Equal(want, got), how)
	}
	output.Reset()
}

func TestAHundredThousandLinesArrive(t *testing.T) {
	if !inChild(t) {
		return
	}
	var output bytes.Buffer
	f := counter(t, cuda.DeviceOptions{Output: &output})
	launches := func(s *cuda.Stream) (err error) {
		for first := 0; first < 100_000 && err == nil; first += 500 {
			err = f.count(s, first, 5, 100, 1)
		}
		return err
	}
	for how, run := range map[string]func() error{
		"one thread":    func() error { return f.count(f.s, 0, 1, 1, 100_000) },
		"a thread each": func() error { return f.count(f.s, 0, 1000, 100, 1) },
		"many launches": func() error { return launches(f.s) },
		"a graph":       func() error { return f.s.LaunchGraph(must(f.dev.Capture(launches))) },
	} {
		f.ok(run(), f.s.Sync())
		checkCounted(t, &output, 100_000, how)
	}
}

func TestPrintingPastTheLimitIsAnError(t *testing.T) {
	if !inChild(t) {
		return
	}
	var output bytes.Buffer
	f := counter(t, cuda.DeviceOptions{Output: &output, PrintBytes: 1 << 20})
	// A GPU keeps its own default if that is more.
	room := must(f.dev.Limits()).PrintBytes / 256
	s, bystander := f.stream(), f.stream()
	flag := f.upload([]int32{1})
	f.ok(f.s.Sync())
	tooMuch := func(s *cuda.Stream) error {
		return errors.Join(f.count(s, 0, room/64, 64, 1), f.count(s, room, 2, 64, 3))
	}
	for how, run := range map[string]func() error{
		"launches": func() error { return tooMuch(s) },
		"a graph":  func() error { return s.LaunchGraph(must(f.dev.Capture(tooMuch))) },
		"a loop": func() error {
			return s.While(flag, func(s *cuda.Stream) error { return errors.Join(tooMuch(s), s.Fill(flag, 0)) })
		},
	} {
		f.ok(run(), must(s.Record(nil)).Sync(), bystander.Sync())
		err := s.Sync()
		require.ErrorIs(t, err, cuda.ErrInvalid, how)
		require.ErrorContains(t, err, "DeviceOptions.PrintBytes")
		checkCounted(t, &output, room, how)

		f.ok(f.count(s, 0, room/64, 64, 1), s.Sync(), f.dev.Sync())
		checkCounted(t, &output, room, "after "+how)
	}
}

func TestLongStringsCountTowardsThePrintLimit(t *testing.T) {
	if !inChild(t) {
		return
	}
	var output bytes.Buffer
	dev := openDevice(t, cuda.DeviceOptions{Output: &output, PrintBytes: 1 << 20})
	k := must(must(dev.Compile(`__global__ void quote(const char *text) { printf("%s\n", text); }`, nil)).Kernel("quote"))
	text := strings.Repeat("x", 1000)
	quote := func(share int) (lines int, err error) {
		output.Reset()
		lines = must(dev.Limits()).PrintBytes / share
		return lines, dev.Stream().Launch(k, cuda.Blocks(lines, 1), append([]byte(text), 0))
	}
	_, err := quote(len(text))
	require.ErrorContains(t, err, "DeviceOptions.PrintBytes")
	lines, err := quote(2 * len(text))
	require.NoError(t, err)
	assert.Equal(t, lines, strings.Count(output.String(), text+"\n"))
}

func TestALossIsOneErrorAndAFormatCountsOnce(t *testing.T) {
	if !inChild(t) {
		return
	}
	dev := openDevice(t, cuda.DeviceOptions{Output: io.Discard, PrintBytes: 1 << 16})
	k := must(must(dev.Compile(`__global__ void k() { printf("`+strings.Repeat("x", 140)+` %s\n", "y"); }`, nil)).Kernel("k"))
	s, room := dev.Stream(), must(dev.Limits()).PrintBytes/256
	require.NoError(t, errors.Join(s.Launch(k, cuda.Blocks(room/64, 64)), s.Sync()))
	for range 2 {
		require.NoError(t, s.Launch(k, cuda.Blocks(room/64, 64)))
		for range 100 {
			require.NoError(t, s.Launch(k, one))
		}
		assert.Equal(t, 1, strings.Count(fmt.Sprint(s.Sync()), "PrintBytes"))
	}
}

// This runs a GPU's counting code where there may be no GPU.
func TestKernelsCountWhatTheyPrint(t *testing.T) {
	var output bytes.Buffer
	dev := must(cuda.OpenCPU(&cuda.DeviceOptions{Output: &output}))
	defer dev.Close()
	program := must(dev.Compile(printlimit.Header+`
__global__ void connect(void *counts) { __NV_GOCUDA_PRINTS = (__nv_gocuda_counts *)counts; }
__global__ void say(const char *text, const char *unterminated) {
    printf("100%% %*d %p %.2s %.*s %-3s %lld\n", 2, 1, unterminated, unterminated, 1, unterminated, text, 1ll);
}`, nil))
	const format = "100%% %*d %p %.2s %.*s %-3s %lld\n"
	s := dev.Stream()
	memory := must(s.AllocPinned(cuda.Uint8, printlimit.MemoryBytes))
	counter := printlimit.NewCounter(must(memory.HostSlice()).([]byte))
	require.NoError(t, s.Launch(must(program.Kernel("connect")), one, memory))
	const slots = 60
	counter.SetLimit(slots * printlimit.SlotBytes)
	r := rand.New(rand.NewPCG(5, 6))
	for range 40 {
		length, calls := r.IntN(1500), 1+r.IntN(40)
		room := slots / printlimit.Slots(8, len(format)+2+1+length)
		output.Reset()
		text := append(bytes.Repeat([]byte{'x'}, length), 0)
		require.NoError(t, s.Launch(must(program.Kernel("say")), cuda.LaunchConfig{Grid: cuda.Dim3{X: calls}, Block: cuda.Dim3{X: 1}}, text, []byte("ab")))
		var lost error
		require.NoError(t, counter.Empty(s.Sync, func(err error) { lost = err }))
		assert.Equal(t, min(calls, room), strings.Count(output.String(), "\n"))
		assert.Equal(t, calls > room, lost != nil)
	}
}

func TestLinkedCodeCountsWhatItPrints(t *testing.T) {
	for _, target := range []cuda.Target{cuda.TargetCubin, cuda.TargetPTX, cuda.TargetLTOIR} {
		linkInputs(t, target, "sm_90") // it skips without the tools
		opts := cuda.CompileOptions{Target: target, Arch: "sm_90", Relocatable: true}
		linked, err := cuda.Link([]*cuda.ObjectCode{
			mustCompile(t, `extern __device__ void f(); __global__ void k() { printf("%d\n", 1); f(); }`, opts),
			mustCompile(t, `__device__ void f() { printf("%d\n", 2); }`, opts),
		}, &cuda.LinkOptions{Arch: "sm_90"})
		require.NoError(t, err, target)
		data := linked.Images()[0].Data
		assert.Equal(t, usage.Usage{Prints: true, NeedsPrintBuffer: true}, usage.Of(object.Cubin, data, 90), target)
		assert.Contains(t, must(cubin.Parse(data)).Variables(), cubin.Variable{Symbol: printlimit.Symbol, Size: 8}, target)
	}
}

// The loader can connect only one variable of that name.
func TestLinkedWholeProgramsShareOneCount(t *testing.T) {
	linkInputs(t, cuda.TargetPTX, "sm_90")
	opts := cuda.CompileOptions{Target: cuda.TargetPTX, Arch: "sm_90"}
	linked := must(cuda.Link([]*cuda.ObjectCode{mustCompile(t, printingSource, opts), mustCompile(t, countingSource, opts)}, &cuda.LinkOptions{Arch: "sm_90"}))
	variables := must(cubin.Parse(linked.Images()[0].Data)).Variables()
	assert.Len(t, slices.DeleteFunc(variables, func(v cubin.Variable) bool { return v.Symbol != printlimit.Symbol }), 1)
}

func TestPTXCountsWhatItPrints(t *testing.T) {
	if !inChild(t) {
		return
	}
	needNVRTC(t)
	dev := openDevice(t, cuda.DeviceOptions{Output: io.Discard, PrintBytes: 1 << 20})
	code := mustCompile(t, countingSource, cuda.CompileOptions{Target: cuda.TargetPTX})
	for _, program := range []*cuda.Program{
		must(dev.Load(code)), must(dev.Link([]*cuda.ObjectCode{mustCompile(t, printingSource, cuda.CompileOptions{Target: cuda.TargetPTX}), code}, nil)),
	} {
		f := &fixture{t, dev, dev.Stream(), program}
		f.ok(f.count(f.s, 0, must(dev.Limits()).PrintBytes/256/64+1, 64, 1))
		require.ErrorContains(t, f.s.Sync(), "DeviceOptions.PrintBytes")
	}
}
