package signature

import (
	"debug/dwarf"
	"errors"

	"github.com/gocudacore/cuda/internal/ctype"
)

// A visitor returns whether it wants the entry's children.
type visitor func(e *dwarf.Entry, depth int) bool

// walk visits every entry, in order.
func walk(data *dwarf.Data, visit visitor) error { return walkFrom(data.Reader(), false, visit) }

// walkFrom visits the entries from cursor on, or only the first one's tree. It does not follow
// sibling links, which in damaged data can lead backwards.
func walkFrom(cursor *dwarf.Reader, oneTree bool, visit visitor) error {
	// At a number that is cut short, package dwarf yields empty entries for ever.
	const maxPadding = 1 << 12
	depth, wanted, padding := 0, 0, 0
	for {
		e, err := cursor.Next()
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
