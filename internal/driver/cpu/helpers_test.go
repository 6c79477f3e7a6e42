//go:build linux && (amd64 || arm64)

package cpu_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/signature"
)

// A rig is a device with one stream and, after load, one program.
type rig struct {
	testing.TB
	device driver.Context
	stream driver.Stream
	module driver.Module
	source object.Source
}

type faultError struct{ driver.Fault }

func (e *faultError) Error() string { return fmt.Sprintf("%+v", e.Fault) }
func (e *faultError) Unwrap() error { return errclass.ErrDeviceLost }

func open(t testing.TB, opts cpu.Options) *rig {
	t.Helper()
	opts.NewFault = func(f driver.Fault) error { return &faultError{f} }
	if opts.KernelTimeout == 0 {
		opts.KernelTimeout = time.Minute
	}
	device, err := cpu.Open(opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, device.Release()) })
	r := &rig{TB: t, device: device}
	r.stream = r.newStream()
	return r
}

// openWith loads a file of testdata.
func openWith(t testing.TB, file string, opts cpu.Options, instantiate ...string) *rig {
	t.Helper()
	r := open(t, opts)
	r.load(readSource(t, file, instantiate...))
	return r
}

func readSource(t testing.TB, file string, instantiate ...string) object.Source {
	text, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	return object.Source{Name: file, Text: string(text), Instantiate: instantiate}
}

func (r *rig) newStream() driver.Stream {
	s, err := r.device.NewStream(0)
	require.NoError(r, err)
	return s
}

func (r *rig) load(src object.Source) {
	r.Helper()
	var err error
	r.source = src
	r.module, err = r.device.Compile(context.Background(), object.Request{Source: src})
	require.NoError(r, err)
}

// line finds the line that ends with the comment "// label".
func (r *rig) line(label string) int {
	before, _, found := strings.Cut(r.source.Text, "// "+label+"\n")
	require.True(r, found, label)
	return strings.Count(before, "\n") + 1
}

func (r *rig) function(name string) driver.Function {
	r.Helper()
	k, err := signature.FindKernel(r.module.Kernels(), name)
	require.NoError(r, err)
	f, err := r.module.Function(k.Symbol)
	require.NoError(r, err)
	return f
}

func (r *rig) global(name string) driver.Ptr {
	r.Helper()
	g, err := signature.FindGlobal(r.module.Globals(), name)
	require.NoError(r, err)
	p, _, err := r.module.Global(g.Symbol)
	require.NoError(r, err)
	return p
}

// prepare takes an int for an int, and any value of fixed size as it is.
func (r *rig) prepare(name string, blocks, threads int, args ...any) *driver.Launch {
	r.Helper()
	l := &driver.Launch{Function: r.function(name), Grid: [3]uint32{uint32(blocks), 1, 1}, Block: [3]uint32{uint32(threads), 1, 1}}
	require.Len(r, args, len(l.Function.Slots()))
	for i, slot := range l.Function.Slots() {
		arg := args[i]
		switch v := arg.(type) {
		case int:
			arg = int32(v)
		case driver.Ptr:
			arg = uint64(v)
		}
		var err error
		l.Args, err = binary.Append(append(l.Args, make([]byte, slot.Offset-len(l.Args))...), binary.LittleEndian, arg)
		require.NoError(r, err)
		require.Len(r, l.Args, slot.Offset+slot.Size)
	}
	return l
}

func (r *rig) try(l *driver.Launch) error {
	r.Helper()
	require.NoError(r, r.stream.Launch(l))
	return r.stream.Sync(context.Background())
}

func (r *rig) run(name string, blocks, threads int, args ...any) {
	r.Helper()
	require.NoError(r, r.try(r.prepare(name, blocks, threads, args...)))
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0])))
}

func upload[T any](r *rig, values []T) driver.Ptr {
	r.Helper()
	p, err := r.stream.Alloc(len(bytesOf(values)))
	require.NoError(r, err)
	require.NoError(r, r.stream.Upload(p, bytesOf(values)))
	return p
}

func (r *rig) ints(n int) driver.Ptr { return upload(r, make([]int32, n)) }

func download[T any](r *rig, p driver.Ptr, n int) []T {
	r.Helper()
	values := make([]T, n)
	require.NoError(r, r.stream.Download(bytesOf(values), p))
	return values
}

// pinnedInt returns a zero that the host and kernels share.
func (r *rig) pinnedInt() (driver.Ptr, *int32) {
	p, err := r.device.AllocHost(driver.Pinned, 4)
	require.NoError(r, err)
	host := (*int32)(unsafe.Add(nil, p))
	*host = 0
	return p, host
}

func tabulate[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}
