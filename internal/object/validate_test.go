package object

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/cubin/cubintest"
	"github.com/gocudacore/cuda/internal/object/ptx"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

var plainImages = map[string]Image{
	"fill13.cubin":  {Format: Cubin, Arch: "sm_90"},
	"fill13a.cubin": {Format: Cubin, Arch: "sm_90a"},
	"fill12.cubin":  {Format: Cubin, Arch: "sm_90a"},
	"fill.ptx":      {Format: PTX, Arch: "compute_80"},
	"fill.fatbin":   {Format: Fatbin},
	"packed.fatbin": {Format: Fatbin},
	"fill.ltoir":    {Format: LTOIR},
}

func TestParsePlain(t *testing.T) {
	for name, want := range plainImages {
		want.Data = fixture(t, name)
		got, err := Parse(want.Data)
		require.NoError(t, err, name)
		assert.Equal(t, []Image{want}, got.Images, name)
		require.NoError(t, Validate(want), name)
	}
}

func TestEveryPrefixOfABinaryIsRefused(t *testing.T) {
	for name, img := range plainImages {
		if img.Format != Cubin && img.Format != Fatbin {
			continue
		}
		data := fixture(t, name)
		for n := range data {
			img.Data = data[:n]
			require.ErrorIs(t, Validate(img), errclass.ErrInvalid, "%s cut to %d bytes", name, n)
		}
	}
}

func TestPTXCutWithinADeclarationIsRefused(t *testing.T) {
	text := string(fixture(t, "fill.ptx"))
	for n := range text {
		if _, err := Parse([]byte(text[:n])); err != nil {
			require.ErrorIs(t, err, errclass.ErrInvalid)
			continue
		}
		// What is accepted must end, but for comments, where a declaration does.
		lines := slices.DeleteFunc(strings.Split(text[:n], "\n"), func(line string) bool {
			line = strings.TrimSpace(line)
			return line == "" || strings.HasPrefix(line, "//")
		})
		require.Contains(t, []string{"}", ".global .align 4 .u32 calls;", "\t.file\t1 \"/sample.cu\""}, lines[len(lines)-1], "cut to %d bytes", n)
	}
}

func TestPTXAsEditorsSaveIt(t *testing.T) {
	want := fixture(t, "fill.ptx")
	wide := func(order binary.AppendByteOrder, text string) (out []byte) {
		for _, unit := range utf16.Encode([]rune(text)) {
			out = order.AppendUint16(out, unit)
		}
		return out
	}
	crlf := strings.ReplaceAll(string(want), "\n", "\r\n")
	for name, data := range map[string][]byte{
		"mark":          []byte("\ufeff" + string(want)),
		"CRLF":          []byte(crlf),
		"CR":            bytes.ReplaceAll(want, []byte("\n"), []byte("\r")),
		"NUL":           append(slices.Clone(want), 0, 0),
		"UTF-16LE":      wide(binary.LittleEndian, "\ufeff"+crlf),
		"UTF-16BE":      wide(binary.BigEndian, "\ufeff"+crlf),
		"UTF-16LE bare": wide(binary.LittleEndian, crlf),
	} {
		got, err := Parse(data)
		require.NoError(t, err, name)
		assert.Equal(t, string(want), string(got.Images[0].Data), name)
	}
}

func TestInconsistentImagesAreRefused(t *testing.T) {
	const header = ".version 8.0\n.target sm_80\n.address_size 64\n"
	patched := func(name string, offset int, value ...byte) []byte {
		data := fixture(t, name)
		copy(data[offset:], value)
		return data
	}
	sections := int(binary.LittleEndian.Uint64(fixture(t, "fill13.cubin")[40:]))
	memberAt := bytes.Index(fixture(t, "fill.fatbin"), []byte("\x7fELF"))
	for want, data := range map[string][]byte{
		"not for a GPU":                patched("fill13.cubin", 18, 62, 0),
		"section names are in section": patched("fill13.cubin", 62, 200, 0),
		"a section takes":              patched("fill13.cubin", sections+64+32, 0, 0, 0, 0, 0, 0, 0, 0xff),
		"outside its string table":     patched("fill13.cubin", sections+64, 0xff, 0xff),
		"member 0 does not fit":        patched("fill.fatbin", 16+8, 0xff, 0xff),
		"member 0: it is truncated":    patched("fill.fatbin", memberAt+40, 0xff, 0xff),
		"NUL at offset":                []byte(header + "\x00.entry k() {}"),
		"declared and never defined":   []byte(header + ".func f();\n.entry k() { call f; }"),
		"defines no function":          []byte(header),
		"within a comment":             []byte(header + ".entry k() {} /* }"),
		"where a directive belongs":    []byte(header + ".entry k() {} }"),
		"no .target":                   []byte(".version 8.0\n.entry k() {}"),
		"32 bits":                      []byte(".version 8.0\n.target sm_80\n.address_size 32\n"),
	} {
		_, err := Parse(data)
		require.ErrorIs(t, err, errclass.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
	require.NoError(t, Validate(Image{Format: PTX, Arch: "compute_80", Data: []byte(header)}), "an empty program that we compiled")
	require.ErrorContains(t, Validate(Image{Format: "wasm"}), "format is unknown")
}

func TestOverlappingNamesAreRefused(t *testing.T) {
	// Each symbol's name is the same long run of the string table.
	withSymbols := func(count int) []byte {
		names := []byte(strings.Repeat("n", 1<<16) + "\x00")
		return cubintest.Build(cubintest.Section{Name: ".strtab", Type: elf.SHT_STRTAB, Data: names},
			cubintest.Section{Name: ".symtab", Type: elf.SHT_SYMTAB, Link: 2, Data: make([]byte, 24*count)})
	}
	_, err := Parse(withSymbols(15))
	require.NoError(t, err)
	for _, count := range []int{16, 1 << 18} {
		_, err = Parse(withSymbols(count))
		require.ErrorIs(t, err, errclass.ErrInvalid)
		require.ErrorContains(t, err, "more than 16 times its size")
	}
}

func TestDeepPTX(t *testing.T) {
	const header, depth = ".version 8.0\n.target sm_80\n", 1 << 20
	text := header + ".global .u8 a = " + strings.Repeat("{(", depth) + strings.Repeat(")}", depth) + ";" +
		".entry k() " + strings.Repeat("{", depth) + strings.Repeat("}", depth)
	fuzztest.Bounded(t, len(text), func() {
		_, err := Parse([]byte(text))
		require.NoError(t, err)
	})
}

// fuzzImage checks that Validate agrees with Parse, and that neither reads past the data.
func fuzzImage(f *testing.F, format Format) {
	for name, img := range plainImages {
		if img.Format == format {
			f.Add(fixture(f, name))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var err error
		if fuzztest.Bounded(t, len(data), func() { err = Validate(Image{Format: format, Data: slices.Clip(data)}) }); err != nil {
			require.ErrorIs(t, err, errclass.ErrInvalid)
			return
		}
		if format == PTX && !bytes.Equal(ptx.Normalize(data), data) {
			return // A carriage return can end a comment.
		}
		c, err := Parse(data)
		require.NoError(t, err)
		require.Equal(t, []Image{{Format: format, Arch: c.Images[0].Arch, Data: data}}, c.Images)
	})
}

func FuzzCubin(f *testing.F)  { fuzzImage(f, Cubin) }
func FuzzFatbin(f *testing.F) { fuzzImage(f, Fatbin) }
func FuzzPTX(f *testing.F)    { fuzzImage(f, PTX) }
