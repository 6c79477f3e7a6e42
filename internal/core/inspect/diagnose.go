package inspect

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/compile/diskcache"
	"github.com/gocudacore/cuda/internal/compile/link"
	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/driver/gpu"
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/internal/sys/nvtx"
)

// Diagnose reports each library and header that can be used.
func Diagnose() string {
	var report strings.Builder
	section := func(title, text string, err error) {
		if err != nil {
			text = strings.ReplaceAll(err.Error(), "; ", "\n")
		}
		fmt.Fprintf(&report, "%s\n    %s\n", title, strings.ReplaceAll(text, "\n", "\n    "))
	}
	section("Build", fmt.Sprintf("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH), nil)
	section("Environment", describeEnvironment(), nil)
	section("Driver", gpu.Describe(), nil)
	driverVersion := locate.DriverVersion()
	text, err := compile.Describe(driverVersion)
	section("NVRTC, to compile for a GPU", text, err)
	text, err = link.Describe(driverVersion)
	section("nvJitLink, to link", text, err)
	for _, c := range []*locate.Component{locate.CuBLAS, locate.CuSOLVER, locate.CuFFT, locate.NCCL} {
		lib, err := locate.OpenFor(c, driverVersion)
		if err == nil {
			text = lib.Path()
		}
		section(c.Name+" (optional)", text, err)
	}
	text, err = nvtx.Describe()
	section("NVTX", text, err)
	section("CPU device", cpu.Describe(), nil)
	section("Cache", diskcache.Default().String(), nil)
	return report.String()
}

func describeEnvironment() string {
	var lines []string
	for name := range strings.FieldsSeq(`GOCUDA_DEVICE GOCUDA_PATH GOCUDA_DRIVER GOCUDA_NVRTC GOCUDA_CACHE GOCUDA_CACHE_MB
		CUDA_VISIBLE_DEVICES LD_LIBRARY_PATH VIRTUAL_ENV CONDA_PREFIX CUDA_HOME CUDA_PATH`) {
		if value, ok := os.LookupEnv(name); ok {
			lines = append(lines, fmt.Sprintf("%s=%q", name, value))
		}
	}
	return cmp.Or(strings.Join(lines, "\n"), "no variable that matters is set")
}
