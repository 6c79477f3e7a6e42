// Package compile turns CUDA C++ into object code with signatures, through NVRTC and the disk cache.
package compile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// Compile makes one Image for req.Arch: a cubin unless req.Format says otherwise, but PTX for a virtual
// architecture or for a GPU that is newer than NVRTC. With no Arch it targets the oldest that NVRTC knows, as PTX.
// driverVersion (12040 for 12.4) limits the choice of NVRTC, unless it is 0. When ctx ends it returns at once,
// and NVRTC is told to stop unless another caller waits for the same result.
//
// The Code keeps the normalised source, with the user's headers folded in. Refused source is a *errclass.CompileError.
func Compile(ctx context.Context, req object.Request, driverVersion int) (*object.Code, error) {
	t, err := parseTarget(req.Arch, req.Format)
	if err != nil {
		return nil, err
	}
	res, unit, err := run(ctx, req.Source, job{target: t, driverVersion: driverVersion, noCache: req.NoCache})
	if err != nil {
		return nil, err
	}
	code := &object.Code{Name: unit.Name, Images: res.code.Images, Source: &unit.Source, Log: res.code.Log}
	if code.Images[0].Format == object.PTX && driverVersion != 0 && res.compilerVersion > driverVersion {
		code.Log += fmt.Sprintf("warning: this PTX is from NVRTC %s and the driver supports only CUDA %s, so it may not load here; a cubin would\n",
			locate.FormatVersion(res.compilerVersion), locate.FormatVersion(driverVersion))
	}
	return code, nil
}

// Exactly is Compile for an architecture that a person typed, so one that NVRTC does not know is an error.
func Exactly(ctx context.Context, req object.Request, driverVersion int) (*object.Code, error) {
	code, err := Compile(ctx, req, driverVersion)
	if err != nil || req.Arch == "" {
		return code, err
	}
	_, asked, _ := strings.Cut(req.Arch, "_")
	if nearest := code.Images[0].Arch; !strings.HasSuffix(nearest, "_"+asked) {
		return nil, errclass.Unsupported("the installed NVRTC does not know %s: check the name, install a newer NVRTC, "+
			"or compile for %s, which runs on every later GPU", req.Arch, nearest)
	}
	return code, nil
}

// Check asks NVRTC about src, so that the CPU device does not run what a GPU would not. It neither accepts nor refuses
// where it cannot tell: without NVRTC, or without one of NVIDIA's headers.
func Check(ctx context.Context, src object.Source, noCache bool) (accepted bool, err error) {
	_, _, err = run(ctx, src, job{target: target{arch: 90, virtual: true}, checkOnly: true, noCache: noCache})
	var refusal *errclass.CompileError
	if errors.Is(err, errclass.ErrNotSupported) || errors.As(err, &refusal) && locate.HeaderAdvice(missingHeader(refusal.Log), 0) != "" {
		return false, nil
	}
	return err == nil, err
}

// run compiles again, with the header added, whenever the compiler asks for one that a macro named. That keeps every header
// in the key.
func run(ctx context.Context, src object.Source, j job) (*result, *source.Unit, error) {
	var asked []string
	var lastRefusal error
	for {
		if err := ctx.Err(); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", cmp.Or(src.Name, source.DefaultName), err)
		}
		unit, err := source.Prepare(src, asked...)
		if err != nil {
			return nil, nil, err
		}
		if len(asked) > 0 && len(unit.Headers)+len(unit.Aliases) == len(j.unit.Headers)+len(j.unit.Aliases) {
			return nil, nil, lastRefusal
		}
		j.unit = unit
		res, err := j.shared(ctx)
		if err != nil && errors.Is(err, ctx.Err()) {
			err = fmt.Errorf("%s: %w", unit.Name, err)
		}
		var refusal *errclass.CompileError
		if !errors.As(err, &refusal) {
			if err == nil && len(unit.Aliases) == 0 {
				// Every header that the compiler read is now in the unit, under the name that it asks for.
				kept := *unit
				kept.IncludeDirs = j.toolkitDirs()
				unit = &kept
			}
			return res, unit, err
		}
		header := missingHeader(refusal.Log)
		if header == "" || slices.Contains(asked, header) {
			return nil, nil, err
		}
		asked, lastRefusal = append(asked, header), err
	}
}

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
