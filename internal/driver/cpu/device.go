package cpu

import (
	"cmp"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/cpu/arena"
	"github.com/gocudacore/cuda/internal/driver/cpu/hostcc"
	"github.com/gocudacore/cuda/internal/driver/cpu/worker"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A device is a driver.Context.
type device struct {
	opts     Options
	compiler *hostcc.Compiler
	arena    *arena.Arena

	// lost is closed after err is set, by a fault or by Release.
	lost     chan struct{}
	loseOnce sync.Once
	err      error
	// faultedAllocation is the start of the allocation that the first fault was just outside.
	faultedAllocation atomic.Uintptr

	// printed counts the slots that a GPU would have filled since the last wait.
	printed atomic.Int64
	// toldOfLoss has as its keys the handles of the streams that have dropped output since then.
	toldOfLoss sync.Map

	// users counts the goroutines that may touch the arena. It grows only under mu, and while the device is not lost.
	users sync.WaitGroup

	mu sync.Mutex
	// streams holds them all, by handle, and busy those with work, destroyed or not.
	streams     map[uintptr]*stream
	busy        map[*stream]struct{}
	idleStreams []*stream
	modules     []*module

	workerMu sync.Mutex
	worker   *worker.Worker
	// workerUsers counts the modules loaded or being loaded. stoppedIdle is set when releaseWorker ends the worker.
	workerUsers int
	stoppedIdle *atomic.Bool
	overlays    map[driver.Ptr]arena.Overlay
}

func newDevice(opts Options, compiler *hostcc.Compiler, memory *arena.Arena) *device {
	return &device{
		opts: opts, compiler: compiler, arena: memory, lost: make(chan struct{}),
		streams: map[uintptr]*stream{}, busy: map[*stream]struct{}{},
	}
}

func (d *device) Bind(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return f()
}

func (d *device) Err() error {
	select {
	case <-d.lost:
		return d.err
	default:
		return nil
	}
}

// lose makes err the device's error, unless it has one, and stops every kernel.
func (d *device) lose(err error) {
	d.loseOnce.Do(func() {
		d.err = err
		close(d.lost)
		// stopWorker must not run here: the caller may be the worker's own goroutine, or the worker may be starting.
		go d.stopWorker()
	})
}

func (d *device) Release() error {
	d.mu.Lock()
	d.lose(errclass.Errorf(errclass.ErrClosed, "the CPU device is closed"))
	d.mu.Unlock()
	d.stopWorker()
	d.users.Wait()
	return d.arena.Close()
}

// use adds to users, which keeps the arena mapped until the caller calls users.Done.
func (d *device) use() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.Err(); err != nil {
		return err
	}
	d.users.Add(1)
	return nil
}

// startWorker returns the device's worker, which stays until each call is matched by one of releaseWorker.
func (d *device) startWorker(program []byte) (*worker.Worker, error) {
	d.workerMu.Lock()
	defer d.workerMu.Unlock()
	if err := d.Err(); err != nil {
		return nil, err
	}
	d.workerUsers++
	if d.worker != nil {
		return d.worker, nil
	}
	var err error
	stoppedIdle := new(atomic.Bool)
	d.stoppedIdle = stoppedIdle
	d.worker, err = worker.Start(worker.Config{
		Program: program, Arena: d.arena, AllowRaces: d.opts.AllowSharedRaces,
		StackBytes: d.opts.Limits.StackBytes, HeapBytes: d.opts.Limits.HeapBytes,
		Exited: func(err error) {
			if !stoppedIdle.Load() {
				d.lose(errclass.Errorf(errclass.ErrDeviceLost, "device lost: %w", err))
			}
		},
	})
	if err != nil {
		d.workerUsers--
		return nil, err
	}
	return d.worker, d.shareWithWorker()
}

// workerIdleTime is how long a worker stays with no code to run.
const workerIdleTime = time.Second

// releaseWorker undoes startWorker, and ends the worker after workerIdleTime with no users, so that a Device with no
// code loaded keeps no process.
func (d *device) releaseWorker() {
	d.workerMu.Lock()
	defer d.workerMu.Unlock()
	if d.workerUsers--; d.workerUsers > 0 {
		return
	}
	time.AfterFunc(workerIdleTime, func() {
		d.workerMu.Lock()
		w := d.worker
		idle := d.workerUsers == 0 && w != nil && d.Err() == nil
		if idle {
			d.stoppedIdle.Store(true)
			d.worker = nil
		}
		d.workerMu.Unlock()
		if idle {
			w.Kill()
			w.Wait()
		}
	})
}

func (d *device) stopWorker() {
	d.workerMu.Lock()
	w := d.worker
	d.workerMu.Unlock()
	if w != nil {
		w.Kill()
		w.Wait()
	}
}

func (d *device) logger() *slog.Logger { return cmp.Or(d.opts.Logger, slog.Default()) }

// afterAllWork calls f once the work so far of every stream is done: at once, if there is none.
func (d *device) afterAllWork(f func()) {
	d.mu.Lock()
	busy := slices.Collect(maps.Keys(d.busy))
	d.mu.Unlock()
	if len(busy) == 0 {
		f()
		return
	}
	var marks []*mark
	for _, s := range busy {
		marks = append(marks, s.mark())
	}
	go func() {
		for _, m := range marks {
			<-m.reached
		}
		f()
	}()
}
