package cuda

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/gocudacore/cuda/internal/compile"
	linker "github.com/gocudacore/cuda/internal/compile/link"
	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/driver/gpu"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// LinkOptions say how to link. nil is the same as the zero value.
type LinkOptions struct {
	// Name is the result's. The default is that of the first input.
	Name string
	// Arch is the GPU to link for, as in "sm_90". Device.Link fills in its own. Without one, Link makes an image
	// for each GPU that some input was compiled for and all the others can run on.
	Arch string
	// Target is TargetCubin, the default, or, where every input is LTO-IR, TargetPTX.
	Target Target
	// MaxRegisters bounds the registers of each thread, in code that is not yet a cubin.
	MaxRegisters int
	// LineInfo and Debug are as in CompileOptions.
	LineInfo, Debug bool
	// Files are the paths of objects and static libraries that nvcc made, such as libcudadevrt.a.
	Files []string
	// Flags are any other options of nvJitLink, one to a string, as in "-O1".
	Flags []string
	// DropSource leaves the inputs' sources out of the result, which then cannot run on the CPU device.
	DropSource bool
	// NoCache neither reads nor writes the disk cache.
	NoCache bool
}

// Link joins code that was compiled with Relocatable or to TargetLTOIR, and optimises across all that is LTO-IR.
// The kernels keep their signatures. It uses nvJitLink, which needs no GPU, or else the linker of the driver, which
// takes neither LTO-IR nor Flags. A symbol that is undefined, or defined twice, is a [CompileError].
func Link(codes []*ObjectCode, opts *LinkOptions) (*ObjectCode, error) {
	return LinkContext(context.Background(), codes, opts)
}

// LinkContext is Link with a wait that ctx can cancel. The linker itself finishes in the background.
func LinkContext(ctx context.Context, codes []*ObjectCode, opts *LinkOptions) (*ObjectCode, error) {
	if ctx == nil {
		return nil, errclass.Invalid("link: the context is nil")
	}
	opts = cmp.Or(opts, &LinkOptions{})
	req, err := opts.request(codes)
	if err != nil {
		return nil, err
	}
	var code *object.Code
	done := make(chan error, 1)
	if ctx.Err() == nil {
		go func() {
			var err error
			code, err = linker.Link(req)
			done <- err
		}()
	}
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("link %s: %w", req.Name, ctx.Err())
	case err := <-done:
		if err != nil {
			return nil, publicCompileError(err)
		}
	}
	if !opts.DropSource {
		code.Source, _ = joinSources(ctx, req) // Without one, only the CPU device is out of reach.
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("link %s: %w", req.Name, err)
	}
	return &ObjectCode{code: code}, nil
}

// Link links for this device, as the function Link does, and loads the result. The CPU device has no linker:
// it compiles the inputs' sources as one, and returns ErrNotSupported where that cannot be done.
func (d *Device) Link(codes []*ObjectCode, opts *LinkOptions) (*Program, error) {
	if err := d.call("Link", func() error { return nil }); err != nil { // Linking is too slow to hold the Device for.
		return nil, err
	}
	own := *cmp.Or(opts, &LinkOptions{})
	if d.IsCPU() {
		req, err := own.request(codes)
		if err != nil {
			return nil, err
		}
		joined, err := joinSources(context.Background(), req)
		if err != nil {
			return nil, err
		}
		return d.Load(&ObjectCode{code: &object.Code{Name: req.Name, Source: joined}})
	}
	own.Arch, own.DropSource = cmp.Or(own.Arch, fmt.Sprintf("sm_%d%d", d.properties.Major, d.properties.Minor)), true
	code, err := Link(codes, &own)
	if err != nil {
		return nil, err
	}
	return d.Load(code)
}

func (o *LinkOptions) request(codes []*ObjectCode) (linker.Request, error) {
	parts, err := innerCodes("link", codes)
	if err != nil {
		return linker.Request{}, err
	}
	req := linker.Request{
		Name: cmp.Or(o.Name, parts[0].Name, "linked"), Codes: parts, NoCache: o.NoCache,
		DriverVersion: preferredDriver(locate.NVJitLink), Fallback: gpu.Link,
		Settings: linker.Settings{
			Arch: o.Arch, Format: object.Format(cmp.Or(o.Target, TargetCubin)), MaxRegisters: o.MaxRegisters,
			Debug: o.Debug, LineInfo: o.LineInfo, Flags: slices.Clone(o.Flags),
		},
	}
	for _, path := range o.Files {
		in := linker.Input{Name: path}
		if in.Data, err = os.ReadFile(path); err != nil {
			return req, errclass.Invalid("link %s: %w", req.Name, err)
		}
		switch {
		case bytes.HasPrefix(in.Data, []byte("!<arch>\n")):
			in.Format = linker.HostArchive
		case linker.IsHostObject(in.Data):
			in.Format = linker.HostObject
		default:
			return req, errclass.Invalid("link %s: %s is not a whole object file or static library; ParseObjectCode reads PTX, cubins and fatbins", req.Name, path)
		}
		req.Extra = append(req.Extra, in)
	}
	return req, req.Validate()
}

// joinSources returns the inputs' sources as one, if they still compile that way.
func joinSources(ctx context.Context, req linker.Request) (*object.Source, error) {
	var sources []*object.Source
	for _, code := range req.Codes {
		sources = append(sources, code.Source)
	}
	const problem = "link %s: the CPU device compiles linked code as one source, "
	joined, ok := source.Join(req.Name, sources)
	if !ok || len(req.Extra) > 0 {
		return nil, errclass.Unsupported(problem+"so every input must have kept its own, "+
			"and they must agree in their dialect, their headers and the macros that those see", req.Name)
	}
	if _, err := compile.Check(ctx, *joined, req.NoCache); err != nil {
		return nil, errclass.Unsupported(problem+"and these cannot be joined: %w", req.Name, publicCompileError(err))
	}
	return joined, nil
}
