package link

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
)

// plan validates req, and picks each Code's image for each architecture.
func (req Request) plan() ([]Job, error) {
	if err := req.Validate(); err != nil {
		return nil, err
	}
	archs := []string{strings.Replace(req.Arch, "compute_", "sm_", 1)}
	if req.Arch == "" {
		archs = req.realArchs()
	}
	var jobs []Job
	err := errclass.Invalid(`%s: no input is for a real GPU; set Arch, as in "sm_90", or use Device.Link`, req.Name)
	for _, arch := range archs {
		var job Job
		if job, err = req.jobFor(arch); err == nil {
			jobs = append(jobs, job)
		}
	}
	if len(jobs) == 0 {
		return nil, err
	}
	return jobs, nil
}

// Validate refuses Settings that no linker takes.
func (req Request) Validate() error {
	if req.Format != object.Cubin && req.Format != object.PTX {
		return errclass.Invalid("cannot link to %q: the targets are %q and %q", req.Format, object.Cubin, object.PTX)
	}
	if req.MaxRegisters < 0 {
		return errclass.Invalid("MaxRegisters is %d: it must be positive, or 0 for no limit", req.MaxRegisters)
	}
	for _, flag := range req.Flags {
		if flag == "" || strings.ContainsRune(flag, 0) || flag == "-ptx" || strings.HasPrefix(flag, "-arch") {
			return errclass.Invalid("%q cannot be a linker option; Arch and Target choose the output", flag)
		}
	}
	if req.Arch == "" {
		return nil
	}
	return compile.CheckTarget(req.Arch, req.Format)
}

// realArchs lists the GPUs that some input was compiled for. sm_90a stands for sm_90 too, whose code it can take.
func (req Request) realArchs() []string {
	var archs []string
	for _, code := range req.Codes {
		for _, image := range code.Images {
			if strings.HasPrefix(image.Arch, "sm_") || req.Format == object.PTX && image.Arch != "" {
				archs = append(archs, strings.Replace(image.Arch, "compute_", "sm_", 1))
			}
		}
	}
	slices.Sort(archs)
	return slices.DeleteFunc(slices.Compact(slices.Clone(archs)), func(arch string) bool { return slices.Contains(archs, arch+"a") })
}

func (req Request) jobFor(arch string) (Job, error) {
	job := Job{Settings: req.Settings}
	job.Arch = arch
	for i, code := range req.Codes {
		image, err := imageFor(code, arch)
		if err != nil {
			return job, fmt.Errorf("%s for %s: %w", req.Name, arch, err)
		}
		if req.Format == object.PTX && image.Format != object.LTOIR {
			return job, errclass.Invalid("%s: only LTO-IR can be linked to PTX, and %s is %s", req.Name, nameOf(code, i), image.Format)
		}
		if strings.HasSuffix(image.Arch, "a") { // It was chosen, so it is for this very GPU.
			job.Arch = strings.TrimRight(arch, "af") + "a"
		}
		job.Inputs = append(job.Inputs, Input{Name: nameOf(code, i), Image: image})
	}
	job.Inputs = append(job.Inputs, req.Extra...)
	return job, nil
}

// imageFor prefers LTO-IR, which, like PTX, serves its own architecture and every later one.
func imageFor(code *object.Code, arch string) (object.Image, error) {
	number := ArchNumber(arch)
	var portable object.Code
	for _, image := range code.Images {
		if image.Format == object.LTOIR {
			image.Format = object.PTX
			portable.Images = append(portable.Images, image)
		}
	}
	if image, err := portable.Select(number/10, number%10); err == nil {
		image.Format = object.LTOIR
		return image, nil
	}
	if len(portable.Images) > 0 && len(portable.Images) == len(code.Images) {
		return object.Image{}, errclass.Unsupported("%s is LTO-IR for %s: compile it for %s or an older architecture", code.Name, code.Images[0].Arch, arch)
	}
	return code.Select(number/10, number%10)
}

// ArchNumber returns 90 for "sm_90" and "sm_90a".
func ArchNumber(arch string) (number int) {
	_, _ = fmt.Sscanf(arch, "sm_%d", &number) // It has been validated.
	return number
}
