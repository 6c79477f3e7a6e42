package hostcc

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/driver/cpu/image"
	"github.com/gocudacore/cuda/internal/driver/cpu/rewrite"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

func buildWith(text, log string) *build {
	b := &build{unit: &source.Unit{Source: object.Source{Name: "k.cu", Text: text}}, lines: map[string][]string{}}
	b.log.WriteString(log)
	return b
}

func TestManyMessagesAboutOneLongLine(t *testing.T) {
	text, log := strings.Repeat("int a;", 200_000), strings.Repeat("k.cu:1:5: error: redefinition\n", 2000)
	fuzztest.Bounded(t, len(log), func() {
		var refusal *errclass.CompileError
		require.ErrorAs(t, buildWith(text, log).refusal(), &refusal)
		require.Len(t, refusal.Diagnostics, 2000)
	})
}

func TestImportThatOnlyLooksUnsupported(t *testing.T) {
	m := &image.Image{Imports: []string{"_ZN8__gocuda11unsupportedILi-1EEEvv", "_ZN8__gocuda11unsupportedILi1EEEvv"}}
	require.NoError(t, buildWith("", "").check(m, make([]rewrite.Construct, 1)))
}

// FuzzLog explains any log of the host's compiler, about any source.
func FuzzLog(f *testing.F) {
	f.Add("a /**/ = b;", "# 1 \"k.cu\"\na = b;\n", "./k.cu:1:5: error: 'b' was not declared\nk.cu:1:1: note: crosses initialization of 'a'\n")
	f.Add("#include <mma.h>", "", "k.cu:1:10: fatal error: mma.h: No such file or directory\n<command-line>: warning: x [-Wreturn-type]")
	f.Fuzz(func(t *testing.T, text, translated, log string) {
		b := buildWith(text, log)
		b.translated = translated
		var err error
		fuzztest.Bounded(t, len(text+translated+log), func() {
			err = b.refusal()
			require.LessOrEqual(t, len(b.bypassedVariables())+len(b.missingReturns()), 3*(1+strings.Count(log, "\n")))
		})
		var refusal *errclass.CompileError
		if !errors.As(err, &refusal) {
			require.ErrorIs(t, err, errclass.ErrNotSupported)
			return
		}
		require.True(t, utf8.ValidString(refusal.Log))
		for _, d := range refusal.Diagnostics {
			require.Contains(t, strings.ToValidUTF8(text, "?"), d.SourceLine)
			require.True(t, translated == "" || d.Column >= 0 && d.Column <= len(d.SourceLine), "column %d of %q", d.Column, d.SourceLine)
		}
	})
}
