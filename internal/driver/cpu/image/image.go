// Package image reads what the host compiler made of a CUDA source, and loads it.
//
// It is its own loader, in place of dlopen, so that code and variables lie in the arena: there the host and
// other programs' kernels reach them by address, and their bounds are checked like any allocation's.
package image

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// An Image is a compiled program. Its addresses count from where it is loaded.
type Image struct {
	Kernels []Kernel
	Globals []Global
	// Log holds the compiler's warnings.
	Log string
	// Size is how much memory it takes.
	Size int
	// Data is what kernels may touch, and Padding, which overrides it, what lies after each variable.
	Data, Padding []Range
	// Imports are the functions that its kernels need from the worker.
	Imports []string

	linked []byte
}

// A Range is a named or unnamed run of bytes.
type Range struct {
	Name         string `json:",omitempty"`
	Offset, Size int
}

// A Kernel is a __global__ function.
type Kernel struct {
	ctype.Kernel
	// Thunk calls Function with the arguments in a block.
	Function, Thunk int
	Slots           []driver.Slot
	// MaxThreads is from __launch_bounds__, or 0.
	MaxThreads int
	// Shared holds the __shared__ variables that it can reach, placed from the start of static shared memory.
	Shared []Range
}

// StaticShared is the size of the kernel's __shared__ variables.
func (k *Kernel) StaticShared() (bytes int) {
	for _, v := range k.Shared {
		bytes += v.Size
	}
	return bytes
}

// A Global is a device variable.
type Global struct {
	ctype.Global
	Offset, Size int
	Managed      bool
}

// Marshal returns the form that Unmarshal reads.
func (m *Image) Marshal() ([]byte, error) {
	header, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return bytes.Join([][]byte{header, m.linked}, []byte{0}), nil
}

// Unmarshal keeps data.
func Unmarshal(data []byte) (*Image, error) {
	header, linked, _ := bytes.Cut(data, []byte{0})
	m := &Image{linked: linked}
	return m, json.Unmarshal(header, m)
}

// The names under which a Resolver gives the starts of shared memory.
const (
	staticShared  = "static shared"
	dynamicShared = "dynamic shared"
)

// A Resolver returns the address of each name, or 0. For a thread-local name it returns the distance from the
// thread pointer.
type Resolver func(names []string) ([]uint64, error)

// A Segment is loaded memory that is not to be written.
type Segment struct {
	Offset, Size int
	Executable   bool
}

// An UndefinedError names a function or variable that a kernel needs and nothing defines.
type UndefinedError struct{ Symbol string }

func (e *UndefinedError) Error() string { return "undefined symbol " + e.Symbol }

// Load puts the image into memory, which has m.Size bytes and lies at the address base.
func (m *Image) Load(memory []byte, base uint64, resolve Resolver) ([]Segment, error) {
	f, err := open(m.linked)
	if err != nil {
		return nil, err
	}
	names := append([]string{staticShared, dynamicShared, "threadIdx", "blockIdx", "blockDim", "gridDim"}, m.Imports...)
	values, err := resolve(names)
	if err != nil {
		return nil, err
	}
	imports := make(map[string]uint64, len(names))
	for i, name := range names {
		if imports[name] = values[i]; values[i] == 0 {
			return nil, &UndefinedError{Symbol: name}
		}
	}
	clear(memory)
	return place(f, memory, len(memory), base, imports)
}

// memorySize also returns the end of what the file has bytes for.
func memorySize(f *elf.File) (size, filled int) {
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD {
			if size = max(size, int(p.Vaddr+p.Memsz)); p.Filesz > 0 {
				filled = max(filled, int(p.Vaddr+p.Filesz))
			}
		}
	}
	return size, filled
}

// place fills memory, which may stop short of the image's size where only zeros follow.
func place(f *elf.File, memory []byte, size int, base uint64, imports map[string]uint64) ([]Segment, error) {
	var segments []Segment
	for _, p := range f.Progs {
		if p.Type != elf.PT_LOAD || p.Filesz == 0 {
			continue
		}
		if !within(p.Vaddr, p.Filesz, len(memory)) || !within(p.Vaddr, p.Memsz, size) {
			return nil, outside("a segment")
		}
		if _, err := p.ReadAt(memory[p.Vaddr:p.Vaddr+p.Filesz], 0); err != nil {
			return nil, err
		}
		if p.Flags&elf.PF_W == 0 {
			segments = append(segments, Segment{Offset: int(p.Vaddr), Size: int(p.Memsz), Executable: p.Flags&elf.PF_X != 0})
		}
	}
	symbols, err := f.DynamicSymbols()
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return nil, err
	}
	l := linker{memory: memory, base: base, imports: imports, symbols: append([]elf.Symbol{{Section: elf.SHN_ABS}}, symbols...)}
	for _, section := range f.Sections {
		if err := l.relocate(section); err != nil {
			return nil, err
		}
	}
	return segments, nil
}

type linker struct {
	memory  []byte
	base    uint64
	imports map[string]uint64
	symbols []elf.Symbol
}

// sectionRELR holds relative relocations in the packed form that some distributions' linkers default to.
const sectionRELR elf.SectionType = 19

func (l *linker) relocate(section *elf.Section) error {
	if section.Type == sectionRELR {
		if !within(section.Addr, section.Size, len(l.memory)) {
			return outside("a table of relocations")
		}
		return l.relocatePacked(l.memory[section.Addr:][:section.Size])
	}
	relocations, err := readRelocations(section, len(l.symbols))
	if err != nil {
		return err
	}
	for _, r := range relocations {
		symbol := l.symbols[elf.R_SYM64(r.Info)]
		value, imported := l.imports[symbol.Name]
		defined := symbol.Section != elf.SHN_UNDEF
		// The two architectures' numbers do not overlap, except for NONE.
		switch kind := elf.R_TYPE64(r.Info); kind {
		case uint32(elf.R_X86_64_NONE):
			continue
		case uint32(elf.R_X86_64_RELATIVE), uint32(elf.R_X86_64_64), uint32(elf.R_X86_64_GLOB_DAT), uint32(elf.R_X86_64_JMP_SLOT),
			uint32(elf.R_AARCH64_RELATIVE), uint32(elf.R_AARCH64_ABS64), uint32(elf.R_AARCH64_GLOB_DAT), uint32(elf.R_AARCH64_JUMP_SLOT):
			if defined {
				value = l.base + symbol.Value
			}
		case uint32(elf.R_X86_64_TPOFF64), uint32(elf.R_AARCH64_TLS_TPREL64):
			if defined {
				value = l.imports[staticShared] + symbol.Value
			} else if !imported {
				value = l.imports[dynamicShared]
			}
		default:
			return fmt.Errorf("the linker left a relocation of type %d for %q", kind, symbol.Name)
		}
		if !within(r.Off, 8, len(l.memory)) {
			return outside("a relocation")
		}
		binary.LittleEndian.PutUint64(l.memory[r.Off:], value+uint64(r.Addend))
	}
	return nil
}

// relocatePacked reads words that are each an address or, if odd, a bitmap of the 63 words that come next.
func (l *linker) relocatePacked(words []byte) (err error) {
	add := func(at uint64) {
		if !within(at, 8, len(l.memory)) {
			err = outside("a relocation")
			return
		}
		binary.LittleEndian.PutUint64(l.memory[at:], binary.LittleEndian.Uint64(l.memory[at:])+l.base)
	}
	var next uint64
	for ; len(words) >= 8 && err == nil; words = words[8:] {
		word := binary.LittleEndian.Uint64(words)
		if word&1 == 0 {
			add(word)
			next = word + 8
			continue
		}
		for bit := range uint64(63) {
			if word>>(bit+1)&1 != 0 {
				add(next + 8*bit)
			}
		}
		next += 8 * 63
	}
	return err
}

// readRelocations is given the number of symbols, counting the null one.
func readRelocations(section *elf.Section, symbols int) ([]elf.Rela64, error) {
	if section.Type != elf.SHT_RELA {
		return nil, nil
	}
	relocations := make([]elf.Rela64, section.Size/uint64(binary.Size(elf.Rela64{})))
	if err := binary.Read(section.Open(), binary.LittleEndian, relocations); err != nil {
		return nil, err
	}
	for _, r := range relocations {
		if index := elf.R_SYM64(r.Info); uint64(index) >= uint64(symbols) {
			return nil, fmt.Errorf("a relocation refers to symbol %d of %d", index, symbols)
		}
	}
	return relocations, nil
}

func outside(what string) error { return fmt.Errorf("%.200s lies outside the program's memory", what) }
