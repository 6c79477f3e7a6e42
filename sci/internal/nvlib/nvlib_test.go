package nvlib

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/sys/dynlib"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// standIn builds a library from source, and has it found as cuFFT.
func standIn(t *testing.T, source string) *Library {
	if _, err := exec.LookPath("cc"); err != nil || !dynlib.Supported {
		t.Skip("needs cgo and a C compiler")
	}
	prefix := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(prefix, "lib"), 0o755))
	cmd := exec.Command("cc", "-shared", "-fPIC", "-x", "c", "-o", filepath.Join(prefix, "lib", "libcufft.so.11"), "-")
	cmd.Stdin = strings.NewReader(source)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Setenv("GOCUDA_PATH", prefix)
	return New(locate.CuFFT, "STATUS_", map[int]string{2: "ALLOC_FAILED", 5: "INTERNAL_ERROR"})
}

func TestCall(t *testing.T) {
	// As many parameters as there can be, of each width, in registers and on the stack.
	types, params, sum := []string{"i64*"}, "i64 *sum", "0"
	args, want := []int{0}, 0
	for i := 1; i < maxArguments; i++ {
		kind, value := []string{"int", "i64", "signed char"}[i%3], []int{-70000 * i, i << 40, -i}[i%3]
		types, params, sum = append(types, kind), fmt.Sprintf("%s, %s a%d", params, kind, i), fmt.Sprintf("%s + %d * a%[2]d", sum, i)
		args, want = append(args, value), want+i*value
	}
	l := standIn(t, `typedef long long i64;
int many(`+params+`) { *sum = `+sum+`; return 0; }
int scalars(const float *f, const double *d, const i64 *n) { return f[0] != 1 || f[1] != 2 || d[1] != 4 || n[2] != 7 || (i64)d % 16; }
int echo(int status) { return status; }`)
	frame := new(Frame)

	var got *int64
	got, args[0] = frame.Result()
	require.NoError(t, frame.Call(l.Declare("many", strings.Join(types, ", ")), args...))
	assert.EqualValues(t, want, *got)
	require.NoError(t, frame.Call(l.Declare("scalars", "const float*, const double*, const i64*"),
		frame.Scalar(cuda.Complex64, 1+2i), frame.Scalar(cuda.Complex128, 3+4i), frame.Ints([]int{5, 6, 7})))

	echo := l.Declare("echo", "int")
	require.ErrorIs(t, frame.Call(echo, 2), cuda.ErrOutOfMemory)
	require.EqualError(t, frame.Call(echo, 2), "echo returned STATUS_ALLOC_FAILED")
	require.EqualError(t, frame.Call(echo, 5), "echo returned STATUS_INTERNAL_ERROR")
	require.EqualError(t, frame.Call(echo, 99), "echo returned status 99")
	require.ErrorContains(t, frame.Call(echo), "takes 1 arguments")
	require.ErrorIs(t, frame.Call(echo, math.MaxInt32+1), cuda.ErrNotSupported)
	require.ErrorIs(t, l.Declare("absent", "int").Available(), cuda.ErrNotSupported)
	require.ErrorContains(t, frame.Call(l.Declare("absent", "int"), 0), "needs a newer cuFFT")
}
