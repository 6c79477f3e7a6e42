package compile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
)

// A target is an architecture and the form of the code for it.
type target struct {
	arch    int    // 90 for sm_90; 0 for the oldest
	suffix  string // "a" for that GPU alone, "f" for its family
	virtual bool   // compute_90
	format  object.Format
}

// CheckTarget refuses an architecture or a format that no NVRTC could compile to.
func CheckTarget(arch string, format object.Format) error {
	_, err := parseTarget(arch, format)
	return err
}

func parseTarget(arch string, format object.Format) (target, error) {
	t := target{virtual: true, format: format}
	if arch != "" {
		kind, number, _ := strings.Cut(arch, "_")
		digits := strings.TrimRight(number, "af")
		t.arch, _ = strconv.Atoi(digits) // 0 is refused below.
		t.suffix, t.virtual = number[len(digits):], kind == "compute"
		if t.arch < 10 || t.arch > 999 || len(t.suffix) > 1 || t.name() != arch {
			return t, errclass.Invalid(`%q is not an architecture: write it as "sm_90", "sm_90a" or "compute_90"`, arch)
		}
	}
	switch format {
	case "":
		if t.format = object.Cubin; t.virtual {
			t.format = object.PTX
		}
	case object.Cubin:
		if t.virtual {
			return t, errclass.Invalid(`a cubin is for one real architecture, such as "sm_90", but Arch is %q`, arch)
		}
	case object.PTX:
		t.virtual = true
	case object.LTOIR:
	default:
		return t, errclass.Invalid("cannot compile to %q: the targets are %q, %q and %q", format, object.Cubin, object.PTX, object.LTOIR)
	}
	return t, nil
}

// fit returns the nearest that c can compile to.
func (t target) fit(c *nvrtc.Compiler) (target, error) {
	i, known := slices.BinarySearch(c.Archs, t.arch)
	switch {
	case known:
	case t.arch == 0:
		t.arch = c.Archs[0]
	case i == 0:
		return t, errclass.Unsupported("%s is too old for %s, which starts at sm_%d: install an older NVRTC, and add its prefix to GOCUDA_PATH",
			t.name(), c, c.Archs[0])
	case t.suffix != "" || t.format == object.LTOIR:
		return t, errclass.Unsupported("%s does not know %s, only %v: install a newer NVRTC", c, t.name(), c.Archs)
	default:
		return target{arch: c.Archs[i-1], virtual: true, format: object.PTX}, nil
	}
	return t, nil
}

func (t target) name() string {
	kind := "sm"
	if t.virtual {
		kind = "compute"
	}
	return fmt.Sprintf("%s_%d%s", kind, t.arch, t.suffix)
}
