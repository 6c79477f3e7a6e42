package cuda

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/pack"
)

// express is a stream's short way to launch, for what a loop does: a kernel and buffers that the stream has used before,
// and plain values. Anything else, and every mistake, it leaves to the general way, having done nothing.
//
// The driver's own code fills the processor's caches, so every line here runs cold, and an atomic operation costs
// as much as a check. So express holds nothing. It announces itself and then sees that each thing is open, while
// a release closes the thing and then looks for an announcement: one of the two must see the other.
type express struct {
	open bool

	mu        sync.Mutex
	followers []follower
	followed  atomic.Bool

	// turns is odd during a launch, which owns the fields below.
	turns atomic.Uint64

	request driver.Launch
	// These are what request's shape was checked for. A pointer to the kernel would keep it from being collected.
	program uint64
	kernel  uintptr
	cfg     LaunchConfig

	// known holds resources that have the stream among their users, though not as the latest.
	known  [16]*resource
	recent recentArrays
	block  [256]byte
}

// A follower is to run when the launch of a turn has ended.
type follower struct {
	turn uint64
	run  func()
}

// follow has the launch in progress, if there is one, call run when it ends.
func (x *express) follow(run func()) {
	x.mu.Lock()
	x.followers = append(x.followers, follower{x.turns.Load(), run})
	x.followed.Store(true)
	x.mu.Unlock()
	x.runFollowers() // the launch may have looked already
}

func (x *express) runFollowers() {
	x.mu.Lock()
	turn, all := x.turns.Load(), x.followers
	x.followers = nil
	due := slices.DeleteFunc(all, func(f follower) bool {
		early := f.turn == turn && turn%2 == 1
		if early {
			x.followers = append(x.followers, f)
		}
		return early
	})
	x.followed.Store(len(x.followers) > 0)
	x.mu.Unlock()
	for _, f := range due {
		f.run()
	}
}

func (x *express) busy() bool { return x.turns.Load()%2 == 1 }

func (x *express) launch(s *Stream, k *Kernel, cfg *LaunchConfig, args []any) (launched bool, err error) {
	turn := x.turns.Load()
	if !x.open || turn%2 == 1 || len(args) != len(k.parameters) || k.argBytes > len(x.block) || !x.turns.CompareAndSwap(turn, turn+1) {
		return false, nil
	}
	q := s.q
	x.recent.used = false
	launched = !inHostFunction() && q.conditionals.Load() == 0 && !q.uses.Closed() && q.readyFor(k.program.life) && x.pack(q, k, args) &&
		(x.program == k.program.serial && x.kernel == uintptr(unsafe.Pointer(k)) && x.cfg.isPlainly(cfg) || x.configure(q.dev, k, cfg)) &&
		q.sealArrivals() == nil
	if launched {
		x.request.Args = x.block[:k.argBytes]
		err = q.stream.Launch(&x.request)
		if x.recent.used && x.recent.generation != q.generation.Load() {
			q.keep(args) // the stream let go of its arrays, perhaps ahead of this launch
		}
	}
	if x.turns.Store(turn + 2); x.followed.Load() {
		x.runFollowers()
	}
	runtime.KeepAlive(s)
	if err != nil {
		err = failed("Launch", fmt.Errorf("kernel %s: %w", k.Name(), err))
	}
	return launched, err
}

// readyFor reports whether r is open, and will not be released before q's work.
func (q *queue) readyFor(r *resource) bool {
	return (r.latest.Load() == q || q.express.learn(q, r)) && !r.uses.Closed()
}

func (x *express) learn(q *queue, r *resource) bool {
	if slices.Contains(x.known[:], r) {
		return true
	}
	if !r.knows(q) {
		return false
	}
	copy(x.known[1:], x.known[:])
	x.known[0] = r
	return true
}

// isPlainly is == for a cfg that has no cluster, shared memory or cooperation, without a call.
func (cfg *LaunchConfig) isPlainly(other *LaunchConfig) bool {
	return cfg.extent[0] == other.extent[0] && cfg.extent[1] == other.extent[1] && cfg.extent[2] == other.extent[2] &&
		cfg.covered == other.covered && cfg.Grid == other.Grid && cfg.Block == other.Block && other.Cluster == Dim3{} &&
		other.SharedBytes == 0 && !other.Cooperative && cfg.Priority == other.Priority && cfg.Programmatic == other.Programmatic
}

func (x *express) pack(q *queue, k *Kernel, args []any) bool {
	for i, arg := range args {
		p := &k.parameters[i]
		dst := x.block[p.Offset:][:p.Size]
		switch arg := arg.(type) {
		case *Buffer:
			accepted := p.accepted.Load()
			if arg == nil || p.class != byPointer || accepted == nil || accepted.dtype != arg.dtype.t || !arg.contiguous ||
				int(arg.ptr)&(accepted.align-1) != 0 || arg.life.dev != q.dev || !q.readyFor(arg.life) || arg.memory.special.Load() {
				return false
			}
			binary.LittleEndian.PutUint64(dst, uint64(arg.ptr))
		case int:
			// Every integer type of four or eight bytes holds these.
			if p.wideInteger && uint(arg) <= math.MaxInt32 {
				binary.LittleEndian.PutUint32(dst, uint32(arg))
				if len(dst) == 8 {
					binary.LittleEndian.PutUint32(dst[4:], 0)
				}
			} else if p.class != byValue || pack.Value(dst, p.Type, args[i]) != nil {
				return false
			}
		case float64, float32, int32:
			if p.class != byValue || pack.Value(dst, p.Type, args[i]) != nil {
				return false
			}
		default:
			if !x.packOther(q, p, dst, arg) {
				return false
			}
		}
	}
	return true
}

func (x *express) packOther(q *queue, p *parameter, dst []byte, arg any) bool {
	if array, ok := arg.(Array); ok && p.class == byPointer {
		a := x.recent.describe(q, array)
		if a == nil || a.ReadOnly && p.writes {
			return false
		}
		binary.LittleEndian.PutUint64(dst, uint64(a.Ptr))
		align, err := p.accept(a.DType.t)
		return err == nil && int(a.Ptr)&(align-1) == 0
	}
	if _, object := arg.(kernelObject); object || p.class != byValue && (p.class != byPointer || arg != nil) {
		return false
	}
	clear(dst)
	return arg == nil && p.class == byPointer || pack.Value(dst, p.Type, arg) == nil
}

func (x *express) configure(d *Device, k *Kernel, cfg *LaunchConfig) bool {
	x.program = 0
	if empty, err := k.configure(d, &x.request, cfg); empty || err != nil {
		return false
	}
	// What the rest allow can change with the kernel's attributes.
	if !cfg.Cooperative && cfg.SharedBytes == 0 && cfg.Cluster == (Dim3{}) {
		x.program, x.kernel, x.cfg = k.program.serial, uintptr(unsafe.Pointer(k)), *cfg
	}
	return true
}

// recentArrays remembers the foreign arrays of a stream's latest launches. One that describes itself as it did is
// not checked with the driver again, nor kept a second time.
//
// That holds for one generation of the stream: a few milliseconds at most, and never across a wait, after which
// the array's owner may have freed it. The stream keeps the arrays for as long, so their addresses are not reused.
type recentArrays struct {
	generation uint64
	// used is set once the launch in progress has such an array.
	used   bool
	added  int
	arrays [8]recentArray
}

type recentArray struct {
	identity  uintptr
	described ArrayInterface
}

// describe returns nil unless the array is contiguous memory that q can use with no ordering.
func (r *recentArrays) describe(q *queue, array Array) *ArrayInterface {
	value := reflect.ValueOf(array)
	if value.Kind() != reflect.Pointer {
		return nil
	}
	if generation := q.generation.Load(); generation != r.generation && !r.used {
		r.generation, r.added = generation, 0
	}
	r.used = true
	identity := value.Pointer()
	for i := range min(r.added, len(r.arrays)) {
		if known := &r.arrays[i]; known.identity == identity && known.unchanged(array) {
			return &known.described
		}
	}
	o, err := q.dev.recognise(array)
	if err != nil || o.buffer != nil || !o.contiguous || !o.reachable || o.count == 0 || o.producer != 0 && o.producer != q.handle {
		return nil
	}
	q.keep([]any{array})
	known := &r.arrays[r.added%len(r.arrays)]
	*known = recentArray{identity, o.describe()}
	known.described.Strides = slices.Clone(o.layout.Strides)
	r.added++
	return &known.described
}

func (r *recentArray) unchanged(array Array) (same bool) {
	defer func() { _ = recover() }() // the full check reports it
	now, was := array.CUDAArrayInterface(), &r.described
	return now.Ptr == was.Ptr && now.DType == was.DType && now.Stream == was.Stream && now.ReadOnly == was.ReadOnly &&
		slices.Equal(now.Shape, was.Shape) && slices.Equal(now.Strides, was.Strides)
}
