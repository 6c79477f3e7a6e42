package link

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
)

// IsHostObject says whether data is a 64-bit ELF object for the host whose sections all lie within it.
// Package elf would also copy every name, and decompress the section that holds them.
func IsHostObject(data []byte) bool {
	const sectionSize = 64
	le := binary.LittleEndian
	var header elf.Header64
	if _, err := binary.Decode(data, le, &header); err != nil || !strings.HasPrefix(string(header.Ident[:]), elf.ELFMAG+"\x02\x01") ||
		elf.Type(header.Type) != elf.ET_REL || elf.Machine(header.Machine) == elf.EM_CUDA || header.Shentsize != sectionSize {
		return false
	}
	holds := func(offset, size uint64) bool { return offset <= uint64(len(data)) && size <= uint64(len(data))-offset }
	if !holds(header.Shoff, sectionSize) {
		return false
	}
	count := uint64(header.Shnum)
	if count == 0 { // A number too large for the header is kept in the first section.
		count = uint64(le.Uint32(data[header.Shoff+32:]))
	}
	if !holds(header.Shoff, count*sectionSize) {
		return false
	}
	for s := range slices.Chunk(data[header.Shoff:][:count*sectionSize], sectionSize) {
		if kind := elf.SectionType(le.Uint32(s[4:])); kind != elf.SHT_NULL && kind != elf.SHT_NOBITS && !holds(le.Uint64(s[24:]), le.Uint64(s[32:])) {
			return false
		}
	}
	return true
}
