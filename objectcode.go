package cuda

import (
	"bytes"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/signature"
)

// ObjectCode is compiled code, for one architecture or several, with its kernels' signatures. It belongs to no
// device and needs no closing. Its binary form keeps the signatures, so code that was compiled ahead of time has its
// launches checked in full on a host with only the driver.
type ObjectCode struct{ code *object.Code }

// An ObjectImage is the code for one architecture, as NVIDIA's tools read it.
type ObjectImage struct {
	// Target is the form of the code.
	Target Target
	// Arch is as in CompileOptions. It is empty where the image does not tell, as for a fatbin.
	Arch string
	// Data is the bytes that a .cubin, .ptx, .ltoir or .fatbin file would hold.
	Data []byte
}

// ParseObjectCode reads what MarshalBinary wrote, or plain PTX, a cubin, a fatbin or LTO-IR. Data that is
// truncated or damaged is ErrInvalid. The result does not refer to data.
func ParseObjectCode(data []byte) (*ObjectCode, error) {
	code, err := signature.ParseCode(data)
	if err != nil {
		return nil, err
	}
	return &ObjectCode{code: code}, nil
}

// CombineObjectCode puts one program, compiled for several architectures, into one ObjectCode, from which
// Device.Load takes the best. To join different sources, use Link.
func CombineObjectCode(codes ...*ObjectCode) (*ObjectCode, error) {
	parts, err := innerCodes("combine", codes)
	if err != nil {
		return nil, err
	}
	all := &object.Code{Name: parts[0].Name}
	for _, part := range parts {
		if all.Source == nil {
			all.Source = part.Source
		} else if part.Source != nil && part.Source.Text != all.Source.Text {
			return nil, errclass.Invalid("combine: %s and %s were compiled from different sources; Link joins those", all.Name, part.Name)
		}
		if !strings.Contains(all.Log, part.Log) {
			all.Log += part.Log
		}
		for _, image := range part.Images {
			i := slices.IndexFunc(all.Images, func(other object.Image) bool { return other.Format == image.Format && other.Arch == image.Arch })
			if i < 0 {
				all.Images = append(all.Images, image)
			} else if !bytes.Equal(all.Images[i].Data, image.Data) {
				return nil, errclass.Invalid("combine: there are two different %s images for %q; give each architecture once", image.Format, image.Arch)
			}
		}
	}
	return &ObjectCode{code: all}, nil
}

// MarshalBinary returns a form that has a version and a checksum, for a file or for go:embed.
func (c *ObjectCode) MarshalBinary() ([]byte, error) {
	parts, err := innerCodes("marshal", []*ObjectCode{c})
	if err != nil {
		return nil, err
	}
	return parts[0].Marshal()
}

// UnmarshalBinary sets c to what ParseObjectCode reads. Nothing else may be using c.
func (c *ObjectCode) UnmarshalBinary(data []byte) error {
	if c == nil {
		return errclass.Invalid("unmarshal: the *ObjectCode is nil")
	}
	parsed, err := ParseObjectCode(data)
	if err == nil {
		*c = *parsed
	}
	return err
}

// Name is the name that the code was compiled or linked under.
func (c *ObjectCode) Name() string { return c.orEmpty().Name }

// Warnings is what the compiler had to say, or empty.
func (c *ObjectCode) Warnings() string { return c.orEmpty().Log }

// HasSource says whether the source was kept, which the CPU device needs.
func (c *ObjectCode) HasSource() bool { return c.orEmpty().Source != nil }

// Architectures lists those that there is an image for, as in "sm_90" and "compute_75".
func (c *ObjectCode) Architectures() []string {
	var archs []string
	for _, image := range c.orEmpty().Images {
		if image.Arch != "" && !slices.Contains(archs, image.Arch) {
			archs = append(archs, image.Arch)
		}
	}
	return archs
}

// Images returns a copy of each image.
func (c *ObjectCode) Images() []ObjectImage {
	var images []ObjectImage
	for _, image := range c.orEmpty().Images {
		images = append(images, ObjectImage{Target: Target(image.Format), Arch: image.Arch, Data: bytes.Clone(image.Data)})
	}
	return images
}

// KernelNames lists the kernels' names in the source, in order, as far as the images tell them.
func (c *ObjectCode) KernelNames() []string {
	var names []string
	for _, image := range c.orEmpty().Images {
		for _, kernel := range image.Kernels {
			names = append(names, kernel.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *ObjectCode) orEmpty() *object.Code {
	if c == nil || c.code == nil {
		return &object.Code{}
	}
	return c.code
}

func innerCodes(action string, codes []*ObjectCode) ([]*object.Code, error) {
	if len(codes) == 0 {
		return nil, errclass.Invalid("%s: no ObjectCode was given", action)
	}
	parts := make([]*object.Code, len(codes))
	for i, c := range codes {
		if c == nil || c.code == nil {
			return nil, errclass.Invalid("%s: ObjectCode %d is nil or empty; get one from Compile or ParseObjectCode", action, i)
		}
		parts[i] = c.code
	}
	return parts, nil
}
