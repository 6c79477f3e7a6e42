package signature

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/cubin"
	"github.com/gocudacore/cuda/internal/object/cubin/cubintest"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// The codes of abbreviations, each with its attributes.
const (
	aUnit      = 1 + iota // children
	aKernel               // symbol, children
	aParameter            // type
	aFloat                // nothing
	aStruct               // size, children
	aField                // type
	aBase                 // type
	aPointer              // type
	aConst                // type
	anArray               // type, children
	anAxis                // count
	aTypedef              // name in .debug_str, type
)

var abbreviations = []byte{
	aUnit, 0x11, 1, 0, 0,
	aKernel, 0x2e, 1, 0x6e, 0x08, 0, 0,
	aParameter, 0x05, 0, 0x49, 0x13, 0, 0,
	aFloat, 0x24, 0, 0x0b, 0x21, 4, 0x3e, 0x21, 4, 0, 0,
	aStruct, 0x13, 1, 0x0b, 0x0b, 0, 0,
	aField, 0x0d, 0, 0x49, 0x13, 0, 0,
	aBase, 0x1c, 0, 0x49, 0x13, 0, 0,
	aPointer, 0x0f, 0, 0x49, 0x13, 0, 0,
	aConst, 0x26, 0, 0x49, 0x13, 0, 0,
	anArray, 0x01, 1, 0x49, 0x13, 0, 0,
	anAxis, 0x21, 0, 0x37, 0x0b, 0, 0,
	aTypedef, 0x16, 0, 0x03, 0x0e, 0x49, 0x13, 0, 0,
	0,
}

// entries is the start of a .debug_info section. Its methods return the offset of what they add.
type entries []byte

func newEntries() *entries { return &entries{0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, aUnit} }

func (e *entries) add(data ...byte) int {
	*e = append(*e, data...)
	return len(*e) - len(data)
}

func (e *entries) refer(code byte, offset int) int {
	return e.add(binary.LittleEndian.AppendUint32([]byte{code}, uint32(offset))...)
}

// holding adds a struct of 4 bytes whose fields or bases all lie at 0.
func (e *entries) holding(code byte, types ...int) int {
	start := e.add(aStruct, 4)
	for _, offset := range types {
		e.refer(code, offset)
	}
	e.add(0)
	return start
}

// taking ends the section with a kernel k that has those parameters.
func (e *entries) taking(types ...int) []byte {
	e.add(aKernel, 'k', 0)
	for _, offset := range types {
		e.refer(aParameter, offset)
	}
	e.add(0, 0)
	binary.LittleEndian.PutUint32(*e, uint32(len(*e)-4))
	return *e
}

// debugCubin has a kernel k, of which only the DWARF says anything.
func debugCubin(abbreviations, info, names []byte) []byte {
	symbol, _ := binary.Append(nil, binary.LittleEndian, elf.Sym64{Info: byte(elf.STT_FUNC), Other: 0x10, Shndx: 1})
	return cubintest.Build(
		cubintest.Section{Name: ".strtab", Type: elf.SHT_STRTAB, Data: []byte("k\x00")},
		cubintest.Section{Name: ".symtab", Type: elf.SHT_SYMTAB, Link: 2, Data: symbol},
		cubintest.Section{Name: ".debug_abbrev", Type: elf.SHT_PROGBITS, Data: abbreviations},
		cubintest.Section{Name: ".debug_info", Type: elf.SHT_PROGBITS, Data: info},
		cubintest.Section{Name: ".debug_str", Type: elf.SHT_PROGBITS, Data: names},
	)
}

func readBounded(t *testing.T, data []byte) (kernels []ctype.Kernel, err error) {
	t.Helper()
	var globals []ctype.Global
	if fuzztest.Bounded(t, len(data), func() { kernels, globals, err = FromDebug(data) }); err != nil {
		fuzztest.Refused(t, err)
	}
	requireUsable(t, kernels, globals)
	return kernels, err
}

func TestTypesBeyondTheLimitsKeepTheirSize(t *testing.T) {
	kindOf := func(levels int, wrap func(e *entries, inner int) int) string {
		e := newEntries()
		offset := e.add(aFloat)
		for range levels {
			offset = wrap(e, offset)
		}
		kernels, err := readBounded(t, debugCubin(abbreviations, e.taking(offset), nil))
		require.NoError(t, err)
		return fmt.Sprint(kernels[0].Params[0].Type.Kind, kernels[0].Params[0].Type.Size)
	}
	nest := func(e *entries, inner int) int { return e.holding(aField, inner) }
	double := func(e *entries, inner int) int { return e.holding(aField, inner, inner) }
	point := func(e *entries, inner int) int { return e.refer(aPointer, inner) }
	itself := func(e *entries, _ int) int { return e.refer(aPointer, len(*e)) }
	assert.Equal(t, "struct4", kindOf(ctype.MaxDepth-1, nest))
	assert.Equal(t, "opaque4", kindOf(ctype.MaxDepth, nest))
	assert.Equal(t, "struct4", kindOf(15, double))
	assert.Equal(t, "opaque4", kindOf(16, double))
	assert.Equal(t, "opaque4", kindOf(60, double))
	assert.Equal(t, "opaque8", kindOf(100_000, point))
	assert.Equal(t, "pointer8", kindOf(1, itself))
}

func TestCostlyDebugInformationIsRefused(t *testing.T) {
	const n = 3000
	repeated := func(count int, add func() int) (offsets []int) {
		for range count {
			offsets = append(offsets, add())
		}
		return offsets
	}
	var data []byte
	for name, build := range map[string]func(e *entries) []byte{
		"structs declared within each other": func(e *entries) []byte {
			structs := repeated(n, func() int { return e.add(aStruct, 4) })
			e.add(make([]byte, n)...)
			return debugCubin(abbreviations, e.taking(structs...), nil)
		},
		"many heirs of one large base": func(e *entries) []byte {
			large := e.holding(aField, slices.Repeat([]int{e.add(aFloat)}, n)...)
			return debugCubin(abbreviations, e.taking(repeated(n, func() int { return e.holding(aBase, large) })...), nil)
		},
		"many uses of one large type": func(e *entries) []byte {
			large := e.holding(aField, slices.Repeat([]int{e.add(aFloat)}, n)...)
			return debugCubin(abbreviations, e.taking(repeated(n, func() int { return e.refer(aConst, large) })...), nil)
		},
		"many uses of one long name": func(e *entries) []byte {
			e.add(bytes.Repeat([]byte{aTypedef, 0, 0, 0, 0, 0, 0, 0, 0}, n)...)
			return debugCubin(abbreviations, e.taking(), []byte(strings.Repeat("n", 10*n)+"\x00"))
		},
		"attributes that take no room": func(e *entries) []byte {
			e.add(bytes.Repeat([]byte{99}, n)...)
			flags := slices.Concat([]byte{99, 0x24, 0}, bytes.Repeat([]byte{0x3f, 0x19}, n), []byte{0, 0})
			return debugCubin(append(flags, abbreviations...), e.taking(), nil)
		},
		"many units": func(e *entries) []byte {
			return debugCubin(slices.Concat(abbreviations, make([]byte, n)), bytes.Repeat(e.taking(), n), nil)
		},
	} {
		data = build(newEntries())
		_, err := readBounded(t, data)
		require.ErrorIs(t, err, errTooMuchWork, name)
	}
	kernels, _, err := FromImage(object.Cubin, data)
	require.NoError(t, err)
	assert.Equal(t, []string{"k(...)"}, spellKernels(kernels), "the image can still be used")
}

func TestLimitOnReads(t *testing.T) {
	// Each entry is one byte, and there are more than the fixed allowance could give one further read each.
	read := func(readsPerByte int) error {
		e := newEntries()
		e.add(bytes.Repeat([]byte{99}, freeWork+2000)...)
		flags := slices.Concat([]byte{99, 0x24, 0}, bytes.Repeat([]byte{0x3f, 0x19}, readsPerByte-1), []byte{0, 0})
		_, err := readBounded(t, debugCubin(append(flags, abbreviations...), e.taking(), nil))
		return err
	}
	require.NoError(t, read(8))
	require.ErrorIs(t, read(9), errTooMuchWork)
}

func TestFatbinOfManyMembers(t *testing.T) {
	const members = 30_000
	data := slices.Clone(objectFixture(t, "fill.fatbin")[:16])
	for i := range members {
		text := fmt.Sprintf(".version 8.0 .target sm_80 .entry k%d {}", i)
		header := make([]byte, 64)
		header[0], header[4], header[8] = 1, byte(len(header)), byte(len(text))
		data = append(append(data, header...), text...)
	}
	binary.LittleEndian.PutUint64(data[8:], uint64(len(data)-16))
	fuzztest.Bounded(t, len(data), func() {
		kernels, _, err := FromImage(object.Fatbin, data)
		require.NoError(t, err)
		assert.Len(t, kernels, members)
	})
}

func fuzzImages(f *testing.F, seeds ...[]byte) {
	for _, data := range seeds {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var code *object.Code
		var err error
		if fuzztest.Bounded(t, len(data), func() { code, err = ParseCode(data) }); err != nil {
			fuzztest.Refused(t, err)
			return
		}
		for _, img := range code.Images {
			requireUsable(t, img.Kernels, img.Globals)
		}
		written, err := code.Marshal()
		if err != nil {
			require.ErrorContains(t, err, fmt.Sprint("the limit is ", ctype.MaxParamSize))
			return
		}
		again, err := ParseCode(written)
		require.NoError(t, err)
		require.Equal(t, spellKernels(code.Images[0].Kernels), spellKernels(again.Images[0].Kernels))
	})
}

func FuzzFromBinary(f *testing.F) {
	fuzzImages(f, objectFixture(f, "fill12.cubin"), objectFixture(f, "fill.fatbin"))
}

func FuzzFromPTX(f *testing.F) {
	const header = ".version 8.0 .target sm_80 "
	fuzzImages(f, fixture(f, "real.ptx"),
		[]byte(header+".entry _Z1k1SPf(.param .align 8 .b8 s[24], .param .u64 .ptr .align 4 p) {}"),
		[]byte(header+".global .v4 .f32 a[2][0x3] = {1}, b; .const .f16 h; .entry k(.param .s8 c) {}"))
}

// FuzzDWARF has the three sections to itself, and starts from a few entries, so that most changes alter a type.
func FuzzDWARF(f *testing.F) {
	e := newEntries()
	float := e.add(aFloat)
	row := e.refer(anArray, e.refer(aConst, float))
	e.add(anAxis, 1, 0)
	named := e.add(aTypedef, 0, 0, 0, 0, byte(row), 0, 0, 0)
	f.Add(abbreviations, e.taking(e.refer(aPointer, e.holding(aBase, e.holding(aField, named))), float), []byte("float2\x00"))
	f.Fuzz(func(t *testing.T, abbreviations, info, names []byte) {
		if info = slices.Clone(info); len(info) >= 4 {
			binary.LittleEndian.PutUint32(info, uint32(len(info)-4))
		}
		if kernels, err := readBounded(t, debugCubin(abbreviations, info, names)); err == nil {
			require.Len(t, kernels, 1)
		}
	})
}

// FuzzFromDebug changes the DWARF that NVRTC wrote, which can alter types but not what the cubin has.
func FuzzFromDebug(f *testing.F) {
	whole := fixture(f, "debug13.cubin")
	file, err := cubin.Parse(whole)
	require.NoError(f, err)
	info := file.Section(".debug_info")
	start := bytes.Index(whole, info)
	want, _, err := FromDebug(whole)
	require.NoError(f, err)
	f.Add(uint16(0), []byte{})
	f.Add(uint16(len(info)-40), bytes.Repeat([]byte{0xff}, 40))
	f.Fuzz(func(t *testing.T, offset uint16, patch []byte) {
		data := slices.Clone(whole)
		copy(data[start+int(offset)%len(info):start+len(info)], patch)
		if kernels, err := readBounded(t, data); err == nil {
			require.True(t, slices.EqualFunc(want, kernels, func(a, b ctype.Kernel) bool {
				return a.Symbol == b.Symbol && slices.EqualFunc(a.Params, b.Params, func(p, q ctype.Param) bool { return p.Type.Size == q.Type.Size })
			}))
		}
	})
}

// FuzzSymbol describes a kernel by a symbol, and looks it up by any name.
func FuzzSymbol(f *testing.F) {
	kernels, _, err := FromImage(object.PTX, fixture(f, "real.ptx"))
	require.NoError(f, err)
	for _, k := range kernels {
		f.Add(k.Symbol, k.String())
		f.Add("__nv_static_3_abc_"+k.Symbol, "& ::"+k.Name)
	}
	f.Fuzz(func(t *testing.T, symbol, name string) {
		fuzztest.Bounded(t, len(symbol)+len(name), func() {
			k := FromSymbol(symbol)
			requireUsable(t, []ctype.Kernel{k}, nil)
			for _, own := range []string{k.Name, k.Symbol, k.String()} {
				_, err := FindKernel([]ctype.Kernel{k}, own)
				require.NoError(t, err)
			}
			if _, err := FindKernel(append(slices.Clip(kernels), k), name); err != nil {
				fuzztest.Refused(t, err)
			}
		})
	})
}

// requireUsable checks that each type is valid, and has a Go form of its size.
func requireUsable(t *testing.T, kernels []ctype.Kernel, globals []ctype.Global) {
	check := func(c *ctype.Type) {
		require.NoError(t, c.Validate())
		elem, shape := dtype.FromC(c)
		size := elem.Size()
		for _, n := range shape {
			size *= n
		}
		require.Equal(t, c.Size, size)
	}
	for _, k := range kernels {
		for _, p := range k.Params {
			check(p.Type)
		}
	}
	for _, g := range globals {
		check(g.Type)
	}
}
