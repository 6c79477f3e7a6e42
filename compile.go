package cuda

import (
	"context"
	"io/fs"
	"slices"
	"strconv"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// CompileOptions say how to compile CUDA C++. nil is the same as the zero value.
type CompileOptions struct {
	// Name is the source's file name in messages. The default is "kernel.cu". No file is opened by it.
	Name string
	// Arch is the GPU to compile for: "sm_90", "sm_90a" for that GPU's own instructions, or "compute_90" for PTX.
	// Device.Compile fills in its own. Without one, Compile gives PTX that runs on every GPU that the compiler knows.
	Arch string
	// Target is the form of the code. The default is a cubin, or PTX where Arch names no real GPU.
	Target Target
	// Instantiate names the template kernels to make, as in "saxpy<float>", and variables, as in "&table<int>".
	Instantiate []string
	// Defines are macros. A name may have parameters, as in "SQUARE(x)"; an empty value defines the name as nothing.
	Defines map[string]string

	// Headers holds the text of headers, by include name. They are searched first.
	Headers map[string]string
	// HeaderFS, such as an embed.FS, is searched next.
	HeaderFS fs.FS
	// IncludeDirs are searched last, before the standard headers and NVIDIA's. The working directory is not, unless listed.
	IncludeDirs []string

	// Standard is the dialect, such as "c++20". The default is "c++17".
	Standard string
	// FastMath trades the accuracy of single-precision functions and division, and subnormal numbers, for speed.
	FastMath bool
	// NoFMA keeps a multiplication and an addition from being fused, which rounds once instead of twice.
	NoFMA bool
	// MaxRegisters bounds the registers of each thread. Zero leaves it to the compiler.
	MaxRegisters int
	// LineInfo lets profilers and sanitisers name source lines, at no cost in speed.
	LineInfo bool
	// Debug adds full debugging information and turns optimisation off.
	Debug bool
	// Relocatable lets the code use, and be used by, other sources. It must then go through Link.
	Relocatable bool
	// Flags are any other options of NVRTC, one to a string, as in "--ftz=true". One that it does not know is an error.
	Flags []string

	// DropSource leaves the source out of the ObjectCode, which then cannot run on the CPU device.
	DropSource bool
	// NoCache neither reads nor writes the disk cache.
	NoCache bool
}

// A Target is a form of compiled code.
type Target string

// The forms of compiled code.
const (
	// TargetCubin is machine code for one architecture.
	TargetCubin = Target(object.Cubin)
	// TargetPTX is assembly that the driver compiles on loading, for its architecture and any later one.
	TargetPTX = Target(object.PTX)
	// TargetLTOIR is input for Link, which optimises across sources. It cannot be loaded.
	TargetLTOIR = Target(object.LTOIR)
	// TargetFatbin is nvcc's container of the others. It can be parsed, linked and loaded, but not produced.
	TargetFatbin = Target(object.Fatbin)
)

// Compile compiles CUDA C++ ahead of its use. It needs NVRTC, but no GPU and no driver.
// Source that the compiler refuses is a [CompileError].
func Compile(source string, opts *CompileOptions) (*ObjectCode, error) {
	return CompileContext(context.Background(), source, opts)
}

// CompileContext is Compile with a wait that ctx can cancel. The compiler cannot be interrupted: it finishes in
// the background, and its result is cached.
func CompileContext(ctx context.Context, source string, opts *CompileOptions) (*ObjectCode, error) {
	if ctx == nil {
		return nil, errclass.Invalid("compile: the context is nil")
	}
	req, err := opts.request(source)
	if err != nil {
		return nil, err
	}
	code, err := compile.Exactly(ctx, req, preferredDriver(locate.NVRTC))
	if err != nil {
		return nil, publicCompileError(err)
	}
	if opts != nil && opts.DropSource {
		code.Source = nil
	}
	return &ObjectCode{code: code}, nil
}

func (o *CompileOptions) request(text string) (object.Request, error) {
	if o == nil {
		o = &CompileOptions{}
	}
	if err := compile.CheckTarget(o.Arch, object.Format(o.Target)); err != nil {
		return object.Request{}, err
	}
	flags, err := o.flags()
	if err != nil {
		return object.Request{}, err
	}
	req := object.Request{Arch: o.Arch, Format: object.Format(o.Target), NoCache: o.NoCache, Source: object.Source{
		Name: o.Name, Text: text, Instantiate: o.Instantiate, Defines: o.Defines, Headers: o.Headers, IncludeDirs: o.IncludeDirs,
		FastMath: o.FastMath, Relocatable: o.Relocatable || o.Target == TargetLTOIR, Flags: flags,
	}}
	if o.HeaderFS != nil {
		unit, err := source.PrepareFS(req.Source, o.HeaderFS)
		if err != nil {
			return object.Request{}, err
		}
		req.Source = unit.Source
	}
	return req, nil
}

func (o *CompileOptions) flags() ([]string, error) {
	var flags []string
	if o.Standard != "" {
		flags = append(flags, "--std="+o.Standard)
	}
	if o.NoFMA {
		flags = append(flags, "--fmad=false")
	}
	if o.MaxRegisters < 0 {
		return nil, errclass.Invalid("MaxRegisters is %d: it must be positive, or 0 for no limit", o.MaxRegisters)
	} else if o.MaxRegisters > 0 {
		flags = append(flags, "--maxrregcount="+strconv.Itoa(o.MaxRegisters))
	}
	if o.Debug { // It has the lines too.
		flags = append(flags, "--device-debug")
	} else if o.LineInfo {
		flags = append(flags, "--generate-line-info")
	}
	return slices.Concat(flags, o.Flags), nil
}

// preferredDriver returns this host's driver version if some installation of c suits it, and otherwise 0,
// as code compiled ahead of time may be meant for another host.
func preferredDriver(c *locate.Component) int {
	version := locate.DriverVersion()
	if _, _, err := locate.Find(c, version); err != nil {
		return 0
	}
	return version
}
