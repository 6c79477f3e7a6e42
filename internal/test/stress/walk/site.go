package walk

import (
	_ "embed"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/array"
)

//go:embed kernels.cu
var source string

// The Devices that are open at any time.
const (
	// residentSite is never closed, so that nothing can hide a leak in it.
	residentSite = iota
	plainSite
	// checkedSite detects races, unless the walk places no waits, and must find none.
	checkedSite
	siteCount
)

// A site is a Device, and the objects that all its walkers share.
type site struct {
	life
	index int
	dev   *cuda.Device
	// untracked is read-locked during calls that use a raw address, which nothing protects from the Device's Close.
	untracked sync.RWMutex

	own *stream
	commons
}

// commons are made when they are first wanted, and again after each Close.
type commons struct {
	program  shared[program]
	kernels  shared[objectKernels]
	constant shared[buffer]
	streams  [3]shared[stream]
	pools    [3]shared[pool] // by kind
	counter  shared[countingGraph]
	peers    shared[peerPair]
}

type shared[T any] struct {
	making  sync.Mutex
	current atomic.Pointer[T]
}

type mortal[T any] interface {
	*T
	lifeOf() *life
}

func (l *life) lifeOf() *life { return l }

func obtain[T any, P mortal[T]](w *walker, s *shared[T], create func() *T) *T {
	object := s.current.Load()
	if object != nil && w.keeps(P(object).lifeOf()) {
		return object
	}
	s.making.Lock()
	defer s.making.Unlock()
	if s.current.Load() == object {
		s.current.Store(create())
	}
	return s.current.Load()
}

func (k *walk) openSite(index int) (*site, error) {
	dev, err := cuda.OpenDefault(&cuda.DeviceOptions{DetectRaces: index == checkedSite && !k.NoWaits, Logger: k.failures.logger()})
	if err != nil {
		return nil, err
	}
	s := &site{index: index, dev: dev}
	s.own = &stream{life: life{owner: &s.life}, Stream: dev.Stream(), site: s}
	return s, nil
}

// loadSci loads the code of array.Add, which a Device keeps, and which a short first leg may not come to.
func (s *site) loadSci() error {
	x, err := s.own.Upload([]uint32{0})
	if err != nil {
		return err
	}
	_, err = array.Add(s.own.Stream, x, x, x)
	return errors.Join(err, x.Close())
}

// nearby returns the walker's site or, at times, another whose Device can use the same memory.
func (w *walker) nearby() *site {
	if w.home.dev.IsCPU() || w.home.index == checkedSite || !w.oneIn(10) {
		return w.home
	}
	return w.walk.sites[w.IntN(checkedSite)].Load()
}

type program struct {
	life
	*cuda.Program
	mix, mixViews, dawdle, advance *cuda.Kernel
}

func (w *walker) program() *program {
	home := w.home
	return obtain(w, &home.program, func() *program {
		p := &program{life: life{owner: &home.life}}
		p.Program = get(w, func() (*cuda.Program, error) { return home.dev.Compile(source, nil) }, &home.life)
		for name, k := range map[string]**cuda.Kernel{"mix": &p.mix, "mix_views": &p.mixViews, "dawdle": &p.dawdle, "advance": &p.advance} {
			*k = get(w, func() (*cuda.Kernel, error) { return p.Kernel(name) }, &p.life)
		}
		return p
	})
}

// closeShared closes one of the objects that are too costly for closeInUse, under all the walkers that use it.
func (w *walker) closeShared() {
	var (
		l      *life
		object io.Closer
	)
	switch w.IntN(3) {
	case 0:
		p := w.program()
		l, object = &p.life, p.Program
	case 1:
		p := w.pool(w.home, cuda.MemoryKind(w.IntN(len(w.home.pools))))
		l, object = &p.life, p.Pool
	default:
		p := w.peers()
		l, object = &p.life, p
	}
	w.close(l, object)
}

// closeDevice opens a site's successor, and closes its Device under the walkers that have not moved yet.
func (w *walker) closeDevice() {
	k, index := w.walk, residentSite+1+w.IntN(siteCount-1)
	next, err := k.openSite(index)
	w.allow(err)
	old := k.sites[index].Swap(next)
	w.allow(old.close())
	k.retired.add(old)
}

func (s *site) close() error {
	s.untracked.Lock()
	s.closing.Store(true)
	s.untracked.Unlock()
	err := s.dev.Close()
	for errors.Is(err, cuda.ErrInvalid) { // a capture or a Native call is running
		runtime.Gosched()
		err = s.dev.Close()
	}
	s.closed.Store(true)
	return err
}

// vacateSites drops what the walkers shared. Each Device must then hold nothing, before its Close could tidy up.
func (k *walk) vacateSites() (err error) {
	for i := range k.sites {
		k.sites[i].Load().commons = commons{}
	}
	for i := range k.sites {
		s := k.sites[i].Load()
		if err = s.awaitEmpty(); err == nil && i != residentSite {
			err = s.close()
		}
		if err != nil {
			return err
		}
	}
	return k.retired.awaitEmpty()
}
