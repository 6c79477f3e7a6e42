//go:build linux && cgo

package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/test/inject"
)

// Each kernel has three parameters of eight bytes, as the hollow driver says of all.
const scenarioSource = `
__device__ int table[4];
extern "C" __global__ void scale(const int *in, int *out, long long by) { out[threadIdx.x] = in[threadIdx.x] * by + table[0]; }
extern "C" __global__ void step(int *left, int *out, long long by) { --*left; out[0] += by; }
`

var (
	fourThreads = cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 4}}
	oneToFour   = []int32{1, 2, 3, 4}
)

// open returns a Device that is closed and checked at the end.
func (r *trial) open(ordinal int, opts cuda.DeviceOptions) (dev *cuda.Device) {
	r.do(func() (err error) {
		switch backend, wraps := r.injector.(*inject.Backend); {
		case !wraps:
			dev, err = cuda.Open(ordinal, &opts)
		case r.gpus == 0:
			dev, err = openWrapped(core.CPU(), opts, backend.Wrap)
		default:
			dev, err = openWrapped(core.GPU(ordinal), opts, backend.Wrap)
		}
		return err
	})
	r.devices = append(r.devices, dev)
	return dev
}

func (r *trial) stream() *cuda.Stream {
	return get(r, func() (*cuda.Stream, error) { return r.dev.NewStream(nil) })
}

func (r *trial) alloc(s *cuda.Stream, shape ...int) *cuda.Buffer {
	return get(r, func() (*cuda.Buffer, error) { return s.Alloc(cuda.Int32, shape...) })
}

func (r *trial) upload(s *cuda.Stream, values ...int32) *cuda.Buffer {
	return get(r, func() (*cuda.Buffer, error) { return s.Upload(values) })
}

func (r *trial) pool(opts cuda.PoolOptions) *cuda.Pool {
	return get(r, func() (*cuda.Pool, error) { return r.dev.NewPool(&opts) })
}

func (r *trial) allocFrom(s *cuda.Stream, from cuda.MemoryResource) *cuda.Buffer {
	return get(r, func() (*cuda.Buffer, error) { return s.AllocFrom(from, cuda.Int32, 4) })
}

func (r *trial) kernelOf(source, name string) *cuda.Kernel {
	program := get(r, func() (*cuda.Program, error) { return r.dev.Compile(source, nil) })
	return get(r, func() (*cuda.Kernel, error) { return program.Kernel(name) })
}

func (r *trial) kernel(name string) *cuda.Kernel { return r.kernelOf(scenarioSource, name) }

func (r *trial) capture(f func(*cuda.Stream) error) *cuda.Graph {
	return get(r, func() (*cuda.Graph, error) { return r.dev.Capture(f) })
}

func (r *trial) fill(s *cuda.Stream, b *cuda.Buffer, value int) {
	r.do(func() error { return s.Fill(b, value) })
}

func (r *trial) launchGraph(s *cuda.Stream, g *cuda.Graph) {
	r.do(func() error { return s.LaunchGraph(g) })
}

// expect reads an array back.
func (r *trial) expect(s *cuda.Stream, array any, want ...int32) {
	r.same(get(r, func() ([]int32, error) { return cuda.ToSlice[int32](s, array) }), want...)
}

func (r *trial) same(got []int32, want ...int32) {
	if !r.hollow && !slices.Equal(got, want) {
		r.errorf("the result starts %v, and should start %v", got[:min(8, len(got))], want[:min(8, len(want))])
	}
}

// hold keeps s busy until release, or the end. Some calls of a real driver wait for every stream, so there it gives in soon.
func (r *trial) hold(s *cuda.Stream) (release func()) {
	limit, released := patience, make(chan struct{})
	if r.gpus > 0 && !r.hollow {
		limit = 30 * time.Millisecond
	}
	release = sync.OnceFunc(func() { close(released) })
	r.releases = append(r.releases, release)
	r.do(func() error {
		return s.Call(nil, nil, func() error {
			select {
			case <-released:
			case <-time.After(limit):
			}
			return nil
		})
	})
	return release
}

func (r *trial) peers() (lender, borrower *cuda.Peer) {
	a, b := connectedSockets()
	return get(r, func() (*cuda.Peer, error) { return cuda.NewPeer(connOf(a)) }), get(r, func() (*cuda.Peer, error) { return cuda.NewPeer(connOf(b)) })
}

func connectedSockets() (a, b *os.File) {
	fds := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket")
}

func connOf(socket *os.File) *net.UnixConn {
	defer socket.Close()
	return must(net.FileConn(socket)).(*net.UnixConn)
}

// A remoteLender is another process, whose every buffer holds oneToFour. It lends one to each Peer that connects.
type remoteLender struct {
	Path           string
	Pooled, Legacy cuda.MemoryHandle
	Event          []byte
	pool           *os.File
}

func (r *trial) remote() *remoteLender {
	if r.lender != nil {
		return r.lender
	}
	ours, theirs := connectedSockets()
	defer theirs.Close()
	cmd := exec.Command(os.Args[0], "-test.run", "^TestRemoteLender$")
	cmd.Env, cmd.ExtraFiles, cmd.Stderr = append(os.Environ(), "GOCUDA_TEST_LENDER=1"), []*os.File{theirs}, os.Stderr
	if r.gpus == 0 {
		cmd.Env = append(cmd.Env, "GOCUDA_DEVICE=cpu")
	} else {
		cmd.Env = append(cmd.Env, "GOCUDA_DEVICE=gpu")
	}
	require.NoError(r.t, cmd.Start())
	conn := connOf(ours)
	r.t.Cleanup(func() { require.NoError(r.t, errors.Join(conn.Close(), cmd.Wait())) })

	data, control := make([]byte, 4096), make([]byte, 64)
	n, controlBytes, _, _, err := conn.ReadMsgUnix(data, control)
	require.NoError(r.t, err)
	fds := must(syscall.ParseUnixRights(&must(syscall.ParseSocketControlMessage(control[:controlBytes]))[0]))
	r.lender = &remoteLender{pool: os.NewFile(uintptr(fds[0]), "pool")}
	require.NoError(r.t, json.Unmarshal(data[:n], r.lender))
	return r.lender
}

// TestRemoteLender is the other process's entry point.
func TestRemoteLender(t *testing.T) {
	if os.Getenv("GOCUDA_TEST_LENDER") == "" {
		t.Skip("only runs as another test's peer")
	}
	dev, conn := testDevice(t), connOf(os.NewFile(3, "socket"))
	s, pool := dev.Stream(), must(dev.NewPool(&cuda.PoolOptions{Shareable: true}))
	filled := func(b *cuda.Buffer, err error) *cuda.Buffer { return must(b, errors.Join(err, s.Copy(b, oneToFour))) }
	lent := filled(s.AllocFrom(pool, cuda.Int32, 4))
	lender := remoteLender{Path: socketPath(t), Pooled: must(pool.ExportBuffer(lent))}
	if !dev.IsCPU() {
		exportable := filled(s.AllocExportable(cuda.Int32, 4))
		event, handle, err := s.RecordExportable()
		require.NoError(t, err)
		defer func() { require.NoError(t, cuda.Close(exportable, event)) }()
		lender.Legacy, lender.Event = must(exportable.ExportMemory()), handle
	}
	listener := must(cuda.ListenPeers(lender.Path, nil))
	defer listener.Close()
	ctx, stop := context.WithCancel(t.Context())
	post(conn, must(json.Marshal(lender)), must(pool.Export()))
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, conn)
	}()
	for peer, err := listener.Accept(ctx); err == nil; peer, err = listener.Accept(ctx) {
		if peer.Send(ctx, s, lent) == nil { // the other side may have given up already
			require.NoError(t, peer.Reclaim(t.Context(), s, lent))
		}
		require.NoError(t, peer.Close())
	}
}
