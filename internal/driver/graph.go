package driver

import (
	"encoding/binary"
	"slices"
)

// A Graph is work to run many times. Its nodes are in an order that respects their edges.
type Graph struct {
	Nodes []Node
	// Placed gives the real address of each placeholder that has no Alloc in the graph.
	Placed Relocations
}

// A Node runs its Ops in sequence, after the nodes at the indices in After.
type Node struct {
	// ID names the node to an Executable. IDs are small and unique, also across the bodies of conditionals. The IDs of a
	// Child's nodes are ignored.
	ID       int
	Ops      []Op
	After    []int
	Disabled bool
}

// An Op is one of the pointer types that follow, or a *Launch, *StridedCopy or *StridedFill.
type Op interface{ isOp() }

type (
	// A LinearCopy is Enqueuer.Copy.
	LinearCopy struct {
		Dst, Src Ptr
		Bytes    int
	}
	// A HostFunc runs while its stream waits, and must not call the back end.
	HostFunc struct{ Run func() }
	// An EventOp records an event, or waits for it.
	EventOp struct {
		Event Event
		Wait  bool
	}
	// An Alloc allocates memory, which the nodes after it address by its placeholder.
	Alloc struct {
		Placeholder Ptr
		Bytes       int
	}
	// A Free ends an Alloc.
	Free Alloc
	// A Recorded runs what a C library enqueued.
	Recorded struct{ Fragment Fragment }
	// A Child runs another graph.
	Child struct{ Graph *Graph }
	// A Conditional reads the integer of Size bytes at Value, and runs a body or none.
	Conditional struct {
		Kind   ConditionKind
		Value  Ptr
		Size   int
		Signed bool
		Bodies []*Graph
	}
)

// ConditionKind says how a Conditional chooses.
type ConditionKind int

// The kinds of Conditional.
const (
	If     ConditionKind = iota // body 0 if the value is not zero, else body 1
	While                       // body 0, for as long as the value is not zero
	Switch                      // the body at the value
)

func (*Launch) isOp()      {}
func (*LinearCopy) isOp()  {}
func (*StridedCopy) isOp() {}
func (*StridedFill) isOp() {}
func (*HostFunc) isOp()    {}
func (*EventOp) isOp()     {}
func (*Alloc) isOp()       {}
func (*Free) isOp()        {}
func (*Recorded) isOp()    {}
func (*Child) isOp()       {}
func (*Conditional) isOp() {}

// A Fragment is what was enqueued on a stream between BeginFragment and EndFragment.
type Fragment interface{ Destroy() error }

// An Executable is a Graph made ready to launch. It keeps nothing that the caller may change.
// Its methods are not called concurrently. Changes apply to later launches, and one that fails changes nothing.
type Executable interface {
	// Launch enqueues a run, which starts after the previous one has ended, unless Update came between them.
	Launch(s Stream) error
	// Upload does ahead of time what the first Launch would.
	Upload(s Stream) error
	// SetLaunch replaces a node that is one Launch, by one with the same Cluster, Priority, Cooperative and Programmatic.
	SetLaunch(id int, l *Launch) error
	// SetEnabled is for nodes that only launch, copy or fill.
	SetEnabled(id int, enabled bool) error
	Update(g *Graph) error
	// Destroy does not wait; enqueued runs still happen.
	Destroy() error
}

// PlaceholderSpan is the distance between placeholders, which are addresses that no memory has.
const PlaceholderSpan = 1 << 40

// Relocations maps placeholders to real addresses.
type Relocations map[Ptr]Ptr

// Apply returns op with each address in a placeholder's span replaced. It never changes op itself.
func (r Relocations) Apply(op Op) Op {
	if len(r) == 0 {
		return op
	}
	switch op := op.(type) {
	case *Launch:
		l := op.Clone()
		for _, offset := range l.Pointers {
			word := l.Args[offset:]
			binary.LittleEndian.PutUint64(word, uint64(r.move(Ptr(binary.LittleEndian.Uint64(word)))))
		}
		return l
	case *LinearCopy:
		return &LinearCopy{r.move(op.Dst), r.move(op.Src), op.Bytes}
	case *StridedCopy:
		c := *op
		c.Dst, c.Src = r.move(c.Dst), r.move(c.Src)
		return &c
	case *StridedFill:
		f := *op
		f.Dst = r.move(f.Dst)
		return &f
	case *Conditional:
		c := *op
		c.Value = r.move(c.Value)
		return &c
	}
	return op
}

func (r Relocations) move(p Ptr) Ptr {
	offset := Ptr(uint64(p) % PlaceholderSpan)
	if address, ok := r[p-offset]; ok {
		return address + offset
	}
	return p
}

// Clone returns a copy of l with its own Args.
func (l *Launch) Clone() *Launch {
	c := *l
	c.Args = slices.Clone(l.Args)
	return &c
}

// Enqueue passes op to the method of e that takes it. known is false if Enqueuer has no such method.
func Enqueue(e Enqueuer, op Op) (known bool, err error) {
	switch op := op.(type) {
	case *Launch:
		return true, e.Launch(op)
	case *LinearCopy:
		return true, e.Copy(op.Dst, op.Src, op.Bytes)
	case *StridedCopy:
		return true, e.CopyStrided(*op)
	case *StridedFill:
		return true, e.Fill(*op)
	}
	return false, nil
}
