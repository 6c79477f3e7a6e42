//go:build cgo

package dynlib

// #include <stdlib.h>
import "C"

import "unsafe"

// Strings holds C copies of Go strings until Free. The zero value is ready for use.
type Strings struct{ blocks []unsafe.Pointer }

// One returns a char*.
func (s *Strings) One(text string) unsafe.Pointer { return s.keep(unsafe.Pointer(C.CString(text))) }

// List returns a char**, or nil for an empty list.
func (s *Strings) List(texts []string) unsafe.Pointer {
	if len(texts) == 0 {
		return nil
	}
	// Zeroed, because Go's write barrier looks at the pointer that a store replaces.
	list := s.keep(C.CBytes(make([]byte, uintptr(len(texts))*unsafe.Sizeof(unsafe.Pointer(nil)))))
	slots := unsafe.Slice((*unsafe.Pointer)(list), len(texts))
	for i, text := range texts {
		slots[i] = s.One(text)
	}
	return list
}

// Free releases every copy.
func (s *Strings) Free() {
	for _, block := range s.blocks {
		C.free(block)
	}
	s.blocks = nil
}

func (s *Strings) keep(block unsafe.Pointer) unsafe.Pointer {
	s.blocks = append(s.blocks, block)
	return block
}
