package link

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/cubin"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

func TestIsHostObject(t *testing.T) {
	if _, err := exec.LookPath("cc"); err != nil || runtime.GOOS != "linux" {
		t.Skip("needs a C compiler for Linux")
	}
	path := filepath.Join(t.TempDir(), "a.o")
	cmd := exec.Command("cc", "-g", "-c", "-xc", "-", "-o", path)
	cmd.Stdin = strings.NewReader("char zeros[1 << 20]; int f(void) { return zeros[1]; }")
	require.NoError(t, cmd.Run())
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, cubin.IsHostObject(data))
	for n := range data {
		require.False(t, cubin.IsHostObject(data[:n]), "cut to %d bytes", n)
	}
}

// FuzzInput reads a file as each kind of input that is looked into before the linker sees it.
func FuzzInput(f *testing.F) {
	for _, name := range []string{"fill.ptx", "fill13.cubin"} {
		data, err := os.ReadFile("../../object/testdata/" + name)
		require.NoError(f, err)
		f.Add(data)
		if name == "fill13.cubin" {
			host := slices.Clone(data)
			host[16], host[18] = byte(elf.ET_REL), byte(elf.EM_X86_64)
			require.True(f, cubin.IsHostObject(host))
			f.Add(host)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Bounded(t, len(data), func() {
			if cubin.IsHostObject(data) {
				require.False(t, cubin.IsHostObject(data[:63]))
				require.Empty(t, definitions(object.Image{Format: object.Cubin, Data: data}))
			}
			for _, format := range []object.Format{object.Cubin, object.PTX} {
				in := Input{Image: object.Image{Format: format, Data: data}}
				require.NoError(t, Job{Inputs: []Input{in}}.checkDuplicates())
				require.Equal(t, len(definitions(in.Image)) > 0, Job{Inputs: []Input{in, in}}.checkDuplicates() != nil)
			}
		})
	})
}
