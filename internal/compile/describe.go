package compile

import (
	"fmt"
	"strings"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// Describe names the NVRTC that Compile would use, and says which of NVIDIA's headers go with it.
func Describe(driverVersion int) (string, error) {
	c, err := nvrtc.Open(driverVersion)
	if err != nil {
		return "", err
	}
	lines := []string{fmt.Sprintf("%s, version %s, for sm_%d to sm_%d", c.Path, locate.FormatVersion(c.Version), c.Archs[0], c.Archs[len(c.Archs)-1])}
	dirs := locate.Headers(c.Path, c.Version/1000)
	if version := locate.HeaderVersion(dirs); version != 0 {
		lines = append(lines, "headers of CUDA "+locate.FormatVersion(version))
	}
	for _, header := range []string{"cuda_fp16.h", "crt/mma.h", "cub/cub.cuh"} {
		if path := locate.Holding(dirs, header); path != "" {
			lines = append(lines, path)
		} else {
			lines = append(lines, fmt.Sprintf("no <%s>; for kernels that need it, %s", header, locate.HeaderAdvice(header, c.Version/1000)))
		}
	}
	return strings.Join(lines, "\n"), nil
}
