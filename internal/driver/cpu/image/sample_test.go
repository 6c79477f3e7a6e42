package image

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver/cpu/rewrite"
)

var linkedFixtures = []string{"linked.elf", "packed.elf"}

const sampleBase = 1 << 40

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return data
}

func sampleObject(t testing.TB) *Object {
	t.Helper()
	o, err := ParseObject(fixture(t, "object.elf"))
	require.NoError(t, err)
	return o
}

func describe(o *Object, linked []byte) (*Image, error) {
	return New(o, linked, map[string]bool{"counts": false, "cursor": true}, []string{"counts"})
}

func resolveAll(names []string) ([]uint64, error) {
	return slices.Repeat([]uint64{1 << 50}, len(names)), nil
}

// inlinedCall returns the first offset in the sample's kernel that has two lines.
func inlinedCall(t testing.TB, m *Image) int {
	t.Helper()
	offset := m.Kernels[0].Function
	for ; len(m.Lines(offset)) < 2; offset++ {
		require.Less(t, offset, m.Size)
	}
	return offset
}

// A seed that is refused early would leave the rest of the loader unfuzzed.
func TestSampleIsReadToTheEnd(t *testing.T) {
	o := sampleObject(t)
	assert.Equal(t, "late", o.DynamicallyInitialized())
	for _, name := range linkedFixtures {
		m, err := describe(o, fixture(t, name))
		require.NoError(t, err, name)
		require.Len(t, m.Kernels, 1)
		k := m.Kernels[0]
		assert.Equal(t, "k(int* out, Pair p)", k.String())
		assert.Equal(t, 64, k.MaxThreads)
		assert.Equal(t, []Range{{Name: "tile", Size: 16}}, k.Shared)
		assert.Equal(t, []string{"_Z8importedi"}, m.Imports)
		assert.Equal(t, []rewrite.Position{{File: "sample.cc", Line: 10}, {File: "sample.cc", Line: 15}}, m.Lines(inlinedCall(t, m)))

		memory := make([]byte, m.Size)
		_, err = m.Load(memory, sampleBase, resolveAll)
		require.NoError(t, err)
		require.Len(t, m.Globals, 2)
		counts, cursor := m.Globals[0], m.Globals[1]
		assert.Equal(t, []string{"counts"}, counts.Aliases)
		assert.Equal(t, sampleBase+uint64(counts.Offset)+4, binary.LittleEndian.Uint64(memory[cursor.Offset:]))
	}
}

// A specimen is a fixture to be damaged.
type specimen struct {
	*elf.File
	data []byte
}

func specimenOf(t *testing.T, name string) specimen {
	data := fixture(t, name)
	f, err := elf.NewFile(bytes.NewReader(data))
	require.NoError(t, err)
	return specimen{f, data}
}

func (s specimen) with(offset uint64, words ...uint64) []byte {
	data := slices.Clone(s.data)
	for i, word := range words {
		binary.LittleEndian.PutUint64(data[int(offset)+8*i:], word)
	}
	return data
}

func (s specimen) header(section string) uint64 {
	return binary.LittleEndian.Uint64(s.data[40:]) + 64*uint64(slices.Index(s.Sections, s.Section(section)))
}

// symbol returns where the file has the symbol's record, and what the symbol names.
func (s specimen) symbol(t *testing.T, name string) (record, contents uint64) {
	symbols, err := s.Symbols()
	require.NoError(t, err)
	i := slices.IndexFunc(symbols, func(symbol elf.Symbol) bool { return symbol.Name == name })
	require.GreaterOrEqual(t, i, 0, name)
	section := s.Sections[symbols[i].Section]
	return s.Section(".symtab").Offset + 24*uint64(i+1), section.Offset + symbols[i].Value - section.Addr
}

func TestDamagedObjectsAreRefused(t *testing.T) {
	const table = ".rela.data.rel.cursor"
	s := specimenOf(t, "object.elf")
	for want, data := range map[string][]byte{
		"lies outside the file": s.with(s.header(table)+32, 1<<40),
		"relocates section 999": s.with(s.header(table)+40, 999<<32),
		"refers to symbol 999":  s.with(s.Section(table).Offset+8, 999<<32),
	} {
		_, err := ParseObject(data)
		assert.ErrorContains(t, err, want)
	}
}

func TestDamagedProgramsAreRefused(t *testing.T) {
	const dataSegment, far = 64 + 56, 1 << 20
	o, s := sampleObject(t), specimenOf(t, "packed.elf")
	relocations, packed := s.SectionByType(elf.SHT_RELA), s.SectionByType(sectionRELR)
	counts, _ := s.symbol(t, "counts")
	record, entry := s.symbol(t, "_ZL17__gocuda_entry_0_")
	for _, c := range []struct {
		want string
		data []byte
	}{
		{"segment lies outside", s.with(dataSegment+16, math.MaxUint64)},
		{"segment lies outside", s.with(dataSegment+32, far, far)},
		{"the limit is 2147483647", s.with(dataSegment+16, 1<<31)},
		{"refers to symbol 999", s.with(relocations.Offset+8, 999<<32)},
		{"a relocation lies outside", s.with(relocations.Offset, far)},
		{"a relocation lies outside", s.with(packed.Offset, far)},
		{"table of relocations lies outside", s.with(s.header(packed.Name)+16, far)},
		{".data.rel.ro lies outside", s.with(s.header(".data.rel.ro")+16, far)},
		{"variable counts lies outside", s.with(counts+8, far)},
		{"does not describe a kernel", s.with(record+8, far)},
		{"does not describe a kernel", s.with(record+16, 8)},
		{"does not describe a kernel", s.with(entry+8, far)},
		{"does not describe a kernel", s.with(entry+8, 0)},
		{"does not describe a kernel", s.with(entry+16, 4)},
	} {
		_, err := describe(o, c.data)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestDebugInformationThatEndsWithinANumber(t *testing.T) {
	o, s := sampleObject(t), specimenOf(t, "linked.elf")
	sound, err := describe(o, s.data)
	require.NoError(t, err)
	offset, info := inlinedCall(t, sound), s.Section(".debug_info")
	data := slices.Clone(s.data)
	data[info.Offset+info.Size-1] = 0x80

	_, err = describe(o, data)
	require.ErrorContains(t, err, "ends within an entry")
	assert.Equal(t, sound.Lines(offset), (&Image{linked: data}).Lines(offset))
}

func TestSlotsOverruleDebugInformation(t *testing.T) {
	s := specimenOf(t, "linked.elf")
	_, entry := s.symbol(t, "_ZL17__gocuda_entry_0_")
	m, err := describe(sampleObject(t), s.with(entry+entryHeaderSize, 0))
	require.NoError(t, err)
	assert.Zero(t, m.Kernels[0].Params[0].Type.Size)
}
