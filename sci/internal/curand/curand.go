// Package curand draws the words of cuRAND's Philox generator.
package curand

import (
	"io"
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/internal/unexposed"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

var library = nvlib.New(locate.CuRAND, "CURAND_STATUS_", map[int]string{
	100: "VERSION_MISMATCH", 101: "NOT_INITIALIZED", 102: "ALLOCATION_FAILED", 104: "OUT_OF_RANGE",
	201: "LAUNCH_FAILURE", 202: "PREEXISTING_FAILURE", 203: "INITIALIZATION_FAILED", 204: "ARCH_MISMATCH",
	999: "INTERNAL_ERROR",
})

var (
	philox = library.Constant("CURAND_RNG_PSEUDO_PHILOX4_32_10", 161)
	// NVIDIA keeps this ordering the same on every GPU and in every release.
	fixedOrdering = library.Constant("CURAND_ORDERING_PSEUDO_LEGACY", 103)

	create      = library.Declare("curandCreateGenerator", "handle*, curandRngType_t")
	destroy     = library.Declare("curandDestroyGenerator", "handle")
	setOrdering = library.Declare("curandSetGeneratorOrdering", "handle, curandOrdering_t")
	setStream   = library.Declare("curandSetStream", "handle, stream")
	setSeed     = library.Declare("curandSetPseudoRandomGeneratorSeed", "handle, unsigned long long")
	setOffset   = library.Declare("curandSetGeneratorOffset", "handle, unsigned long long")
	generate    = library.Declare("curandGenerate", "handle, unsigned int*, size_t")
)

// Installed reports whether the library can be opened.
var Installed = sync.OnceValue(func() bool { return generate.Available() == nil })

// Fill stores the words of seed's sequence from offset on in a dense Uint32 Buffer. s is on a GPU, and is not capturing.
func Fill(s *cuda.Stream, words *cuda.Buffer, seed, offset uint64) error {
	local, err := s.Local(library, func() (io.Closer, error) { return newGenerator(s) })
	if err != nil {
		return err
	}
	g := local.(*generator)
	return nvlib.Native(s, nvlib.Use{Name: generate.Name}, nil, []*cuda.Buffer{words}, func(uintptr) error { return g.fill(words, place{seed, offset, true}) })
}

// A generator serves one stream, as its state on the device changes in that stream's order.
type generator struct {
	mu     sync.Mutex
	frame  *nvlib.Frame
	owner  nvlib.Owner
	handle int
	next   place
}

type place struct {
	seed, offset uint64
	known        bool
}

func newGenerator(s *cuda.Stream) (*generator, error) {
	g := &generator{frame: new(nvlib.Frame), owner: nvlib.OwnerOf(s)}
	return g, nvlib.Native(s, nvlib.Use{Name: create.Name}, nil, nil, func(stream uintptr) (err error) {
		if closed, ok := g.owner.Reuse(create.Name); ok {
			g.handle = closed.Handle
		} else {
			handle, address := g.frame.Result()
			if err := g.frame.Call(create, address, philox); err != nil {
				return err
			}
			g.handle = int(*handle)
			err = g.frame.Call(setOrdering, g.handle, fixedOrdering)
		}
		if err = multierr.Append(err, g.frame.Call(setStream, g.handle, int(stream))); err != nil {
			g.owner.Destroy("", nvlib.Object{Handle: g.handle, Destroy: destroy})
		}
		return err
	})
}

func (g *generator) fill(words *cuda.Buffer, from place) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	// Moving makes cuRAND set its state up again, which a draw that follows on from the last is spared.
	moved := g.next != from
	g.next.known = false
	if moved {
		if err := multierr.Append(g.frame.Call(setSeed, g.handle, int(from.seed)), g.frame.Call(setOffset, g.handle, int(from.offset))); err != nil {
			return err
		}
	}
	// Asked for more than 2^31 words at once, cuRAND 10.4 reports success but leaves words unwritten.
	const most = 1 << 30
	for done := 0; done < words.Len(); done += most {
		if err := g.frame.Call(generate, g.handle, int(unexposed.Ptr(words))+4*done, min(words.Len()-done, most)); err != nil {
			return err
		}
	}
	g.next = place{from.seed, from.offset + uint64(words.Len()), true}
	return nil
}

func (g *generator) Close() error {
	g.owner.Destroy(create.Name, nvlib.Object{Handle: g.handle, Destroy: destroy})
	return nil
}

func (*generator) ClosesPromptly() {}
