package refusals

import (
	"context"
	"errors"
	"io"
	"reflect"
	"strings"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/objects"
	"github.com/gocudacore/cuda/nccl"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/lapack"
	"github.com/gocudacore/cuda/sci/linalg"
)

// ending are the methods whose receiver is of no use afterwards.
var ending = oneOf(`.*\..*\.(Close|CloseContext|Abort|Shutdown)`)

// prepare makes the objects that e needs, and returns its arguments for each guess: nil when there are no more.
func (s *supply) prepare(e export) func(guess int) []reflect.Value {
	if strings.HasPrefix(e.name, "cuda.Graph") { // which may have been edited
		for _, kind := range []reflect.Type{reflect.TypeFor[*cuda.Graph](), reflect.TypeFor[*cuda.GraphDefinition](), reflect.TypeFor[*cuda.Node]()} {
			delete(s.live, kind)
		}
	} else if !strings.HasPrefix(e.name, "cuda.") { // which may have been overwritten
		s.makeArrays()
	}
	args := s.withoutDestinations(e, 0)
	switch valid := validArguments[e.name]; {
	case valid != nil:
		for place, value := range valid(s) {
			if kind := e.call.Type().In(place); value == nil {
				args[place] = reflect.Zero(kind)
			} else {
				args[place] = reflect.ValueOf(value).Convert(kind)
			}
		}
	case ending.MatchString(e.name):
		args[0], _ = s.make(e.call.Type().In(0))
	default:
		return func(guess int) []reflect.Value { return s.withoutDestinations(e, guess) }
	}
	return func(guess int) []reflect.Value {
		if guess > 0 {
			return nil
		}
		return args
	}
}

// at has arguments by their places, where a receiver is 0. The others are those of the first guess.
type at map[int]any

func fixed(arguments at) func(*supply) at { return func(*supply) at { return arguments } }

var cluster = cuda.LaunchConfig{Grid: cuda.Dim3{X: 2}, Block: cuda.Dim3{X: 32}, Cluster: cuda.Dim3{X: 2}}

// validArguments are for the exports that refuse every guess, or that would have nothing to do.
var validArguments = map[string]func(*supply) at{
	"cuda.Close":           func(s *supply) at { return at{0: []any{s.matrix(), s.managed()}} },
	"cuda.Compile":         fixed(at{0: source}),
	"cuda.CompileContext":  fixed(at{1: source}),
	"cuda.Link":            fixed(at{1: &cuda.LinkOptions{Arch: "sm_90"}}),
	"cuda.LinkContext":     fixed(at{2: &cuda.LinkOptions{Arch: "sm_90"}}),
	"cuda.DTypeOf":         fixed(at{0: float32(0)}),
	"cuda.ParseObjectCode": func(s *supply) at { return at{0: s.codeBytes()} },
	"cuda.HostSlice":       func(s *supply) at { return at{0: s.managed()} },
	"cuda.WithHost":        func(s *supply) at { return at{1: s.managed()} },
	"cuda.Item":            func(s *supply) at { return at{1: s.zeros(1)} },
	"cuda.ListenPeers":     func(s *supply) at { return at{0: s.socketPath()} },
	"cuda.NewPeer":         func(s *supply) at { return at{0: s.connection()} },
	"cuda.NewPeerWith":     func(s *supply) at { return at{0: s.connection()} },
	"cuda.DialPeer": func(s *supply) at {
		_, path := s.listener()
		return at{1: path}
	},

	"cuda.Buffer.Advise":       func(s *supply) at { return at{0: s.managed(), 1: cuda.ReadMostly, 2: cuda.Nowhere} },
	"cuda.Buffer.Placement":    func(s *supply) at { return at{0: s.managed()} },
	"cuda.Buffer.HostSlice":    func(s *supply) at { return at{0: s.managed()} },
	"cuda.Buffer.WithHost":     func(s *supply) at { return at{0: s.managed()} },
	"cuda.Buffer.ExportMemory": func(s *supply) at { return at{0: must(s.s.AllocExportable(cuda.Float32, 4))} },
	"cuda.Buffer.NewTexture":   func(s *supply) at { return at{0: s.zeros(128, 128)} },
	"cuda.Buffer.TensorMap":    fixed(at{1: &cuda.TensorMapOptions{Box: []int{4, 4}}}),
	"cuda.DLPackTensor.Delete": func(s *supply) at { return at{0: must(s.matrix().ExportDLPack(nil))} },

	"cuda.Device.Attribute":       fixed(at{1: "multiprocessor_count"}),
	"cuda.Device.Compile":         fixed(at{1: source}),
	"cuda.Device.CompileContext":  fixed(at{2: source}),
	"cuda.Device.Load":            func(*supply) at { return at{1: must(cuda.Compile(source, nil))} },
	"cuda.Device.ImportDLPack":    func(s *supply) at { return at{1: must(s.matrix().ExportDLPack(nil))} },
	"cuda.Device.ImportEvent":     func(s *supply) at { return at{1: s.foreignHandles().Event} },
	"cuda.Device.ImportMemory":    func(s *supply) at { return at{1: s.foreignHandles().Memory} },
	"cuda.Device.NewTextureArray": fixed(at{3: []int{4, 4}}),
	"cuda.Device.Split":           fixed(at{1: []int{16}}),
	"cuda.Device.WrapStream":      func(s *supply) at { return at{1: get[*cuda.Stream](s.world).Handle()} },

	"cuda.Event.Since": func(s *supply) at {
		must(0, get[*cuda.Event](s.world).Sync())
		return nil
	},

	"cuda.Graph.Output": func(s *supply) at {
		b, _ := s.allocationNode()
		return at{0: must(get[*cuda.GraphDefinition](s.world).Instantiate()), 1: b}
	},
	"cuda.Graph.SetArg":           fixed(at{2: 0}),
	"cuda.GraphDefinition.SetArg": fixed(at{2: 0}),
	"cuda.GraphDefinition.Fill":   fixed(at{3: 1}),
	"cuda.GraphDefinition.Free": func(s *supply) at {
		b, node := s.allocationNode()
		return at{1: []*cuda.Node{node}, 2: b}
	},
	"cuda.GraphDefinition.AddEdges":    func(s *supply) at { return at{1: s.edge()} },
	"cuda.GraphDefinition.RemoveEdges": func(s *supply) at { return at{1: s.edge()} },

	"cuda.Kernel.ActiveBlocks":         fixed(at{1: 32}),
	"cuda.Kernel.ActiveClusters":       fixed(at{1: cluster}),
	"cuda.Kernel.AvailableSharedBytes": fixed(at{1: 1, 2: 32}),
	"cuda.Kernel.MaxClusterSize":       fixed(at{1: cluster}),

	"cuda.ObjectCode.UnmarshalBinary": func(s *supply) at { return at{0: new(cuda.ObjectCode), 1: s.codeBytes()} },

	"cuda.Peer.Send":           func(s *supply) at { return s.toSend() },
	"cuda.Peer.SendMessage":    func(s *supply) at { return s.toSend() },
	"cuda.Peer.Receive":        func(s *supply) at { return at{0: s.lend().borrower} },
	"cuda.Peer.ReceiveMessage": func(s *supply) at { return at{0: s.lend().borrower} },
	"cuda.Peer.Reclaim": func(s *supply) at {
		l := s.lend()
		must(0, must(l.borrower.Receive(s.ctx, s.s)).Close())
		return at{0: l.lender, 3: l.buffer}
	},
	"cuda.PeerListener.Accept": func(s *supply) at {
		listener, path := s.listener()
		closeLater(s.world, must(cuda.DialPeer(s.ctx, path, nil)))
		return at{0: listener}
	},

	"cuda.Pool.Allocate":     fixed(at{2: 16}),
	"cuda.Pool.Deallocate":   func(s *supply) at { return at{1: s.s, 2: must(get[*cuda.Pool](s.world).Allocate(s.s, 16)), 3: 16} },
	"cuda.Pool.ExportBuffer": func(s *supply) at { return at{1: s.pooled()} },
	"cuda.Pool.SetAccess":    fixed(at{2: true}),
	"cuda.ImportedPool.ImportBuffer": func(s *supply) at {
		return at{1: must(get[*cuda.Pool](s.world).ExportBuffer(s.pooled()))}
	},

	// A new Program, so that the kernel has not been fetched before.
	"cuda.Program.Kernel": func(s *supply) at { return at{0: must(s.dev.Compile(source, nil)), 1: "touch"} },
	"cuda.Program.Global": func(s *supply) at { return at{0: must(s.dev.Compile(source+" __device__ int x;", nil))} },

	"cuda.Stream.AllocGrowable": fixed(at{1: 1 << 20, 3: []int{4}}),
	"cuda.Stream.Fill":          fixed(at{2: 1}),
	"lapack.Potri":              fixed(at{3: nil}),
	"cuda.Stream.If":            func(s *supply) at { return at{1: must(s.s.Upload([]int32{1}))} },
	"cuda.Stream.Switch":        func(s *supply) at { return at{1: must(s.s.Upload([]int32{0}))} },
	"cuda.Stream.While":         func(s *supply) at { return at{1: must(s.s.Upload([]int32{0}))} },
	"cuda.Stream.Grow":          func(s *supply) at { return at{1: must(s.s.AllocGrowable(8<<20, cuda.Uint8, 1)), 2: 8 << 20} },
	"cuda.Stream.Prefetch":      func(s *supply) at { return at{1: s.managed(), 2: s.dev.Location()} },
	"cuda.Stream.CopyBatch":     func(s *supply) at { return at{1: []cuda.CopyPair{{Dst: s.matrix(), Src: s.matrix()}}} },
	"cuda.Stream.Local": func(s *supply) at {
		return at{1: s, 2: func() (io.Closer, error) { return io.NopCloser(nil), nil }}
	},

	"nccl.Group": func(s *supply) at {
		comm, from, to := get[*nccl.Comm](s.world), s.matrix(), s.matrix()
		return at{1: func(ctx context.Context) error {
			return errors.Join(comm.Send(ctx, s.s, from, 0), comm.Receive(ctx, s.s, to, 0))
		}}
	},
	"nccl.JoinID":           func(s *supply) at { return at{2: must(nccl.NewID(s.dev)), 4: 1} },
	"nccl.ID.UnmarshalText": func(*supply) at { return at{0: new(nccl.ID), 1: must(nccl.ID{}.MarshalText())} },

	"array.Full":     fixed(at{2: 1, 3: []int{4}}),
	"array.FullLike": fixed(at{2: 1}),
	"array.Arange":   fixed(at{3: 4}),
	"blas.Hpmv":      func(s *supply) at { return at{1: blas.Lower, 3: s.zeros(10), 4: s.zeros(4), 6: s.zeros(4)} },
	"fft.NewPlan":    fixed(at{1: fft.Forward, 2: cuda.Complex64, 3: []int{4, 4}}),
	"fft.Plan.ExecuteWith": func(s *supply) at {
		return at{3: must(s.s.Upload(make([]complex64, 16), 4, 4)), 4: s.zeros(1 + get[*fft.Plan](s.world).WorkBytes())}
	},
	"lapack.Gesvd":  (*supply).forSVD,
	"lapack.Gesvdj": (*supply).forSVD,
	"lapack.Gesvdp": (*supply).forSVD,
	"lapack.Sygvd": func(s *supply) at {
		return at{1: lapack.Vectors, 2: blas.Lower, 5: s.zeros(4), 6: nil}
	},
	"linalg.CompressedDMD": fixed(at{2: &linalg.DMDOptions{Rank: 2}}),
	"linalg.RandomizedDMD": fixed(at{2: &linalg.DMDOptions{Rank: 2}}),
}

func (s *supply) forSVD() at { return at{2: s.zeros(4), 5: nil} }

func (w *world) zeros(shape ...int) *cuda.Buffer {
	b := must(w.s.Alloc(cuda.Float32, shape...))
	must(0, w.s.Fill(b, 0))
	return b
}

func (w *world) managed() *cuda.Buffer { return must(w.s.AllocManaged(cuda.Float32, 4)) }

func (w *world) pooled() *cuda.Buffer {
	return must(w.s.AllocFrom(get[*cuda.Pool](w), cuda.Float32, 4))
}

func (w *world) codeBytes() []byte { return must(get[*cuda.ObjectCode](w).MarshalBinary()) }

func (w *world) allocationNode() (*cuda.Buffer, *cuda.Node) {
	b, node, err := get[*cuda.GraphDefinition](w).Alloc(nil, cuda.Float32, 4)
	return must(b, err), node
}

func (w *world) edge() []cuda.Edge {
	nodes := get[*cuda.GraphDefinition](w).Nodes()
	return []cuda.Edge{{From: nodes[0], To: nodes[1]}}
}

func (w *world) listener() (*cuda.PeerListener, string) {
	path := w.socketPath()
	return closeLater(w, must(cuda.ListenPeers(path, nil))), path
}

func closeLater[T io.Closer](w *world, object T) T {
	w.t.Cleanup(func() {
		if err := object.Close(); err != nil {
			w.t.Error(err)
		}
	})
	return object
}

type loan struct {
	lender, borrower *cuda.Peer
	buffer           *cuda.Buffer
}

func (w *world) unsentLoan() loan {
	lender, borrower, err := objects.ConnectPeers()
	must(0, err)
	return loan{closeLater(w, lender), closeLater(w, borrower), w.pooled()}
}

func (w *world) toSend() at {
	l := w.unsentLoan()
	return at{0: l.lender, 3: l.buffer}
}

func (s *supply) lend() loan {
	l := s.unsentLoan()
	must(0, l.lender.Send(s.ctx, s.s, l.buffer))
	return l
}
