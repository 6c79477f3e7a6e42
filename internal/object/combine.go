package object

import (
	"bytes"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/errclass"
)

// Combine puts the images of parts, which are one or more builds of the same source, into one Code.
func Combine(parts []*Code) (*Code, error) {
	all := &Code{Name: parts[0].Name}
	for _, part := range parts {
		if all.Source == nil {
			all.Source = part.Source
		} else if part.Source != nil && part.Source.Text != all.Source.Text {
			return nil, errclass.Invalid("%s and %s were compiled from different sources; Link joins those", all.Name, part.Name)
		}
		if !strings.Contains(all.Log, part.Log) {
			all.Log += part.Log
		}
		for _, image := range part.Images {
			i := slices.IndexFunc(all.Images, func(other Image) bool { return other.Format == image.Format && other.Arch == image.Arch })
			if i < 0 {
				all.Images = append(all.Images, image)
			} else if !bytes.Equal(all.Images[i].Data, image.Data) {
				return nil, errclass.Invalid("there are two different %s images for %q; give each architecture once", image.Format, image.Arch)
			}
		}
	}
	return all, nil
}
