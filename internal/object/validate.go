package object

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/cubin"
	"github.com/gocudacore/cuda/internal/object/fatbin"
	"github.com/gocudacore/cuda/internal/object/ptx"
)

// MaxSize is the most bytes that an image, or a whole Code in its binary form, may take.
const MaxSize = 1<<31 - 1

// maxItems bounds the items of all the lists in the binary form, each of which is far larger in memory.
const maxItems = 1 << 22

// Validate refuses an image that is truncated or contradicts itself. The driver's loaders take no length,
// so they would read past the end of one. PTX may end in NULs, or in none.
func Validate(img Image) error { return validate(img, new(ctype.Checker)) }

func validate(img Image, types *ctype.Checker) error {
	_, err := inspect(img.Format, img.Data)
	// PTX that defines nothing is accepted if it comes with an Arch, as ours does. Otherwise it may be truncated.
	if err != nil && (img.Arch == "" || !errors.Is(err, ptx.ErrEmpty)) {
		return refuse(img.Format, err)
	}
	if err := checkSignatures(img, types); err != nil {
		return refuse(img.Format, err)
	}
	return nil
}

// parsePlain wraps an image from elsewhere.
func parsePlain(data []byte) (*Code, error) {
	img := Image{Data: data}
	switch {
	case cubin.Is(data):
		img.Format = Cubin
	case fatbin.Is(data):
		img.Format = Fatbin
	case isLTOIR(data):
		img.Format = LTOIR
	default:
		if img.Format, img.Data = PTX, ptx.Normalize(data); !ptx.Is(img.Data) {
			return nil, errclass.Invalid("%d bytes that start with %.16q are not object code, PTX, a cubin, a fatbin or LTO-IR; CUDA C++ must be compiled first", len(data), data)
		}
	}
	var err error
	if img.Arch, err = inspect(img.Format, img.Data); err != nil {
		return nil, refuse(img.Format, err)
	}
	return &Code{Images: []Image{img}}, nil
}

// inspect checks data, and returns its architecture if it states one.
func inspect(format Format, data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", fmt.Errorf("it has %d bytes, and the limit is %d", len(data), MaxSize)
	}
	switch format {
	case Cubin:
		f, err := cubin.Parse(data)
		if err != nil {
			return "", err
		}
		return f.Arch, nil
	case PTX:
		m, err := ptx.Parse(bytes.TrimRight(data, "\x00"))
		if err != nil {
			return "", err
		}
		target, ok := parseArch(m.Target)
		if !ok {
			return "", fmt.Errorf("its target %.40q is not an architecture", m.Target)
		}
		return fmt.Sprintf("compute_%d%s", target.number, target.suffix), nil
	case Fatbin:
		return "", inspectFatbin(data)
	case LTOIR:
		// The format is private to the linker, which is told the length.
		if !isLTOIR(data) || len(data) < minLTOIRSize {
			return "", errors.New("it does not start with a whole LTO-IR header")
		}
		return "", nil
	}
	return "", errors.New("the format is unknown")
}

func inspectFatbin(data []byte) error {
	members, err := fatbin.Parse(data)
	if err != nil {
		return err
	}
	for i, m := range members {
		format, readable := MemberFormat(m)
		if !readable {
			continue
		}
		if _, err := inspect(format, m.Data); err != nil && !errors.Is(err, ptx.ErrEmpty) {
			return fmt.Errorf("member %d: %w", i, err)
		}
	}
	return nil
}

// MemberFormat returns the format of a fatbin's member, and whether its data can be read as it stands.
func MemberFormat(m fatbin.Member) (Format, bool) {
	switch m.Kind {
	case fatbin.PTX:
		return PTX, !m.Compressed
	case fatbin.Cubin:
		return Cubin, !m.Compressed
	}
	return "", false
}

func checkSignatures(img Image, types *ctype.Checker) error {
	check := func(t *ctype.Type) error {
		if t != nil && t.Kind == ctype.Void {
			return errors.New("its type is void")
		}
		_, err := types.Check(t)
		return err
	}
	for _, k := range img.Kernels {
		for i, p := range k.Params {
			if err := check(p.Type); err != nil {
				return fmt.Errorf("parameter %d of kernel %q: %w", i, k.Name, err)
			}
			if p.Type.Size > ctype.MaxParamSize {
				return fmt.Errorf("parameter %d of kernel %q has %d bytes, and the limit is %d", i, k.Name, p.Type.Size, ctype.MaxParamSize)
			}
		}
	}
	for _, g := range img.Globals {
		if err := check(g.Type); err != nil {
			return fmt.Errorf("variable %q: %w", g.Name, err)
		}
	}
	return nil
}

const minLTOIRSize = 24

// isLTOIR recognises NVIDIA's container, and bare LLVM bitcode.
func isLTOIR(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\xed\x43\x4e\x7f")) || bytes.HasPrefix(data, []byte("BC\xc0\xde"))
}

func refuse(format Format, reason error) error {
	return errclass.Invalid("the %s image cannot be used: %w; build or copy it again", format, reason)
}
