package compile

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// FuzzEntry reads what a cache entry holds once its checksum has passed.
func FuzzEntry(f *testing.F) {
	code := &object.Code{Images: []object.Image{{Format: object.PTX, Data: []byte(".version 8.0 .target sm_80 .entry k {}")}}}
	for _, r := range []result{{compilerVersion: 13000, stamps: map[string]string{"/lib": "1 2 3"}}, {code: code}, {code: &object.Code{}}} {
		entry, err := r.encode()
		require.NoError(f, err)
		f.Add(entry)
	}
	f.Add([]byte("13000\x00/cut"))
	f.Fuzz(func(t *testing.T, entry []byte) {
		var r *result
		var ok bool
		if fuzztest.Bounded(t, len(entry), func() { r, ok = decodeResult(entry) }); !ok {
			return
		}
		require.True(t, r.code == nil || len(r.code.Images) == 1)
		written, err := r.encode()
		require.NoError(t, err)
		again, ok := decodeResult(written)
		require.True(t, ok)
		require.Equal(t, r, again)
		_, ok = decodeResult(written[:len(written)-1])
		require.False(t, ok)
	})
}

const sampleLog = `nvrtc: warning: Architectures prior to '<compute/sm>_75' are deprecated
k (1).cu(2): error: identifier "nope" is undefined
   printf("f(1): error: %d", nope);
                             ^

a/cuda/std/b(3): warning #47-D: incompatible redefinition of macro "A" (declared at line 1 of limits.h)

k.cu(1): catastrophic error: cannot open source file "a.h"
ptxas fatal   : Unresolved extern function 'f'
`

func TestQuotedSourceIsNoDiagnostic(t *testing.T) {
	var places []string
	for _, d := range Diagnostics(withoutNoise(sampleLog)) {
		places = append(places, fmt.Sprint(d.File, ":", d.Line, ":", d.Column))
	}
	assert.Equal(t, []string{"k (1).cu:2:28", "k.cu:1:0", ":0:0"}, places)

	long := strings.Repeat(" a(1): error: b\n", 50_000) + "a(1): error: b\n" + strings.Repeat("  a(1): error: b\n", 50_000)
	fuzztest.Bounded(t, len(long), func() { assert.Len(t, Diagnostics(long), 50_001) })
}

func FuzzLog(f *testing.F) {
	f.Add(sampleLog)
	f.Fuzz(func(t *testing.T, log string) {
		fuzztest.Bounded(t, len(log), func() {
			found := Diagnostics(log)
			require.LessOrEqual(t, len(found), 1+strings.Count(log, "\n"))
			for _, d := range found {
				require.Contains(t, []string{"error", "warning"}, d.Severity)
				require.True(t, d.Line >= 0 && d.Column >= 0)
				for _, quoted := range []string{d.File, d.Message, d.SourceLine} {
					require.Contains(t, log, quoted)
				}
			}
			require.Contains(t, log, missingHeader(log))
			for line := range strings.Lines(withoutNoise(log)) {
				require.Contains(t, log, strings.TrimSuffix(line, "\n"))
			}
		})
	})
}

// FuzzTarget checks that what is taken for an architecture is spelled exactly as one.
func FuzzTarget(f *testing.F) {
	f.Add("sm_90a", "")
	f.Add("compute_100f", "ltoir")
	spelling := regexp.MustCompile(`^((sm|compute)_[1-9]\d\d?[af]?)?$`)
	f.Fuzz(func(t *testing.T, arch, format string) {
		_, err := parseTarget(arch, "")
		require.Equal(t, spelling.MatchString(arch), err == nil)
		target, err := parseTarget(arch, object.Format(format))
		if err != nil {
			require.ErrorIs(t, err, errclass.ErrInvalid)
			return
		}
		require.True(t, format == "" || string(target.format) == format)
		require.False(t, target.format == object.Cubin && target.virtual)
	})
}
