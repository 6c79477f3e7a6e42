// Package cubin reads NVIDIA's ELF images. Package debug/elf cannot: CUDA 12 stores its own release
// where the ELF version belongs.
package cubin

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// A File is a cubin whose tables and sections all lie within its data.
type File struct {
	// Arch is as in "sm_90" or "sm_90a". A cubin does not record an "f" suffix.
	Arch     string
	sections []section
	symbols  []symbol
	// room is how many more bytes its sections and names may refer to.
	room uint64
}

type section struct {
	elf.Section64
	name string
	data []byte
}

type symbol struct {
	elf.Sym64
	name string
}

const (
	headerSize  = 64
	sectionSize = 64
	segmentSize = 56
	symbolSize  = 24

	// maxReuse bounds how often sections and names may cover the same bytes, as each use is read anew.
	maxReuse = 16

	// Relocatable code has its own types for sections that, like SHT_NOBITS, take no room in the file.
	sectionGlobal         = 0x70000007
	sectionLocal          = 0x70000009
	sectionShared         = 0x7000000a
	sectionReservedShared = 0x70000015
)

var le = binary.LittleEndian

// Is reports whether data starts as an ELF file does.
func Is(data []byte) bool { return bytes.HasPrefix(data, []byte(elf.ELFMAG)) }

// IsHostObject says whether data is a 64-bit ELF object for the host whose sections all lie within it.
// Package elf would also copy every name, and decompress the section that holds them.
func IsHostObject(data []byte) bool {
	header, err := readHeader(data)
	if err != nil || elf.Type(header.Type) != elf.ET_REL || elf.Machine(header.Machine) == elf.EM_CUDA {
		return false
	}
	_, err = readSections(data, &header)
	return err == nil
}

// Parse checks data and indexes it. The File refers to data.
func Parse(data []byte) (*File, error) {
	header, err := readHeader(data)
	if err != nil {
		return nil, err
	}
	if machine := elf.Machine(header.Machine); machine != elf.EM_CUDA {
		return nil, fmt.Errorf("it is an ELF file for %v, not for a GPU", machine)
	}
	f := &File{room: maxReuse * uint64(len(data))}
	if f.sections, err = readSections(data, &header); err != nil {
		return nil, err
	}
	if err := f.nameSections(&header); err != nil {
		return nil, err
	}
	if err := checkSegments(data, &header); err != nil {
		return nil, err
	}
	if err := f.readSymbols(); err != nil {
		return nil, err
	}
	f.Arch = f.arch(&header)
	return f, nil
}

// Section returns the contents of the named section, or nil.
func (f *File) Section(name string) []byte {
	for i := range f.sections {
		if f.sections[i].name == name {
			return f.sections[i].data
		}
	}
	return nil
}

func readHeader(data []byte) (header elf.Header64, err error) {
	if _, err := binary.Decode(data, le, &header); err != nil {
		return header, fmt.Errorf("it is truncated: %d bytes cannot hold an ELF header", len(data))
	}
	if !Is(data) || elf.Class(data[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(data[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return header, errors.New("it is not a 64-bit little-endian ELF file")
	}
	return header, nil
}

// readSections reads the section table, without the names. A section that takes no room in the file has nil data.
func readSections(data []byte, header *elf.Header64) ([]section, error) {
	if header.Shentsize != sectionSize || header.Shoff < headerSize {
		return nil, errors.New("it has no usable section table")
	}
	table, err := span(data, header.Shoff, sectionSize, "the section table")
	if err != nil {
		return nil, err
	}
	count := uint64(header.Shnum)
	if count == 0 { // A number too large for the header is kept in the first section.
		count = uint64(le.Uint32(table[32:]))
	}
	if table, err = span(data, header.Shoff, count*sectionSize, "the section table"); err != nil {
		return nil, err
	}
	sections := make([]section, count)
	for i := range sections {
		s, b := &sections[i], table[i*sectionSize:]
		s.Section64 = elf.Section64{
			Name: le.Uint32(b), Type: le.Uint32(b[4:]), Off: le.Uint64(b[24:]), Size: le.Uint64(b[32:]), Link: le.Uint32(b[40:]),
		}
		switch s.Type {
		case uint32(elf.SHT_NULL), uint32(elf.SHT_NOBITS):
			continue
		case sectionGlobal, sectionLocal, sectionShared, sectionReservedShared:
			if elf.Machine(header.Machine) == elf.EM_CUDA {
				continue
			}
		}
		if s.data, err = span(data, s.Off, s.Size, "a section"); err != nil {
			return nil, err
		}
	}
	return sections, nil
}

// nameSections reads the sections' names, and checks their links and how much they overlap.
func (f *File) nameSections(header *elf.Header64) (err error) {
	count, names := uint64(len(f.sections)), uint32(header.Shstrndx)
	if names == uint32(elf.SHN_XINDEX) && count > 0 {
		names = f.sections[0].Link
	}
	if uint64(names) >= count {
		return fmt.Errorf("its section names are in section %d of %d", names, count)
	}
	for i, s := range f.sections {
		if err := f.use(len(s.data)); err != nil {
			return err
		}
		if s.data != nil && uint64(s.Link) >= count {
			return fmt.Errorf("section %d refers to section %d of %d", i, s.Link, count)
		}
	}
	text := string(f.sections[names].data)
	for i := range f.sections {
		if f.sections[i].name, err = f.stringAt(text, f.sections[i].Name); err != nil {
			return err
		}
	}
	return nil
}

func checkSegments(data []byte, header *elf.Header64) error {
	if header.Phnum == 0 {
		return nil
	}
	if header.Phentsize != segmentSize {
		return errors.New("it has no usable segment table")
	}
	table, err := span(data, header.Phoff, uint64(header.Phnum)*segmentSize, "the segment table")
	for ; err == nil && len(table) > 0; table = table[segmentSize:] {
		_, err = span(data, le.Uint64(table[8:]), le.Uint64(table[32:]), "a segment")
	}
	return err
}

func (f *File) readSymbols() error {
	for _, s := range f.sections {
		if elf.SectionType(s.Type) != elf.SHT_SYMTAB {
			continue
		}
		if len(s.data)%symbolSize != 0 {
			return errors.New("its symbol table ends within a symbol")
		}
		text := string(f.sections[s.Link].data)
		f.symbols = make([]symbol, len(s.data)/symbolSize)
		for i := range f.symbols {
			b := s.data[i*symbolSize:]
			name, err := f.stringAt(text, le.Uint32(b))
			if err != nil {
				return err
			}
			entry := elf.Sym64{Info: b[4], Other: b[5], Shndx: le.Uint16(b[6:]), Size: le.Uint64(b[16:])}
			if entry.Shndx < uint16(elf.SHN_LORESERVE) && int(entry.Shndx) >= len(f.sections) {
				return fmt.Errorf("symbol %.200q is in section %d of %d", name, entry.Shndx, len(f.sections))
			}
			f.symbols[i] = symbol{entry, name}
		}
		return nil
	}
	return errors.New("it has no symbol table")
}

func (f *File) arch(header *elf.Header64) string {
	const (
		firstNewABI   = 8
		flagSpecific  = 0x800
		compatIsExact = 0x09
	)
	number, specific := header.Flags&0xff, header.Flags&flagSpecific != 0
	if header.Ident[elf.EI_ABIVERSION] >= firstNewABI {
		// Before CUDA 13 the suffix was a flag; now it is an attribute.
		number, specific = header.Flags>>8&0xff, header.Flags&0x8 != 0
		compat, _ := attributes(f.Section(".nv.compat")) // unreadable attributes are the driver's to refuse
		for _, a := range compat {
			specific = specific || a.id == compatIsExact && len(a.value) > 0 && a.value[0] != 0
		}
	}
	if specific {
		return fmt.Sprintf("sm_%da", number)
	}
	return fmt.Sprintf("sm_%d", number)
}

func span(data []byte, offset, size uint64, what string) ([]byte, error) {
	if total := uint64(len(data)); offset > total || size > total-offset {
		return nil, fmt.Errorf("it is truncated: %s takes %d bytes at offset %d, but there are %d in all", what, size, offset, total)
	}
	return data[offset : offset+size], nil
}

func (f *File) use(bytes int) error {
	if uint64(bytes) > f.room {
		return fmt.Errorf("its sections and names overlap, and add up to more than %d times its size", maxReuse)
	}
	f.room -= uint64(bytes)
	return nil
}

func (f *File) stringAt(table string, offset uint32) (string, error) {
	if uint64(offset) < uint64(len(table)) {
		if name, _, ok := strings.Cut(table[offset:], "\x00"); ok {
			return name, f.use(len(name))
		}
	}
	return "", errors.New("a name lies outside its string table")
}
