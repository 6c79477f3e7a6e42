package object

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda/internal/errclass"
)

// Select returns the best image for a card of the given compute capability: the newest cubin that runs on it,
// else a fatbin, in which the driver chooses, else the newest PTX that the driver can compile for it.
func (c *Code) Select(major, minor int) (Image, error) {
	card := 10*major + minor
	usable := slices.DeleteFunc(slices.Clone(c.Images), func(img Image) bool { return !img.runsOn(card) })
	if len(usable) > 0 {
		return slices.MaxFunc(usable, compareImages), nil
	}
	has := make([]string, len(c.Images))
	remedy := "compile it for sm_" + strconv.Itoa(card) + ", or include PTX for that or an older architecture"
	for i, img := range c.Images {
		has[i] = strings.TrimSpace(img.Arch + " " + string(img.Format))
		if img.Format == LTOIR {
			remedy = "LTO-IR must be linked before it is loaded"
		}
	}
	return Image{}, errclass.Unsupported("%s has no image for compute capability %d.%d: it has %s; %s",
		cmp.Or(c.Name, "the object code"), major, minor, cmp.Or(strings.Join(has, ", "), "none at all"), remedy)
}

func (img Image) runsOn(card int) bool {
	if img.Format == LTOIR {
		return false
	}
	a, known := parseArch(img.Arch)
	switch {
	case !known:
		return true // the driver will judge
	case a.suffix == "a":
		return card == a.number
	case img.Format == Cubin && integrated(a.number):
		return card == a.number
	case img.Format == Cubin || a.suffix == "f":
		return card/10 == a.number/10 && card >= a.number
	}
	return card >= a.number
}

// integrated reports the Tegra architectures, whose cubins run nowhere else.
func integrated(number int) bool { return slices.Contains([]int{53, 62, 72, 87, 101}, number) }

func compareImages(x, y Image) int {
	formats, suffixes := []Format{PTX, Fatbin, Cubin}, []string{"", "f", "a"}
	a, _ := parseArch(x.Arch)
	b, _ := parseArch(y.Arch)
	return cmp.Or(
		cmp.Compare(slices.Index(formats, x.Format), slices.Index(formats, y.Format)),
		cmp.Compare(a.number, b.number),
		cmp.Compare(slices.Index(suffixes, a.suffix), slices.Index(suffixes, b.suffix)),
	)
}

type arch struct {
	number int    // ten times the major version, plus the minor
	suffix string // "a" for that card alone, "f" for its family
}

func parseArch(name string) (arch, bool) {
	prefix, version, _ := strings.Cut(name, "_")
	digits := strings.TrimRight(version, "af")
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || prefix != "sm" && prefix != "compute" || len(version) > len(digits)+1 {
		return arch{}, false
	}
	return arch{int(number), version[len(digits):]}, true
}
