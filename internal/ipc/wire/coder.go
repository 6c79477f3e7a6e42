package wire

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/errclass"
)

// A coder appends fields to data, or reads them from it. It keeps its first error, and reads nothing after that.
type coder struct {
	data    []byte
	reading bool
	err     error
}

func (c *coder) fixed(b []byte) {
	switch {
	case c.err != nil:
	case !c.reading:
		c.data = append(c.data, b...)
	case len(c.data) < len(b):
		c.err = errclass.Invalid("a message ends in the middle of a field")
	default:
		c.data = c.data[copy(b, c.data):]
	}
}

const maxText = 1024

// Shorten cuts a name that is too long to send, such as that of a struct type with no name but its fields.
func Shorten(name string) string {
	if len(name) <= maxText {
		return name
	}
	return strings.ToValidUTF8(name[:maxText], "")
}

func (c *coder) text(name string, s *string) {
	b := []byte(*s)
	length(c, name+"'s length", 2, &b, maxText)
	if c.fixed(b); c.reading {
		*s = string(b)
	}
}

type integer interface{ ~int | ~uint32 | ~uint64 }

// number codes the low bytes of v, least first.
func number[T integer](c *coder, name string, bytes int, v *T) {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], uint64(*v))
	if c.fixed(b[:bytes]); !c.reading || c.err != nil {
		return
	}
	read := binary.LittleEndian.Uint64(b[:])
	if *v = T(read); uint64(*v) != read {
		c.err = errclass.Invalid("the %s, %d, is too large for this platform", name, read)
	}
}

func bounded[T integer](c *coder, name string, bytes int, v *T, limit T) {
	if number(c, name, bytes, v); c.err == nil && uint64(*v) > uint64(limit) {
		c.err = errclass.Invalid("the %s is %d, and may be 0 to %d", name, *v, limit)
	}
}

// length codes the length of a slice, and makes the slice when reading.
func length[T any](c *coder, name string, bytes int, s *[]T, limit int) {
	n := len(*s)
	if bounded(c, name, bytes, &n, limit); c.reading && c.err == nil && n > 0 {
		*s = make([]T, n)
	}
}

// oneOf codes a value as its index, in one byte.
func oneOf[T comparable](c *coder, name string, v *T, values []T) {
	i := 0
	if !c.reading {
		i = slices.Index(values, *v)
	}
	if bounded(c, name, 1, &i, len(values)-1); c.reading && c.err == nil {
		*v = values[i]
	}
}
