//go:build linux && cgo

package locate

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
)

const wheels = "lib/python3.12/site-packages/nvidia/"

// imaginary is installed nowhere, so the host's own libraries cannot answer for it.
var imaginary = &Component{
	Name: "imaginary", override: "GOCUDA_NVRTC", wheel: "own", conda: "conda-name", pip12: "pip-name-cu12", pip13: "pip-name",
	sonames: []soname{{"libimaginary.so.13", 13}, {"libimaginary.so.12", 12}},
}

// TestMain doubles as a child process, because a library, once loaded, answers for its soname for good.
func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != "driver" {
		os.Exit(m.Run())
	}
	_, err := Driver()
	fmt.Println(DriverVersion(), err)
}

func TestLayouts(t *testing.T) {
	target, multiarch := platformDirs()
	for _, variable := range []string{"GOCUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"} {
		for _, dir := range []string{"lib64", "lib", "targets/" + target + "/lib", "lib/" + multiarch, ".", wheels + "cu13/lib", wheels + "own/lib", "nvidia/own/lib"} {
			t.Run(variable+" "+dir, func(t *testing.T) {
				prefix := filepath.Join(t.TempDir(), "é [1]")
				want := touch(t, prefix, dir, "libimaginary.so.12")
				t.Setenv(variable, prefix)
				file, release, err := Find(imaginary, 0)
				require.NoError(t, err)
				assert.Equal(t, want, file)
				assert.Equal(t, 12, release)
			})
		}
	}
}

func TestSearchOrderAndErrors(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	t.Setenv("GOCUDA_PATH", first+":.::lib")
	t.Setenv("LD_LIBRARY_PATH", ":"+second)
	t.Chdir(filepath.Dir(touch(t, t.TempDir(), "libimaginary.so.12")))
	_, err := OpenFor(imaginary, 12040)
	require.ErrorIs(t, err, ErrNotFound, "the working directory is not searched")
	require.ErrorIs(t, err, errclass.ErrNotSupported)
	for _, want := range []string{first, second, "/usr/local/cuda", `ignored "lib"`, "conda-name cuda-version=12", "pip-name-cu12"} {
		assert.Contains(t, err.Error(), want)
	}

	newer := touch(t, first, "lib", "libimaginary.so.13")
	_, _, err = Find(imaginary, 12040)
	require.ErrorContains(t, err, "from CUDA 13, but the driver supports only CUDA 12.4")

	older := shared(t, filepath.Join(second, "libimaginary.so.12"), "int f;")
	file, _, err := Find(imaginary, 13000)
	require.NoError(t, err)
	assert.Equal(t, newer, file)
	lib, err := OpenFor(imaginary, 13000)
	require.NoError(t, err, "the first does not load")
	assert.Equal(t, older, lib.File)
	assert.Equal(t, 12, lib.Major)
	_, err = lib.Symbol("absent")
	require.ErrorContains(t, err, "absent")

	t.Setenv("GOCUDA_NVRTC", newer)
	_, err = OpenFor(imaginary, 0)
	require.ErrorContains(t, err, "GOCUDA_NVRTC")
	require.ErrorContains(t, err, "file too short")
}

func TestCompanionsArePreloaded(t *testing.T) {
	root := filepath.Join(t.TempDir(), wheels)
	needed := shared(t, filepath.Join(root, "cusparse/lib/libcusparse.so.99"), "int needed = 7;")
	lib, err := load(shared(t, filepath.Join(root, "cusolver/lib/libcusolver.so.99"),
		"extern int needed; int query(int *v) { *v = needed; return 0; }", needed))
	require.NoError(t, err)
	value, err := lib.QueryInt("query")
	require.NoError(t, err)
	assert.Equal(t, 7, value)

	shared(t, filepath.Join(root, "cu13/lib/libnvrtc-builtins.so.99.0"), "int builtin;")
	lib, err = load(shared(t, filepath.Join(root, "cu13/lib/libnvrtc.so.99"),
		`void *dlopen(const char *, int); int query(int *v) { return !dlopen("libnvrtc-builtins.so.99.0", 2); }`))
	require.NoError(t, err)
	_, err = lib.QueryInt("query")
	require.NoError(t, err, "opened later by bare name")
}

func TestHeaders(t *testing.T) {
	target, _ := platformDirs()
	for library, dirs := range map[string][]string{
		"lib64":                   {"include", "include/cccl"},
		"lib":                     {"targets/" + target + "/include"},
		wheels + "cu13/lib":       {wheels + "cu13/include", wheels + "cu13/include/cccl"},
		wheels + "cuda_nvrtc/lib": {wheels + "cuda_runtime/include", wheels + "cuda_cccl/include"},
	} {
		prefix := t.TempDir()
		for i := range dirs {
			dirs[i] = filepath.Join(prefix, dirs[i])
			touch(t, dirs[i], "nv/target")
		}
		require.NoError(t, os.WriteFile(filepath.Join(dirs[0], runtimeHeader), []byte("#define CUDART_VERSION  99010\n"), 0o600))
		assert.Equal(t, dirs, Headers(touch(t, prefix, library, "libnvrtc.so"), 99), library)
		assert.Equal(t, 99010, HeaderVersion(dirs))

		t.Setenv("GOCUDA_PATH", prefix)
		assert.Equal(t, dirs, Headers(touch(t, t.TempDir(), "lib/libnvrtc.so"), 99), "apart from the library")
		assert.Empty(t, Headers("", 98), "of another release")
	}
	assert.Contains(t, HeaderAdvice("cuda_fp16.h", 12), "nvidia-cuda-runtime-cu12")
	assert.Empty(t, HeaderAdvice("mine.h", 12))
}

func TestDriver(t *testing.T) {
	const working = "int cuDriverGetVersion(int *v) { *v = 12040; return 0; }"
	child := func(env ...string) string {
		cmd := exec.Command(os.Args[0], "driver")
		cmd.Env = env
		output, err := cmd.Output()
		require.NoError(t, err)
		return strings.TrimSpace(string(output))
	}
	good := shared(t, filepath.Join(t.TempDir(), driverName), working)
	assert.Equal(t, "12040 <nil>", child("LD_LIBRARY_PATH="+filepath.Dir(good)))
	assert.Equal(t, "12040 <nil>", child("GOCUDA_PATH="+filepath.Dir(good)))
	assert.Equal(t, "12040 <nil>", child("GOCUDA_DRIVER="+good))
	assert.Contains(t, child("GOCUDA_DRIVER="+good+".absent", "LD_LIBRARY_PATH="+filepath.Dir(good)), "GOCUDA_DRIVER does not load")
	if !strings.HasPrefix(child(), "0 no NVIDIA driver") {
		return // The host's own driver would answer in the rest.
	}
	stub := shared(t, filepath.Join(t.TempDir(), "libcuda.so"), working)
	assert.Contains(t, child("LD_LIBRARY_PATH="+filepath.Dir(stub)), "no NVIDIA driver")

	lost := shared(t, filepath.Join(t.TempDir(), "liblost.so"), "int lost;")
	broken := shared(t, filepath.Join(t.TempDir(), driverName), "extern int lost; int f(void) { return lost; }", lost)
	assert.Regexp(t, "present but does not load: liblost.so", child("LD_LIBRARY_PATH="+filepath.Dir(broken)))
}

func touch(t *testing.T, parts ...string) string {
	path := filepath.Join(parts...)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	return path
}

// shared builds a library whose soname is its file's name.
func shared(t *testing.T, path, source string, needs ...string) string {
	cmd := exec.Command("cc", append([]string{"-shared", "-fPIC", "-Wl,-soname," + filepath.Base(path), "-o", touch(t, path), "-xc", "-", "-xnone"}, needs...)...)
	cmd.Stdin = strings.NewReader(source)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return path
}
