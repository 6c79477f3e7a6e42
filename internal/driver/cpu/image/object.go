package image

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/driver/cpu/arena"
)

// An Object is the compiler's output before linking, with a section for each function and variable.
type Object struct {
	data    []byte
	file    *elf.File
	symbols []elf.Symbol
	// sections finds a defined symbol, and uses lists the symbols that a section refers to.
	sections map[string]elf.SectionIndex
	uses     map[elf.SectionIndex][]*elf.Symbol
	// variables holds the symbol of each section that is one of the user's variables, __shared__ or not.
	variables map[elf.SectionIndex]*elf.Symbol
}

// ParseObject keeps data.
func ParseObject(data []byte) (*Object, error) {
	f, err := open(data)
	if err != nil {
		return nil, err
	}
	o := &Object{
		data: data, file: f, sections: map[string]elf.SectionIndex{},
		uses: map[elf.SectionIndex][]*elf.Symbol{}, variables: map[elf.SectionIndex]*elf.Symbol{},
	}
	if o.symbols, err = f.Symbols(); err != nil {
		return nil, err
	}
	for i := range o.symbols {
		s := &o.symbols[i]
		if s.Section == elf.SHN_UNDEF || int(s.Section) >= len(f.Sections) {
			continue
		}
		o.sections[s.Name] = s.Section
		if isVariable(s) && s.Size == f.Sections[s.Section].Size && f.Sections[s.Section].Flags&elf.SHF_MERGE == 0 {
			o.variables[s.Section] = s
		}
	}
	for _, section := range f.Sections {
		if section.Type != elf.SHT_RELA {
			continue
		}
		if uint64(section.Info) >= uint64(len(f.Sections)) {
			return nil, fmt.Errorf("%.200q relocates section %d of %d", section.Name, section.Info, len(f.Sections))
		}
		if f.Sections[section.Info].Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		relocations, err := readRelocations(section, len(o.symbols)+1)
		if err != nil {
			return nil, err
		}
		for _, r := range relocations {
			if index := elf.R_SYM64(r.Info); index > 0 {
				o.uses[elf.SectionIndex(section.Info)] = append(o.uses[elf.SectionIndex(section.Info)], &o.symbols[index-1])
			}
		}
	}
	return o, nil
}

// isVariable leaves out the compiler's own data, such as tables of virtual functions, and ours.
func isVariable(s *elf.Symbol) bool {
	kind := elf.ST_TYPE(s.Info)
	return kind == elf.STT_TLS ||
		kind == elf.STT_OBJECT && !strings.Contains(s.Name, ".") && !strings.HasPrefix(s.Name, "_ZT") && !strings.Contains(s.Name, "__gocuda_")
}

// Padded returns the object with a gap after every variable, so that an overrun lands in no other. A device
// variable also starts a granule of its own.
func (o *Object) Padded() []byte {
	const headerSize, sizeField, alignField, tableField = 64, 32, 48, 40
	// A section that has contents takes its padding from whatever follows it in the file.
	data := append(slices.Clone(o.data), make([]byte, 2*arena.Granule)...)
	table := binary.LittleEndian.Uint64(data[tableField:])
	for index, s := range o.variables {
		size, align := uint64(paddedSize(int(s.Size))), uint64(arena.Granule)
		if elf.ST_TYPE(s.Info) == elf.STT_TLS {
			size, align = s.Size+arena.Granule+64, 64
		}
		header := data[table+uint64(index)*headerSize:]
		binary.LittleEndian.PutUint64(header[sizeField:], size)
		binary.LittleEndian.PutUint64(header[alignField:], max(align, o.file.Sections[index].Addralign))
	}
	return data
}

func paddedSize(size int) int { return (size + 2*arena.Granule - 1) / arena.Granule * arena.Granule }

// A reach is the set of symbols that some code refers to, directly or not.
type reach struct {
	variables []*elf.Symbol
	undefined []string
}

func (o *Object) reach(symbols ...string) reach {
	var r reach
	var queue []elf.SectionIndex
	for _, symbol := range symbols {
		queue = append(queue, o.sections[symbol])
	}
	seen, undefined := map[elf.SectionIndex]bool{}, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		if v := o.variables[queue[0]]; v != nil {
			r.variables = append(r.variables, v)
		}
		for _, s := range o.uses[queue[0]] {
			if s.Section != elf.SHN_UNDEF {
				queue = append(queue, s.Section)
			} else if elf.ST_TYPE(s.Info) != elf.STT_TLS {
				undefined[s.Name] = true
			}
		}
	}
	r.undefined = slices.Sorted(maps.Keys(undefined))
	return r
}

// DynamicallyInitialized returns the symbol of a variable that needs code to run before any kernel, or "".
func (o *Object) DynamicallyInitialized() string {
	for _, s := range o.symbols {
		if !strings.HasPrefix(s.Name, "_GLOBAL__sub_I_") {
			continue
		}
		r := o.reach(s.Name)
		if slices.Contains(r.undefined, "__cxa_atexit") {
			continue // It may only be noting an empty destructor.
		}
		for _, v := range r.variables {
			if !strings.HasPrefix(v.Name, "_ZGV") {
				return v.Name
			}
		}
	}
	return ""
}
