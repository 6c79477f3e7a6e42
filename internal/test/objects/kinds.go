package objects

import (
	"slices"

	"github.com/gocudacore/cuda"
)

// A Kind is a sort of object, or a way to make one.
type Kind struct {
	Name  string
	Cost  Cost
	Loads Loads
	// MustClose is set if the collector leaves the object open, as it does once a handle has been taken.
	MustClose bool
	// CloseWaits is set if Close waits for work, and so is refused inside a Call.
	CloseWaits bool

	needsGPU, needsCgo bool
	make               func(*User)
}

// Cost is roughly how long a GPU takes to make and release an object.
type Cost int

// The costs.
const (
	Microseconds Cost = iota
	Milliseconds
	TensOfMilliseconds
)

// Loads says when making an object loads code, and so may wait for running kernels.
type Loads int

// The times at which code is loaded.
const (
	Never Loads = iota
	AtFirst
	Always
)

var kinds = []Kind{
	{Name: "buffer", make: memory((*cuda.Stream).Alloc, 4)},
	{Name: "pinned memory", make: memory((*cuda.Stream).AllocPinned, 4)},
	{Name: "large pinned memory", Cost: TensOfMilliseconds, make: memory((*cuda.Stream).AllocPinned, 257<<20)},
	{Name: "managed memory", make: memory((*cuda.Stream).AllocManaged, 4)},
	{Name: "exportable memory", Cost: Milliseconds, needsGPU: true, make: memory((*cuda.Stream).AllocExportable, 4)},
	{Name: "growable memory", Cost: Milliseconds, make: growable},
	{Name: "DLPack tensor", needsCgo: true, make: tensor},
	{Name: "pool", make: pool(cuda.PoolOptions{})},
	{Name: "pinned pool", Cost: Milliseconds, make: pool(cuda.PoolOptions{Kind: cuda.PinnedMemory})},
	{Name: "managed pool", Cost: Milliseconds, make: pool(cuda.PoolOptions{Kind: cuda.ManagedMemory})},
	{Name: "shareable pool", Cost: Milliseconds, make: pool(cuda.PoolOptions{Shareable: true})},
	{Name: "imported pool", Cost: Milliseconds, MustClose: true, make: importedPool},
	{Name: "Peers", Cost: Milliseconds, make: peers},

	{Name: "stream", make: streams(1)},
	{Name: "300 streams", Cost: TensOfMilliseconds, make: streams(300)},
	{Name: "stream handle", MustClose: true, make: streamHandle},
	{Name: "timed event", make: event},
	{Name: "exportable event", Cost: Milliseconds, MustClose: true, needsGPU: true, make: exportableEvent},
	{Name: "Calls that meet", make: callsThatMeet},
	{Name: "Device", Cost: TensOfMilliseconds, CloseWaits: true, make: device},

	{Name: "program", Cost: Milliseconds, Loads: Always, make: program("")},
	{Name: "program that prints", Cost: Milliseconds, Loads: Always, make: program(`printf("%s", "");`)},

	{Name: "graph", make: graph(func(u *User, s *cuda.Stream) error { return u.addOne(s) })},
	{Name: "graph with a Call", make: graph((*User).addAfterCall)},
	{Name: "graph with conditionals", make: graph((*User).addInBranches)},
	{Name: "graph with memory", Cost: Milliseconds, make: graphWithMemory},
	{Name: "direct If", make: direct((*User).addIf)},
	{Name: "direct While", make: direct((*User).addWhile)},
	{Name: "direct Switch", make: direct((*User).addSwitch)},

	{Name: "texture array", Cost: Milliseconds, needsGPU: true, make: textureArray},
	{Name: "texture", Cost: Milliseconds, needsGPU: true, make: texture},
	{Name: "texture of a buffer", Cost: Milliseconds, needsGPU: true, make: bufferTexture},
	{Name: "surface", Cost: Milliseconds, needsGPU: true, make: surface},

	{Name: "stream with cuBLAS", Cost: TensOfMilliseconds, Loads: AtFirst, make: library(multiply)},
	{Name: "stream with cuSOLVER", Cost: TensOfMilliseconds, Loads: AtFirst, make: library(factorise)},
	{Name: "stream with cuFFT", Cost: TensOfMilliseconds, Loads: AtFirst, make: library(transform)},
	{Name: "cuFFT plan", Cost: TensOfMilliseconds, Loads: Always, make: library(transformByPlan)},
}

// Kinds lists those that dev can make.
func Kinds(dev *cuda.Device) []Kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k Kind) bool { return k.needsGPU && dev.IsCPU() || k.needsCgo && !HasCgo })
}

// Named panics if there is no such kind.
func Named(name string) Kind {
	return kinds[slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == name })]
}
