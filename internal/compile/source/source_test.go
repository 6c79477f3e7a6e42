package source

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
)

const sample = "// π ≈ 3 𝛑\n#define TWO \\\n 2\n__global__ void k() {}\n"

func TestEncodings(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	for name, saved := range map[string]string{
		"mark":             "\ufeff" + sample,
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(sample, "\n", "\r"),
		"converted twice":  strings.ReplaceAll(crlf, "\n", "\r\n"),
		"Ctrl-Z":           crlf + "\x1a",
		"UTF-16LE":         wide("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16BE":         wide("\ufeff"+sample, binary.BigEndian),
		"joined with mark": strings.Replace(sample, "\n#", "\n\ufeff#", 1),
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "disk.h"), []byte(saved), 0o600))
		u, err := PrepareFS(object.Source{Text: saved, IncludeDirs: []string{dir}, Headers: map[string]string{
			"memory.h": saved, "all.h": "#include <disk.h>\n#include <embedded.h>",
		}}, fstest.MapFS{"embedded.h": {Data: []byte(saved)}})
		require.NoError(t, err, name)
		assert.Equal(t, []string{sample, sample, sample, sample}, []string{u.Text, u.Headers["memory.h"], u.Headers["disk.h"], u.Headers["embedded.h"]}, name)
	}
	const latin1 = "// caf\xe9\nint a;\n"
	for saved, want := range map[string]string{
		latin1:            latin1,
		"\ufeff" + latin1: latin1,
		// Half a character is left for the compiler to report.
		wide("\ufeff"+sample, binary.LittleEndian) + "x": sample + "\ufffd",
	} {
		text, err := Normalize("", saved)
		require.NoError(t, err)
		assert.Equal(t, want, text)
	}
}

func TestWideTextNeedsTheMarkOfUTF16(t *testing.T) {
	for name, saved := range map[string]string{
		"UTF-16LE": wide(sample, binary.LittleEndian),
		"UTF-16BE": wide(sample, binary.BigEndian),
		"UTF-32LE": "\xff\xfe\x00\x00k\x00\x00\x00",
		"UTF-32BE": "\x00\x00\xfe\xff\x00\x00\x00k",
	} {
		_, err := Prepare(object.Source{Text: saved})
		require.ErrorIs(t, err, errclass.ErrInvalid, name)
		assert.Regexp(t, "NUL byte on line 1.*UTF-8", err, name)
	}
}

func TestRefusals(t *testing.T) {
	for want, src := range map[string]object.Source{
		"NUL byte on line 2":   {Text: "int a;\nint\x00 b;"},
		"header a.h has a NUL": {Text: sample, Headers: map[string]string{"a.h": "abc\x00def"}},
		"is empty":             {Text: "\ufeff \r\n"},
		"source's name":        {Text: sample, Name: "a\"\n#error"},
		"leading dash":         {Text: sample, Name: "-o k.cu"},
		"header name":          {Text: sample, Headers: map[string]string{"": "x"}},
		"both named a.h":       {Text: sample, Headers: map[string]string{"a.h": "x", "./a.h": "y"}},
		"C identifier":         {Text: sample, Defines: map[string]string{"A=1 -G": ""}},
		"one line":             {Text: sample, Defines: map[string]string{"A": "1\n#error"}},
		"cannot instantiate":   {Text: sample, Instantiate: []string{" "}},
		"is a file":            {Text: sample, IncludeDirs: []string{"source.go"}},
		"needs a value":        {Text: sample, Flags: []string{"-include"}},
	} {
		_, err := Prepare(src)
		require.ErrorIs(t, err, errclass.ErrInvalid, want)
		assert.Contains(t, err.Error(), want)
	}
}

func TestScan(t *testing.T) {
	includes, computed := Scan("#include <a>\n  # include\"b\" // c\n/**/ #include /* x */ \\\n <d/e.h>\n#if __has_include (\"f\")\n// #include <no>\nint include;\n#include_next <no>")
	var names []string
	for _, include := range includes {
		names = append(names, include.Name)
	}
	assert.Equal(t, []string{"a", "b", "d/e.h", "f"}, names)
	assert.False(t, computed)
	_, computed = Scan("#include NAME")
	assert.True(t, computed)
}

func TestHeadersResolveAsThePreprocessorDoes(t *testing.T) {
	u, err := PrepareFS(object.Source{Name: "gpu/main.cu", Text: "#include \"util.h\"\n#include <util.h>\n#include \"lib\\a.h\"\n#include <math.h>\n"},
		fstest.MapFS{
			"gpu/util.h": {Data: []byte("near")}, "util.h": {Data: []byte("far")}, "unused.h": {Data: []byte("\x00")},
			"lib/a.h": {Data: []byte(`#include "../util.h"` + "\n" + `#include "a.h"`)},
		})
	require.NoError(t, err)
	assert.Equal(t, "#include <gpu/util.h>\n#include <util.h>\n#include <lib/a.h>\n#include <math.h>\n", u.Text)
	assert.Equal(t, map[string]string{"gpu/util.h": "near", "util.h": "far", "lib/a.h": "#include <util.h>\n#include <lib/a.h>"}, u.Headers)
	assert.Equal(t, []string{"math.h"}, u.External)
}

func TestKeyCoversEveryField(t *testing.T) {
	keys := map[[32]byte]bool{}
	sources := []object.Source{
		{}, {Name: "a"}, {Instantiate: []string{"a"}}, {Flags: []string{"a"}}, {Flags: []string{"a", "b"}}, {Flags: []string{"b", "a"}},
		{Defines: map[string]string{"a": "b"}}, {Defines: map[string]string{"ab": ""}}, {Headers: map[string]string{"a": "b"}},
		{FastMath: true}, {Relocatable: true},
	}
	for _, src := range sources {
		src.Text = sample
		u, err := Prepare(src)
		require.NoError(t, err)
		keys[u.Key()], keys[u.Key("other")] = true, true
	}
	assert.Len(t, keys, 2*len(sources))
}

func TestViewIsPlainCPlusPlus(t *testing.T) {
	if _, err := exec.LookPath("c++"); err != nil {
		t.Skip(err)
	}
	program := filepath.Join(t.TempDir(), "view")
	cmd := exec.Command("c++", "-std=c++11", "-Wall", "-Werror", "-Iinclude", "-xc++", "-", "-o", program)
	cmd.Stdin = strings.NewReader(`#include <gocuda/view.h>
extern "C" int printf(const char *, ...);
int main() {
	const int data[] = {0, 1, 2, 3, 4, 5};
	gocuda::view<const int, 2> v = {data + 2, {3, 2}, {-4, 12}}; // a 2x3 matrix, transposed and upside down
	for (long long i = 0; i < v.size(); i++) printf("%d", v[i]);
	printf(" %d %lld %d", v(2u, 1), v.extent(1), (int)sizeof v);
}`)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	output, err = exec.Command(program).Output()
	require.NoError(t, err)
	assert.Equal(t, "251403 3 2 40", string(output))
}

func TestJoin(t *testing.T) {
	a := &object.Source{Name: "a.cu", Text: "#define LOCAL 1\nint a;", Defines: map[string]string{"F(x)": "x"}}
	b := &object.Source{Name: "b.cu", Text: "int b;", Flags: []string{"--maxrregcount=32"}}
	all, ok := Join("all", []*object.Source{a, b})
	require.True(t, ok)
	assert.Equal(t, "#define F(x) x\n#line 1 \"a.cu\"\n#define LOCAL 1\nint a;\n\n#undef F\n#undef LOCAL\n#line 1 \"b.cu\"\nint b;\n\n", all.Text)

	a.Headers, b.Headers = map[string]string{"h": "F(1)"}, map[string]string{"h": "F(1)"}
	_, ok = Join("all", []*object.Source{a, b})
	assert.False(t, ok, "one header under different macros")
	_, ok = Join("all", []*object.Source{a, nil})
	assert.False(t, ok)
}

func wide(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}
