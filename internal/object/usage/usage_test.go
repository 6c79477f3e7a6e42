package usage

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/fatbin"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return data
}

func TestWhatTheCompilerMakes(t *testing.T) {
	compiler, err := nvrtc.Open(0)
	if err != nil {
		t.Skip("needs NVRTC")
	}
	targets := []string{"compute_80", "compute_90 -G", "sm_75", "sm_86", "sm_90a", "sm_90 -G"}
	if compiler.Version >= 12080 {
		targets = append(targets, "sm_100", "sm_120")
	}
	source, unbounded := string(fixture(t, "kernels.cu")), Usage{UnboundedStack: true}
	for macro, want := range map[string]Usage{
		"PLAIN": {}, "CALLS": {}, "POINTER_TO_LEAF": {}, "SYSTEM_CALLS": {Prints: true, NeedsPrintBuffer: true, NeedsHeap: true},
		"RECURSION": unbounded, "MUTUAL_RECURSION": unbounded, "RECURSION_BY_POINTER": unbounded, "ALLOCA": unbounded,
	} {
		for _, target := range targets {
			job := nvrtc.Job{Name: "kernels.cu", Text: source, Options: strings.Fields("-D" + macro + " -arch=" + target), Format: object.Cubin}
			if strings.HasPrefix(target, "compute") {
				job.Format = object.PTX
			}
			out, err := compiler.Compile(t.Context(), job)
			require.NoError(t, err)
			got := Of(job.Format, out.Data, 90)
			if target == "sm_90 -G" && strings.Contains(macro, "RECURSION") { // The size of a frame is the compiler's choice.
				assert.Positive(t, got.LargestFrame, macro)
				got.LargestFrame = 0
			}
			assert.Equal(t, want, got, "%s for %s", macro, target)
		}
	}
}

func TestCompressedFatbins(t *testing.T) {
	for _, name := range []string{"recursion_zstd.fatbin", "recursion_lz4.fatbin"} {
		members, err := fatbin.Parse(fixture(t, name))
		require.NoError(t, err)
		require.True(t, members[0].Compressed)
		assert.Equal(t, fixture(t, "recursion.cubin"), members[0].Expand(), name)
		assert.Equal(t, Usage{UnboundedStack: true}, Of(object.Fatbin, fixture(t, name), 90), name)
	}
	for _, name := range []string{"plain_lz4.fatbin", "../../testdata/packed.fatbin", "../../testdata/fill.fatbin"} {
		assert.Equal(t, Usage{}, Of(object.Fatbin, fixture(t, name), 90), name)
	}
}

// A fatbin often has code for older GPUs, in which any function that was not inlined is taken to recurse.
func TestMembersForOtherGPUsDoNotCount(t *testing.T) {
	const headerBytes, archAt = 16, 28
	for arch, want := range map[byte]Usage{61: {}, 86: {}, 90: {UnboundedStack: true}, 100: {}} {
		member := fixture(t, "recursion_lz4.fatbin")[headerBytes:]
		member[archAt] = arch
		both := append(fixture(t, "plain_lz4.fatbin"), member...)
		binary.LittleEndian.PutUint64(both[8:], uint64(len(both)-headerBytes))
		assert.Equal(t, want, Of(object.Fatbin, both, 90), "sm_%d", arch)
	}
}

func TestUnreadableCodeMayDoAnything(t *testing.T) {
	damaged := fixture(t, "recursion_zstd.fatbin")
	clear(damaged[100:])
	assert.Equal(t, Usage{Prints: true, UnboundedStack: true}, Of(object.Fatbin, damaged, 90))
}

func FuzzOf(f *testing.F) {
	for _, name := range []string{"recursion.cubin", "recursion_zstd.fatbin", "plain_lz4.fatbin", "../../testdata/fill.ptx"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, format := range []object.Format{object.Cubin, object.PTX, object.Fatbin} {
			fuzztest.Bounded(t, len(data), func() { Of(format, data, 90) })
		}
	})
}
