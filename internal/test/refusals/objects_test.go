package refusals

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/nccl"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/linalg"
	"github.com/gocudacore/cuda/sci/random"
)

const source = `__global__ void touch(float *x) {}`

// A world makes objects on one Device.
type world struct {
	t    *testing.T
	dev  *cuda.Device
	s    *cuda.Stream
	live map[reflect.Type]reflect.Value
	// foreign is set by foreignHandles.
	foreign *handles
}

func newWorld(t *testing.T) *world {
	dev := must(cuda.OpenDefault(nil))
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	return &world{t: t, dev: dev, s: dev.Stream(), live: map[reflect.Type]reflect.Value{}}
}

// A maker returns a new object, and what to close to end it. That is nil if nothing does.
type maker func(w *world) (object any, owner io.Closer, err error)

func own[T io.Closer](object T, err error) (any, io.Closer, error) { return object, object, err }

var makers map[reflect.Type]maker

func init() {
	makers = map[reflect.Type]maker{
		reflect.TypeFor[*cuda.Device]():  func(*world) (any, io.Closer, error) { return own(cuda.OpenDefault(nil)) },
		reflect.TypeFor[*cuda.Stream]():  func(w *world) (any, io.Closer, error) { return own(w.dev.NewStream(nil)) },
		reflect.TypeFor[*cuda.Buffer]():  func(w *world) (any, io.Closer, error) { return own(w.matrix(), nil) },
		reflect.TypeFor[*cuda.Event]():   func(w *world) (any, io.Closer, error) { return own(w.s.Record(&cuda.EventOptions{Timing: true})) },
		reflect.TypeFor[*cuda.Program](): func(w *world) (any, io.Closer, error) { return own(w.dev.Compile(source, nil)) },
		reflect.TypeFor[*cuda.Kernel](): func(w *world) (any, io.Closer, error) {
			program := must(w.dev.Compile(source, nil))
			return must(program.Kernel("touch")), program, nil
		},
		reflect.TypeFor[*cuda.Graph](): func(w *world) (any, io.Closer, error) {
			return own(get[*cuda.GraphDefinition](w).Instantiate())
		},
		reflect.TypeFor[*cuda.GraphDefinition](): func(w *world) (any, io.Closer, error) {
			def := must(w.dev.NewGraphDefinition())
			must(def.Launch(nil, get[*cuda.Kernel](w), cuda.Cover(1), nil))
			must(def.Record(nil, get[*cuda.Event](w)))
			return own(def, nil)
		},
		reflect.TypeFor[*cuda.Node](): func(w *world) (any, io.Closer, error) {
			return get[*cuda.GraphDefinition](w).Nodes()[0], nil, nil
		},
		reflect.TypeFor[*cuda.Pool](): func(w *world) (any, io.Closer, error) {
			return own(w.dev.NewPool(&cuda.PoolOptions{Shareable: true}))
		},
		reflect.TypeFor[*os.File](): func(w *world) (any, io.Closer, error) { return own(get[*cuda.Pool](w).Export()) },
		reflect.TypeFor[*cuda.ImportedPool](): func(w *world) (any, io.Closer, error) {
			return own(w.dev.ImportPool(get[*os.File](w), cuda.DeviceMemory))
		},
		reflect.TypeFor[*cuda.PeerListener](): func(w *world) (any, io.Closer, error) { return own(cuda.ListenPeers(w.socketPath(), nil)) },
		reflect.TypeFor[*net.UnixConn]():      func(w *world) (any, io.Closer, error) { return own(w.connection(), nil) },
		reflect.TypeFor[*cuda.Peer]():         func(w *world) (any, io.Closer, error) { return own(cuda.NewPeer(w.connection())) },
		reflect.TypeFor[*cuda.TextureArray](): func(w *world) (any, io.Closer, error) { return own(w.textureArray()) },
		reflect.TypeFor[*cuda.Texture]():      func(w *world) (any, io.Closer, error) { return own(must(w.textureArray()).NewTexture(nil)) },
		reflect.TypeFor[*cuda.Surface]():      func(w *world) (any, io.Closer, error) { return own(must(w.textureArray()).NewSurface()) },
		reflect.TypeFor[*cuda.TensorMap](): func(w *world) (any, io.Closer, error) {
			b := w.matrix()
			return must(b.TensorMap(&cuda.TensorMapOptions{Box: []int{4, 4}})), b, nil
		},
		reflect.TypeFor[*cuda.ObjectCode](): func(*world) (any, io.Closer, error) {
			return must(cuda.Compile(source, &cuda.CompileOptions{Relocatable: true})), nil, nil
		},
		reflect.TypeFor[*cuda.Figure](): func(*world) (any, io.Closer, error) { return new(cuda.Figure), nil, nil },
		reflect.TypeFor[*nccl.Comm](): func(w *world) (any, io.Closer, error) {
			return own(must(nccl.JoinAll(context.Background(), w.dev))[0], nil)
		},
		reflect.TypeFor[*fft.Plan](): func(w *world) (any, io.Closer, error) {
			return own(fft.NewPlan(w.s, fft.Forward, cuda.Complex64, []int{4, 4}, nil))
		},
		reflect.TypeFor[*linalg.LUFactors]():    func(w *world) (any, io.Closer, error) { return own(linalg.LU(w.s, w.matrix())) },
		reflect.TypeFor[*linalg.PCA]():          func(w *world) (any, io.Closer, error) { return own(linalg.FitPCA(w.s, w.matrix(), nil)) },
		reflect.TypeFor[*linalg.DynamicModes](): func(w *world) (any, io.Closer, error) { return own(linalg.DMD(w.s, w.matrix(), nil)) },
		reflect.TypeFor[*random.Generator]():    func(*world) (any, io.Closer, error) { return random.New(1), nil, nil },
	}
}

// make returns no object if the device or the installation cannot have one.
func (w *world) make(t reflect.Type) (object reflect.Value, owner io.Closer) {
	defer func() {
		value := recover()
		if err, _ := value.(error); value != nil && !errors.Is(err, cuda.ErrNotSupported) {
			panic(value)
		}
	}()
	made, closer, err := makers[t](w)
	if must(0, err); closer != nil {
		w.t.Cleanup(func() { _ = closer.Close() }) // a file's second Close is an error
	}
	return reflect.ValueOf(made), closer
}

// shared returns the world's one open object of a type.
func (w *world) shared(t reflect.Type) reflect.Value {
	if t == reflect.TypeOf(w.dev) {
		return reflect.ValueOf(w.dev)
	}
	if _, ok := w.live[t]; !ok {
		w.live[t], _ = w.make(t)
	}
	return w.live[t]
}

// get panics with ErrNotSupported if the object cannot be had here.
func get[T any](w *world) T {
	object := w.shared(reflect.TypeFor[T]())
	if isMissing(object) {
		panic(cuda.ErrNotSupported)
	}
	return object.Interface().(T)
}

func (w *world) matrix() *cuda.Buffer {
	return must(w.s.Upload([]float32{9, 1, 2, 0, 1, 7, 0, 1, 2, 0, 5, 1, 0, 1, 1, 3}, 4, 4))
}

func (w *world) textureArray() (*cuda.TextureArray, error) {
	return w.dev.NewTextureArray(cuda.Float32, &cuda.TextureArrayOptions{Surface: true}, 4, 4)
}

func (w *world) socketPath() string {
	dir := must(os.MkdirTemp("", "peer")) // t.TempDir can be too long for a socket
	w.t.Cleanup(func() { assert.NoError(w.t, os.RemoveAll(dir)) })
	return filepath.Join(dir, "s")
}

func (w *world) connection() *net.UnixConn {
	address := &net.UnixAddr{Name: w.socketPath(), Net: "unix"}
	listener := must(net.ListenUnix("unix", address))
	w.t.Cleanup(func() { assert.NoError(w.t, listener.Close()) })
	return must(net.DialUnix("unix", nil, address))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
