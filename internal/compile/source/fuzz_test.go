package source

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// endless is a directory with links to itself: every name in it is the same file.
type endless string

func (e endless) Open(string) (fs.File, error) { return fstest.MapFS{"f": {Data: []byte(e)}}.Open("f") }

// chain has n headers, each of which includes the next as format says.
func chain(n int, format string) fstest.MapFS {
	files := fstest.MapFS{fmt.Sprintf("%d/a.h", n-1): {}}
	for i := range n - 1 {
		files[fmt.Sprintf("%d/a.h", i)] = &fstest.MapFile{Data: fmt.Appendf(nil, format, i+1)}
	}
	return files
}

func TestLimits(t *testing.T) {
	prepare := func(text string, fsys fs.FS) (u *Unit, err error) {
		fuzztest.Bounded(t, 1<<20, func() { u, err = PrepareFS(object.Source{Text: text}, fsys) })
		return u, err
	}
	refused := func(limit, text string, fsys fs.FS) {
		t.Helper()
		_, err := prepare(text, fsys)
		require.ErrorIs(t, err, errclass.ErrInvalid)
		require.ErrorContains(t, err, limit)
	}
	const first, next = "#include <0/a.h>\n", `#include "../%d/a.h"`
	u, err := prepare(first, chain(maxHeaders, next))
	require.NoError(t, err)
	assert.Len(t, u.Headers, maxHeaders)
	refused("more than 8192 headers", first, chain(maxHeaders+1, next))
	refused("more than 8192 headers", first, endless("#include \"l/a.h\"\n#include \"r/a.h\""))

	const nextByMacro = "#define NEXT <%d/a.h>\n#include NEXT"
	u, err = prepare(first, chain(200, nextByMacro))
	require.NoError(t, err)
	assert.Len(t, u.Headers, 200)
	refused("the limit is 1048576", first, chain(1100, nextByMacro))

	deep := strings.Repeat("({[[", maxNesting/4)
	_, err = prepare(deep+"]"+deep[:1], nil)
	require.NoError(t, err)
	refused("more than 32768 deep, on line 2", deep+"\n(", nil)
	refused("header 0/a.h nests", first, fstest.MapFS{"0/a.h": {Data: []byte(deep + "(")}})

	spaces := bytes.Repeat([]byte{' '}, maxBytes)
	u, err = prepare(first, fstest.MapFS{"0/a.h": {Data: spaces[len(first):]}})
	require.NoError(t, err)
	assert.Len(t, u.Headers["0/a.h"], maxBytes-len(first))
	refused("more than 64 MiB", first, fstest.MapFS{"0/a.h": {Data: spaces[len(first)-1:]}})
	refused("more than 64 MiB", string(spaces)+";", nil)
}

func TestLimitOnGuesses(t *testing.T) {
	prepare := func(directories, words int) error {
		var text strings.Builder
		for i := range words {
			fmt.Fprintf(&text, "#define W /w%d\n", i) // An absolute name counts, and is not looked for.
		}
		headers := map[string]string{}
		for i := range directories - 1 { // The source's own is the last.
			fmt.Fprintf(&text, "#include <%d/a.h>\n", i)
			headers[fmt.Sprintf("%d/a.h", i)] = "#include NAME"
		}
		_, err := Prepare(object.Source{Text: text.String(), Headers: headers})
		return err
	}
	require.NoError(t, prepare(1<<10, 1<<10))
	err := prepare(17, (1<<20+1)/17)
	require.ErrorIs(t, err, errclass.ErrInvalid)
	require.ErrorContains(t, err, "17 directories of kernel.cu, with 61681 words that could be names, and the limit is 1048576")
}

func TestScanIsLinear(t *testing.T) {
	for _, piece := range []string{"\n#include /*", "*/#include <", "__has_include /*", `__has_include("`, "include "} {
		text := strings.Repeat(piece, 300_000)
		fuzztest.Bounded(t, len(text), func() { Scan(text) })
	}
}

// FuzzPrepare has a header in memory and one in a file system, whose names and texts are all free.
func FuzzPrepare(f *testing.F) {
	f.Add("#include <b.h>\r\n", "a.h", "", "b.h", "", "-DN=1")
	f.Add("#include \"../x/a.h\"\ngocuda::", "../x/a.h", "#include NAME\n#define NAME \"b.h\"", "b.h", "#include <b.h>", "-include=b.h")
	f.Add("#include NAME", "d/a.h", "#if __has_include(\"b.h\")", "d/b.h", `#include "..\d\a.h"`, `-DNAME="./d/b.h"`)
	f.Add("#include NAME", "a.h", "", "\x7f.h", "", "-w")
	f.Add("#include <.>", "a.h", "", ".", "", "-w")
	f.Add("#include NAME", "a.h", "", "/b.h", "", "-w")
	absolute := regexp.MustCompile(`["<=\s][/\\]|-I|-include-path`)
	f.Fuzz(func(t *testing.T, text, name, header, fileName, file, flag string) {
		for _, s := range []string{text, header, file, flag} {
			if plain, _ := Normalize("", s); absolute.MatchString(plain) {
				t.Skip("may name a real file")
			}
		}
		var u *Unit
		var err error
		src := object.Source{Text: text, Headers: map[string]string{name: header}, Flags: []string{flag}}
		fuzztest.Bounded(t, len(text+header+file), func() { u, err = PrepareFS(src, fstest.MapFS{fileName: {Data: []byte(file)}}) })
		if err != nil {
			require.ErrorIs(t, err, errclass.ErrInvalid)
			return
		}
		plain, _ := Normalize("", text)
		assert.Equal(t, strings.Count(plain, "\n"), strings.Count(u.Text, "\n"), "lines must not move")
		for name := range u.Headers {
			assert.True(t, fs.ValidPath(name) && name != ".", name)
		}
		again, err := Prepare(u.Source)
		require.NoError(t, err)
		if assert.Equal(t, u.Text, again.Text); !u.Open {
			assert.Equal(t, u.Source, again.Source, "it stands alone")
		}
	})
}

// FuzzNormalize takes any bytes, and then the result as editors would save it.
func FuzzNormalize(f *testing.F) {
	f.Add(sample)
	f.Add(wide("\ufeffa\r\r\nb\r\x1a", binary.BigEndian))
	f.Fuzz(func(t *testing.T, saved string) {
		text, err := Normalize("k.cu", saved)
		if err != nil {
			require.ErrorIs(t, err, errclass.ErrInvalid)
			return
		}
		require.False(t, strings.ContainsAny(text, "\r\x00"))
		if !utf8.ValidString(text) {
			return
		}
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		for _, form := range []string{text, "\ufeff" + crlf, wide("\ufeff"+crlf, binary.LittleEndian), wide("\ufeff"+text, binary.BigEndian)} {
			again, err := Normalize("k.cu", form)
			require.NoError(t, err)
			require.Equal(t, text, again)
		}
	})
}

// FuzzJoin takes the sources that object code carries, which nothing has prepared since it was read.
func FuzzJoin(f *testing.F) {
	f.Add("a.cu", "#define LOCAL 1\n # define\tF(x) \\", "G(x)", "int b;")
	f.Fuzz(func(t *testing.T, name, first, macro, second string) {
		parts := []*object.Source{{Name: name, Text: first, Defines: map[string]string{macro: "1"}}, {Name: "b.cu", Text: second}}
		fuzztest.Bounded(t, len(name+first+macro+second), func() {
			all, ok := Join("all", parts)
			require.True(t, ok)
			require.Contains(t, all.Text, "\n"+first+"\n\n#undef ")
			require.Contains(t, all.Text, "\n#line 1 \"b.cu\"\n"+second+"\n\n")
		})
	})
}
