package signature

import (
	"debug/dwarf"
	"errors"

	"github.com/gocudacore/cuda/internal/object/ctype"
)

// A source reads DWARF entries. They can refer to each other, and to long names and lists of attributes, any number of
// times, so it fails once it has used up work, which is in proportion to their size.
type source struct {
	data *dwarf.Data
	work int64
}

// A unit of work is an entry, an attribute, or bytesPerWork bytes of a name.
const (
	freeWork     = 1 << 17
	workPerByte  = 8
	bytesPerWork = 64
)

var errTooMuchWork = errors.New("the debug information refers to its own parts too often to be read")

func newSource(data *dwarf.Data, size int) *source {
	return &source{data: data, work: freeWork + workPerByte*int64(size)}
}

func (s *source) spend(work int) error {
	if s.work -= int64(work); s.work < 0 {
		return errTooMuchWork
	}
	return nil
}

// at returns a cursor whose next entry is the one at offset.
func (s *source) at(offset dwarf.Offset) *dwarf.Reader {
	cursor := s.data.Reader()
	cursor.Seek(offset)
	return cursor
}

func (s *source) next(cursor *dwarf.Reader) (*dwarf.Entry, error) {
	if err := s.spend(1); err != nil {
		return nil, err
	}
	e, err := cursor.Next()
	if e == nil || err != nil {
		return nil, err
	}
	work := len(e.Field)
	for _, f := range e.Field {
		if name, ok := f.Val.(string); ok {
			work += len(name) / bytesPerWork
		}
	}
	return e, s.spend(work)
}

// A visitor returns whether it wants the entry's children.
type visitor func(e *dwarf.Entry, depth int) bool

// walk visits every entry, in order.
func (s *source) walk(visit visitor) error { return s.walkFrom(s.data.Reader(), false, visit) }

// walkFrom visits the entries from cursor on, or only the first one's tree. It does not follow
// sibling links, which in damaged data can lead backwards.
func (s *source) walkFrom(cursor *dwarf.Reader, oneTree bool, visit visitor) error {
	// At a number that is cut short, package dwarf yields empty entries for ever.
	const maxPadding = 1 << 12
	depth, wanted, padding := 0, 0, 0
	for {
		e, err := s.next(cursor)
		if e == nil || err != nil {
			return err
		}
		if e.Tag == 0 {
			if padding++; padding > maxPadding {
				return errors.New("the debug information ends within an entry")
			}
			depth = max(depth-1, 0)
			wanted = min(wanted, depth)
		} else {
			padding = 0
			if depth == wanted && visit(e, depth) && e.Children {
				wanted++
			}
			if e.Children {
				depth++
			}
		}
		if oneTree && depth == 0 {
			return nil
		}
	}
}

func text(e *dwarf.Entry, attr dwarf.Attr) string {
	s, _ := e.Val(attr).(string)
	return s
}

func flag(e *dwarf.Entry, attr dwarf.Attr) bool {
	set, _ := e.Val(attr).(bool)
	return set
}

func reference(e *dwarf.Entry, attr dwarf.Attr) dwarf.Offset {
	offset, _ := e.Val(attr).(dwarf.Offset)
	return offset
}

// number returns 0 for an attribute that is absent, or that cannot be a size.
func number(e *dwarf.Entry, attr dwarf.Attr) int {
	if n, _ := e.Val(attr).(int64); n > 0 && n <= ctype.MaxSize {
		return int(n)
	}
	return 0
}
