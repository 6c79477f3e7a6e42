package cubin

import "debug/elf"

// Definitions lists the functions and variables that no other file in a link may define too.
func (f *File) Definitions() []string {
	var names []string
	for _, s := range f.symbols {
		if elf.ST_BIND(s.Info) == elf.STB_GLOBAL && s.Shndx != uint16(elf.SHN_UNDEF) && s.Shndx < uint16(elf.SHN_LORESERVE) {
			names = append(names, s.name)
		}
	}
	return names
}
