package cubin

import (
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"strings"
)

// A Kernel is an entry point.
type Kernel struct {
	Symbol string
	// Sizes has each parameter's size in bytes, if Described.
	Sizes     []int
	Described bool
}

// A Variable is an object in global or constant memory.
type Variable struct {
	Symbol string
	Size   int
}

// Kernels lists the entry points that the file defines.
func (f *File) Kernels() []Kernel {
	const otherEntry = 0x10
	info := make(map[string][]byte)
	for _, s := range f.sections {
		if name, ok := strings.CutPrefix(s.name, ".nv.info."); ok {
			info[name] = s.data
		}
	}
	var kernels []Kernel
	for _, s := range f.symbols {
		if elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Other&otherEntry == 0 || s.Shndx == uint16(elf.SHN_UNDEF) {
			continue
		}
		k := Kernel{Symbol: s.name}
		if data, ok := info[s.name]; ok {
			k.Sizes, k.Described = paramSizes(data)
			delete(info, s.name) // It describes one kernel, however many have its name.
		}
		kernels = append(kernels, k)
	}
	return kernels
}

// Variables lists the variables that the file defines.
func (f *File) Variables() []Variable {
	const typeDeviceObject = 13 // relocatable code's STT_OBJECT
	var variables []Variable
	for _, s := range f.symbols {
		kind := elf.ST_TYPE(s.Info)
		if kind != elf.STT_OBJECT && kind != typeDeviceObject || int(s.Shndx) >= len(f.sections) || s.Size > math.MaxInt {
			continue
		}
		home := f.sections[s.Shndx].name
		if home == ".nv.global" || home == ".nv.global.init" || home == ".nv.constant3" {
			variables = append(variables, Variable{s.name, int(s.Size)})
		}
	}
	return variables
}

// paramSizes reads a kernel's attributes. It gives up unless the parameters fill the space declared for them,
// so that a future way of describing them is never taken for an empty list.
func paramSizes(info []byte) ([]int, bool) {
	const (
		idParam      = 0x17
		idTotal      = 0x19
		idLargeParam = 0x45
	)
	all, err := attributes(info)
	if err != nil {
		return nil, false
	}
	byOrdinal := make(map[int]int)
	total, end := 0, 0
	for _, a := range all {
		switch {
		case a.id == idTotal && len(a.value) >= 2:
			total = int(le.Uint16(a.value))
		case (a.id == idParam || a.id == idLargeParam) && len(a.value) >= 12:
			size := int(le.Uint32(a.value[8:]) >> 18)
			if a.id == idLargeParam {
				size = int(le.Uint16(a.value[8:]))
			}
			byOrdinal[int(le.Uint16(a.value[4:]))] = size
			end = max(end, int(le.Uint16(a.value[6:]))+size)
		}
	}
	sizes := make([]int, len(byOrdinal))
	for i := range sizes {
		if sizes[i] = byOrdinal[i]; sizes[i] == 0 {
			return nil, false
		}
	}
	if end != total {
		return nil, false
	}
	return sizes, true
}

type attribute struct {
	id    byte
	value []byte
}

// attributes splits a section of records: a format, an identifier, and two bytes that are the value or its length.
func attributes(data []byte) ([]attribute, error) {
	const formatSized = 4
	var all []attribute
	for len(data) > 0 {
		if len(data) < 4 {
			return nil, errors.New("an attribute is cut short")
		}
		a, size := attribute{data[1], data[2:4]}, 4
		if data[0] == formatSized {
			if size += int(le.Uint16(a.value)); size > len(data) {
				return nil, fmt.Errorf("attribute %#x is cut short", a.id)
			}
			a.value = data[4:size]
		}
		all, data = append(all, a), data[size:]
	}
	return all, nil
}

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
