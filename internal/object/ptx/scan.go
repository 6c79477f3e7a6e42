package ptx

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf16"
)

// Normalize undoes what editors and C add to text: UTF-16, a byte order mark, carriage returns and final NULs.
// It returns part of data when nothing else has to change.
func Normalize(data []byte) []byte {
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	data = bytes.TrimRight(bytes.TrimPrefix(data, []byte("\ufeff")), "\x00")
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return data
}

// utf16Order recognises UTF-16 by its mark, or by a first character in ASCII.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// A scanner splits PTX into words, strings and single marks, and drops comments.
type scanner struct {
	rest string
	err  error
}

// next returns "" at the end of the text.
func (s *scanner) next() string {
	s.skipSpace()
	if s.rest == "" {
		return ""
	}
	n := 1
	switch c := s.rest[0]; {
	case c == '"':
		for ; n < len(s.rest) && s.rest[n] != '"'; n++ {
			if s.rest[n] == '\\' {
				n++
			}
		}
		if n++; n > len(s.rest) {
			s.fail(errors.New("it is truncated: it ends within a string"))
			return ""
		}
	case c == '.' || inWord(c):
		for n < len(s.rest) && inWord(s.rest[n]) {
			n++
		}
	}
	token := s.rest[:n]
	s.rest = s.rest[n:]
	return token
}

func (s *scanner) peek() string {
	ahead := *s
	return ahead.next()
}

func (s *scanner) skipSpace() {
	for s.rest != "" {
		switch c := s.rest[0]; {
		case c <= ' ':
			s.rest = s.rest[1:]
		case c == '#', c == '/' && strings.HasPrefix(s.rest, "//"):
			_, s.rest, _ = strings.Cut(s.rest, "\n")
		case c == '/' && strings.HasPrefix(s.rest, "/*"):
			var closed bool
			if _, s.rest, closed = strings.Cut(s.rest[2:], "*/"); !closed {
				s.fail(errors.New("it is truncated: it ends within a comment"))
			}
		default:
			return
		}
	}
}

// fail keeps the first error, and ends the text.
func (s *scanner) fail(err error) {
	s.rest, s.err = "", cmp.Or(s.err, err)
}

func inWord(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c == '%'
}
