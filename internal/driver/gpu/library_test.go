//go:build linux && cgo

package gpu

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/test/abitest"
)

// A process loads one driver for good, so each case runs in a child, which prints what it found.
func TestLoadingTheDriver(t *testing.T) {
	if os.Getenv("GOCUDA_TEST_CHILD") != "" {
		n, err := Count()
		fmt.Printf("count=%d absent=%t unsupported=%t %v\n%s\n", n, errors.Is(err, errclass.ErrNoDriver), errors.Is(err, errclass.ErrNotSupported), err, Describe())
		return
	}
	dir := unpackSources(t)
	fake := filepath.Join(dir, "libcuda.so.1")
	output, err := exec.Command("cc", "-shared", "-fPIC", "-I", dir, "-o", fake, filepath.Join(dir, "testdata/fake_driver.c")).CombinedOutput()
	require.NoError(t, err, "%s", output)

	cases := map[string][]string{
		"FAKE_VERSION=13000":            {"count=1 absent=false unsupported=false <nil>", fake + " supports CUDA 13.0", "GPU 0: , sm_00"},
		"FAKE_VERSION=12040":            {"count=1 absent=false unsupported=false <nil>"},
		"FAKE_VERSION=12020":            {"absent=false unsupported=true", "CUDA 12.2, and 12.4 is needed"},
		"FAKE_MISSING=cuDeviceGetCount": {"unsupported=true", "needs a driver for CUDA 2.0, and this one supports 13.0"},
		"FAKE_INIT_STATUS=100":          {"count=0 absent=false unsupported=false <nil>", "CUDA_VISIBLE_DEVICES"},
		"FAKE_INIT_STATUS=803":          {"absent=false", "SYSTEM_DRIVER_MISMATCH"},
		"FAKE_VERSION_STATUS=34":        {"absent=false", "stub"},
	}
	for _, prefix := range abitest.Toolkits() {
		stubs, err := filepath.Glob(filepath.Join(prefix, "targets/*/lib/stubs/libcuda.so"))
		require.NoError(t, err)
		require.NotEmpty(t, stubs, "%s, in GOCUDA_TEST_TOOLKITS, has no stub of the driver", prefix)
		for _, stub := range stubs {
			cases["GOCUDA_DRIVER="+stub] = []string{"count=0", "stub"}
		}
	}
	for setting, says := range cases {
		child := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
		child.Env = append(os.Environ(), "GOCUDA_TEST_CHILD=1", "GOCUDA_DRIVER="+fake, setting)
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s: %s", setting, output)
		for _, text := range says {
			assert.Contains(t, string(output), text, setting)
		}
	}
}

func TestPinnedSizeClassesWasteLittle(t *testing.T) {
	for bytes := 1; bytes < 1<<30; bytes = bytes*3/2 + 1 {
		class := sizeClass(bytes)
		require.Equal(t, class, sizeClass(class))
		require.GreaterOrEqual(t, class, bytes)
		require.LessOrEqual(t, class, bytes+max(511, bytes/8))
	}
}

func TestALaunchSendsOnlyTheAttributesThatItHas(t *testing.T) {
	dir := unpackSources(t)
	program := filepath.Join(dir, "attributes")
	output, err := exec.Command("cc", "-o", program, filepath.Join(dir, "testdata/attributes.c")).CombinedOutput()
	require.NoError(t, err, "%s", output)
	output, err = exec.Command(program).Output()
	require.NoError(t, err)
	assert.Equal(t, "plain:\ncluster: 4\ncooperative: 2\nall: 4 2 6 8\n", string(output))
}
