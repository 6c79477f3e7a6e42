package image

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"iter"

	"github.com/gocudacore/cuda/internal/object/ctype"
)

// maxInflation is the most that zlib can shrink a section by.
const maxInflation = 1032

// open refuses a file whose sections or segments lie outside it. Package elf leaves that to its callers.
func open(data []byte) (*elf.File, error) {
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if f.Class != elf.ELFCLASS64 || f.Data != elf.ELFDATA2LSB {
		return nil, errors.New("it is not a 64-bit little-endian ELF file")
	}
	for _, s := range f.Sections {
		stored := s.Type != elf.SHT_NOBITS && s.Type != elf.SHT_NULL
		if stored && (!within(s.Offset, s.FileSize, len(data)) || s.Size/maxInflation > uint64(len(data))) {
			return nil, fmt.Errorf("the section %.200q lies outside the file", s.Name)
		}
	}
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && (p.Filesz > p.Memsz || p.Filesz > 0 && !within(p.Off, p.Filesz, len(data)) || !within(p.Vaddr, p.Memsz, ctype.MaxSize)) {
			return nil, errors.New("a segment lies outside the file or the address space")
		}
	}
	return f, nil
}

// within reports whether size bytes from offset end by limit.
func within(offset, size uint64, limit int) bool {
	return offset <= uint64(limit) && size <= uint64(limit)-offset
}

// entries yields what r reads, without the empty entries that end lists. An error comes last.
func entries(r *dwarf.Reader) iter.Seq2[*dwarf.Entry, error] {
	// At a number that is cut short, package dwarf yields empty entries for ever.
	const maxEmpty = 1 << 12
	return func(yield func(*dwarf.Entry, error) bool) {
		for empty := 0; empty <= maxEmpty; empty++ {
			e, err := r.Next()
			if err != nil {
				yield(nil, err)
			}
			if e == nil || err != nil {
				return
			}
			if e.Tag == 0 {
				continue
			}
			if empty = 0; !yield(e, nil) {
				return
			}
		}
		yield(nil, errors.New("the debug information ends within an entry"))
	}
}
