//go:build linux && cgo

package gpu

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/compile/link"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
)

func TestDriverLinker(t *testing.T) {
	if n, _ := Count(); n == 0 {
		t.Skip("needs a GPU")
	}
	c, err := holdPrimary(0)
	require.NoError(t, err)
	job := link.Job{Settings: link.Settings{Arch: fmt.Sprintf("sm_%d%d", c.properties.Major, c.properties.Minor), MaxRegisters: 32, LineInfo: true}}
	for i, text := range []string{
		`extern __device__ int twice(int); extern "C" __global__ void apply(int *x) { *x = twice(*x); }`,
		`__device__ int twice(int x) { return 2 * x; }`,
	} {
		req := object.Request{Source: object.Source{Text: text, Relocatable: true}, Arch: job.Arch, Format: []object.Format{object.Cubin, object.PTX}[i]}
		code, err := compile.Compile(t.Context(), req, c.properties.DriverVersion)
		require.NoError(t, err)
		job.Inputs = append(job.Inputs, link.Input{Name: fmt.Sprint(i), Image: code.Images[0]})
	}
	data, _, err := Link(job)
	require.NoError(t, err)
	code, err := object.Parse(data)
	require.NoError(t, err)
	m, err := c.Load(code)
	require.NoError(t, err)
	assert.Equal(t, "apply", m.Kernels()[0].Name)
	require.NoError(t, m.Unload())

	// With more links than may block at once, goroutines park half way, and would wake on other threads.
	var links sync.WaitGroup
	for range 4 * cap(c.slow) {
		links.Add(1)
		go func() {
			defer links.Done()
			for range 4 {
				again, _, err := Link(job)
				assert.NoError(t, err)
				assert.Equal(t, data, again)
			}
		}()
	}
	links.Wait()

	job.Inputs = job.Inputs[:1]
	_, _, err = Link(job)
	var refusal *errclass.CompileError
	require.ErrorAs(t, err, &refusal)
	assert.Contains(t, refusal.Log, "twice")
}
