package cuda

import (
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gocudacore/cuda/internal/arrays/pack"
	"github.com/gocudacore/cuda/internal/driver"
)

// express is a stream's short way to launch, for what a loop does: a kernel and buffers that the stream has used before,
// and plain values. Anything else, and every mistake, it leaves to the general way, having done nothing.
//
// The driver's own code fills the processor's caches, so every line here runs cold, and an atomic operation costs
// as much as a check. So express holds nothing. It announces itself and then sees that each thing is open, while
// a release closes the thing and then looks for an announcement: one of the two must see the other.
type express struct {
	open bool
	// followed is set while there are followers.
	followed atomic.Bool
	// turns is odd during a launch, which owns the fields from here to known.
	turns atomic.Uint64

	request driver.Launch
	// These are what request's shape was checked for. A pointer to the kernel would keep it from being collected.
	program uint64
	kernel  uintptr
	cfg     LaunchConfig

	block  [expressBytes + 8]byte
	recent recentArrays
	// known holds resources that have the stream among their users, though not as the latest.
	known [16]*resource

	mu        sync.Mutex
	followers []follower
}

// expressBytes is the most that a kernel's arguments may take.
const expressBytes = 256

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
	if !x.open || turn%2 == 1 || !x.turns.CompareAndSwap(turn, turn+1) {
		return false, nil
	}
	q := s.q
	launched = !inHostFunction() && q.conditionals.Load() == 0 && !q.uses.Closed() && q.readyFor(k.program.life) && x.pack(q, k, args) &&
		(x.program == k.program.serial && x.kernel == uintptr(unsafe.Pointer(k)) && x.cfg.isPlainly(cfg) || x.configure(q.dev, k, cfg)) &&
		q.sealArrivals() == nil
	if launched {
		err = q.stream.Launch(&x.request)
	}
	if x.recent.used {
		x.recent.finish(q, launched, args)
	}
	if x.turns.Store(turn + 2); x.followed.Load() {
		x.runFollowers()
	}
	runtime.KeepAlive(s)
	if err != nil {
		return true, failed("Launch", k.launchError(err))
	}
	return launched, nil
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

// pack has only the commonest arguments in line, so that its code is short.
func (x *express) pack(q *queue, k *Kernel, args []any) bool {
	parameters := k.parameters
	if len(args) != len(parameters) || k.argBytes > expressBytes {
		return false
	}
	for i, arg := range args {
		p := &parameters[i]
		// The block has eight bytes to spare, so no offset that fits it needs a check.
		word := x.block[uint8(p.Offset):][:8]
		if b, ok := arg.(*Buffer); ok {
			accepted := p.accepted.Load()
			if b == nil || p.class != byPointer || accepted == nil || accepted.dtype != b.dtype.t || !b.contiguous ||
				int(b.ptr)&(accepted.align-1) != 0 || b.life.dev != q.dev ||
				b.life.latest.Load() != q && !x.learn(q, b.life) || b.life.uses.Closed() || b.memory.special.Load() {
				return false
			}
			binary.LittleEndian.PutUint64(word, uint64(b.ptr))
		} else if n, ok := arg.(int); ok && p.wideInteger && uint(n) <= math.MaxInt32 {
			// Every integer type of four or eight bytes holds this. What spills over is padding, or is packed next.
			binary.LittleEndian.PutUint64(word, uint64(n))
		} else if !x.packOther(q, p, arg) {
			return false
		}
	}
	return true
}

func (x *express) packOther(q *queue, p *parameter, arg any) bool {
	dst := x.block[p.Offset:][:p.Size]
	switch arg.(type) {
	case int, float64, float32, int32:
		return p.class == byValue && pack.Value(dst, p.Type, arg) == nil
	}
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
	x.request.Args = x.block[:k.argBytes]
	// What the rest allow can change with the kernel's attributes.
	if !cfg.Cooperative && cfg.SharedBytes == 0 && cfg.Cluster == (Dim3{}) {
		x.program, x.kernel, x.cfg = k.program.serial, uintptr(unsafe.Pointer(k)), *cfg
	}
	return true
}
