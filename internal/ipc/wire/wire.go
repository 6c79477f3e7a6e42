// Package wire is the format of the messages between two peers. docs/formats.md specifies it.
package wire

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// The format's constants.
const (
	Version     = 1
	HeaderBytes = 16
	MaxBytes    = 32 << 10 // of a message with its header
	MaxNote     = 4096
	// FenceSlots is the number of 32-bit counters in the file that comes with a Hello.
	FenceSlots = 16 << 10

	magic      = "GCIP"
	maxElement = 1 << 30
)

// A Message is a pointer to one of the structs below.
type Message interface {
	// fields lists the payload, for both directions.
	fields(c *coder)
	kind() uint16
}

// Hello comes first, with the file of the sender's counters.
type Hello struct{ PID uint32 }

// Pool announces a pool, and comes with its file.
type Pool struct {
	ID   [16]byte
	Kind driver.MemoryKind
	// Device is a GPU's UUID, or "cpu".
	Device string
}

// Block announces an allocation.
type Block struct {
	ID         uint64
	Pool       [16]byte
	Bytes      int
	Descriptor driver.Descriptor
}

// Loan lends an array in a block, or an empty one in block 0.
type Loan struct {
	ID, Block uint64
	Kind      driver.MemoryKind
	Ready     Fence
	// Offset is that of the first element.
	Offset         int
	Shape, Strides []int
	Element        Element
	Note           []byte
}

// Return ends a loan.
type Return struct {
	Loan uint64
	Done Fence
}

// Forget asks for a block to be unmapped.
type Forget struct{ Block uint64 }

// Forgotten says that a block is unmapped.
type Forgotten struct{ Block uint64 }

// DropPool says that a pool is gone.
type DropPool struct{ ID [16]byte }

// Goodbye says that the sender will neither lend nor borrow any more.
type Goodbye struct{}

// A Fence is a value that one of the sender's counters will reach. Slot 0 stands for one reached already.
type Fence struct{ Slot, Value uint32 }

// An Element is an element type.
type Element struct {
	Name string
	Size int
	Runs []dtype.Run
}

func (*Hello) kind() uint16     { return 1 }
func (*Pool) kind() uint16      { return 2 }
func (*Block) kind() uint16     { return 3 }
func (*Loan) kind() uint16      { return 4 }
func (*Return) kind() uint16    { return 5 }
func (*Forget) kind() uint16    { return 6 }
func (*Forgotten) kind() uint16 { return 7 }
func (*DropPool) kind() uint16  { return 8 }
func (*Goodbye) kind() uint16   { return 9 }

func newMessage(kind uint16) Message {
	constructors := [...]func() Message{
		fresh[Hello], fresh[Pool], fresh[Block], fresh[Loan], fresh[Return], fresh[Forget], fresh[Forgotten], fresh[DropPool], fresh[Goodbye],
	}
	if kind < 1 || int(kind) > len(constructors) {
		return nil
	}
	return constructors[kind-1]()
}

func fresh[T any]() Message { return any(new(T)).(Message) }

func (m *Hello) fields(c *coder) { number(c, "process", 4, &m.PID) }

func (m *Pool) fields(c *coder) {
	c.fixed(m.ID[:])
	bounded(c, "memory kind", 1, &m.Kind, driver.Pinned)
	c.text("device", &m.Device)
}

func (m *Block) fields(c *coder) {
	number(c, "block", 8, &m.ID)
	c.fixed(m.Pool[:])
	bounded(c, "size", 8, &m.Bytes, math.MaxInt)
	c.fixed(m.Descriptor[:])
}

func (m *Loan) fields(c *coder) {
	number(c, "loan", 8, &m.ID)
	number(c, "block", 8, &m.Block)
	bounded(c, "memory kind", 1, &m.Kind, driver.Pinned)
	m.Ready.fields(c)
	bounded(c, "offset", 8, &m.Offset, math.MaxInt)
	length(c, "rank", 1, &m.Shape, driver.MaxRank)
	if c.reading && len(m.Shape) > 0 {
		m.Strides = make([]int, len(m.Shape))
	}
	for i := range m.Shape {
		bounded(c, "extent", 8, &m.Shape[i], math.MaxInt)
		number(c, "stride", 8, &m.Strides[i])
	}
	m.Element.fields(c)
	length(c, "note's length", 2, &m.Note, MaxNote)
	c.fixed(m.Note)
}

func (m *Return) fields(c *coder) {
	number(c, "loan", 8, &m.Loan)
	m.Done.fields(c)
}

func (m *Forget) fields(c *coder)    { number(c, "block", 8, &m.Block) }
func (m *Forgotten) fields(c *coder) { number(c, "block", 8, &m.Block) }
func (m *DropPool) fields(c *coder)  { c.fixed(m.ID[:]) }
func (*Goodbye) fields(*coder)       {}

func (f *Fence) fields(c *coder) {
	bounded(c, "fence's slot", 4, &f.Slot, FenceSlots-1)
	number(c, "fence's value", 4, &f.Value)
}

// scalarKinds are in the order of their codes.
var scalarKinds = []ctype.Kind{ctype.Bool, ctype.Int, ctype.Uint, ctype.Float, ctype.Half, ctype.BFloat16, ctype.Pointer}

func (e *Element) fields(c *coder) {
	const maxRuns = 2048
	c.text("element type's name", &e.Name)
	bounded(c, "element's size", 4, &e.Size, maxElement)
	length(c, "number of runs in an element", 2, &e.Runs, maxRuns)
	for i := range e.Runs {
		r := &e.Runs[i]
		oneOf(c, "scalar kind", &r.Kind, scalarKinds)
		bounded(c, "scalar's size", 1, &r.Size, 8)
		bounded(c, "run's offset", 4, &r.Offset, maxElement)
		bounded(c, "run's length", 4, &r.Count, maxElement)
	}
}

// HasFile reports whether a file descriptor travels with m.
func HasFile(m Message) bool {
	switch m.(type) {
	case *Hello, *Pool:
		return true
	}
	return false
}

// Encode refuses a message that Decode would.
func Encode(m Message) ([]byte, error) {
	c := coder{data: make([]byte, HeaderBytes, 192)}
	if m.fields(&c); c.err != nil {
		return nil, c.err
	}
	b := c.data
	copy(b, magic)
	binary.LittleEndian.PutUint16(b[4:], Version)
	binary.LittleEndian.PutUint16(b[6:], m.kind())
	binary.LittleEndian.PutUint32(b[8:], uint32(len(b)))
	binary.LittleEndian.PutUint32(b[12:], checksum(b))
	return b, nil
}

// Decode reads the message that starts data, and returns its length, or nil and 0 if more must come first.
func Decode(data []byte) (Message, int, error) {
	if start := min(len(data), len(magic)); string(data[:start]) != magic[:start] {
		return nil, 0, errclass.Invalid("the data starts with %q, and is not this library's", data[:start])
	}
	if len(data) < HeaderBytes {
		return nil, 0, nil
	}
	version, kind, size := binary.LittleEndian.Uint16(data[4:]), binary.LittleEndian.Uint16(data[6:]), binary.LittleEndian.Uint32(data[8:])
	m := newMessage(kind)
	switch {
	case version != Version:
		return nil, 0, errclass.Unsupported("the other side speaks version %d of the protocol, and this one version %d", version, Version)
	case size < HeaderBytes || size > MaxBytes:
		return nil, 0, errclass.Invalid("a message claims %d bytes, and may have %d to %d", size, HeaderBytes, MaxBytes)
	case m == nil:
		return nil, 0, errclass.Invalid("there is no message of type %d", kind)
	case len(data) < int(size):
		return nil, 0, nil
	case binary.LittleEndian.Uint32(data[12:]) != checksum(data[:size]):
		return nil, 0, errclass.Invalid("a message's checksum is wrong")
	}
	c := coder{data: data[HeaderBytes:size], reading: true}
	if m.fields(&c); c.err != nil {
		return nil, 0, c.err
	}
	if len(c.data) > 0 {
		return nil, 0, errclass.Invalid("a message of type %d has %d bytes too many", kind, len(c.data))
	}
	return m, int(size), nil
}

func checksum(message []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(message[:12]), crc32.IEEETable, message[HeaderBytes:])
}
