package cuda

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/compile/link"
	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu"
	"github.com/gocudacore/cuda/internal/driver/poll"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/signature"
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
	TargetCubin Target = "cubin"
	// TargetPTX is assembly that the driver compiles on loading, for its architecture and any later one.
	TargetPTX Target = "ptx"
	// TargetLTOIR is input for Link, which optimises across sources. It cannot be loaded.
	TargetLTOIR Target = "ltoir"
	// TargetFatbin is nvcc's container of the others. It can be parsed, linked and loaded, but not produced.
	TargetFatbin Target = "fatbin"
)

// Compile compiles CUDA C++ ahead of its use. It needs NVRTC, but no GPU and no driver.
// Source that the compiler refuses is a [CompileError].
func Compile(source string, opts *CompileOptions) (*ObjectCode, error) {
	return CompileContext(context.Background(), source, opts)
}

// CompileContext is Compile with a context. When ctx ends it returns at once, and the compile is given up unless another
// caller waits for the same one. NVRTC may run on for a time in the background, and its result is not kept.
func CompileContext(ctx context.Context, source string, opts *CompileOptions) (*ObjectCode, error) {
	req, err := orZero(opts).request(ctx, source)
	if err != nil {
		return nil, standaloneFailed("Compile", err)
	}
	code, err := compile.Exactly(ctx, req, locate.DriverFor(locate.NVRTC))
	if err != nil {
		return nil, standaloneFailed("Compile", err)
	}
	if orZero(opts).DropSource {
		code.Source = nil
	}
	return &ObjectCode{code}, nil
}

func (o *CompileOptions) request(ctx context.Context, text string) (req object.Request, err error) {
	if ctx == nil {
		return req, errNilContext
	}
	flags, err := o.flags()
	if err = cmp.Or(compile.CheckTarget(o.Arch, object.Format(o.Target)), err); err != nil {
		return req, err
	}
	req = object.Request{Arch: o.Arch, Format: object.Format(o.Target), NoCache: o.NoCache, Source: object.Source{
		Name: o.Name, Text: text, Instantiate: o.Instantiate, Defines: o.Defines, Headers: o.Headers, IncludeDirs: o.IncludeDirs,
		FastMath: o.FastMath, Relocatable: o.Relocatable || o.Target == TargetLTOIR, Flags: flags,
	}}
	if o.HeaderFS != nil {
		unit, err := source.PrepareFS(req.Source, o.HeaderFS)
		if err != nil {
			return req, err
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

// LinkContext is Link with a context. When ctx ends it returns at once. A link that has started finishes in the background.
func LinkContext(ctx context.Context, codes []*ObjectCode, opts *LinkOptions) (*ObjectCode, error) {
	code, err := orZero(opts).link(ctx, codes)
	if err != nil {
		return nil, standaloneFailed("Link", err)
	}
	return &ObjectCode{code}, nil
}

func (o *LinkOptions) link(ctx context.Context, codes []*ObjectCode) (*object.Code, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	req, err := o.request(codes)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	var code *object.Code
	if err := poll.Detach(ctx, func() (_ poll.Rest, err error) {
		code, err = link.Link(ctx, req)
		return nil, err
	}); err != nil {
		return nil, err
	}
	if !o.DropSource {
		code.Source, _ = req.JoinSources(ctx) // Without one, only the CPU device is out of reach.
	}
	return code, ctx.Err()
}

func (o *LinkOptions) request(codes []*ObjectCode) (req link.Request, err error) {
	parts, err := innerCodes(codes...)
	if err != nil {
		return req, err
	}
	req = link.Request{
		Name: cmp.Or(o.Name, parts[0].Name, "linked"), Codes: parts, NoCache: o.NoCache,
		DriverVersion: locate.DriverFor(locate.NVJitLink), Fallback: gpu.Link,
		Settings: link.Settings{
			Arch: o.Arch, Format: object.Format(cmp.Or(o.Target, TargetCubin)), MaxRegisters: o.MaxRegisters,
			Debug: o.Debug, LineInfo: o.LineInfo, Flags: slices.Clone(o.Flags),
		},
	}
	if err := req.AddFiles(o.Files); err != nil {
		return req, err
	}
	return req, req.Validate()
}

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
		return nil, failed("ParseObjectCode", err)
	}
	return &ObjectCode{code}, nil
}

// CombineObjectCode puts one program, compiled for several architectures, into one ObjectCode, from which
// Device.Load takes the best. To join different sources, use Link.
func CombineObjectCode(codes ...*ObjectCode) (*ObjectCode, error) {
	var all *object.Code
	parts, err := innerCodes(codes...)
	if err == nil {
		all, err = object.Combine(parts)
	}
	if err != nil {
		return nil, failed("CombineObjectCode", err)
	}
	return &ObjectCode{all}, nil
}

// MarshalBinary returns a form that has a version and a checksum, for a file or for go:embed.
func (c *ObjectCode) MarshalBinary() (data []byte, err error) {
	if _, err = innerCodes(c); err == nil {
		data, err = c.code.Marshal()
	}
	return data, failed("ObjectCode.MarshalBinary", err)
}

// UnmarshalBinary sets c to what ParseObjectCode reads. Nothing else may be using c.
func (c *ObjectCode) UnmarshalBinary(data []byte) error {
	if c == nil {
		return failed("ObjectCode.UnmarshalBinary", errclass.Nil("*ObjectCode"))
	}
	code, err := signature.ParseCode(data)
	if err == nil {
		c.code = code
	}
	return failed("ObjectCode.UnmarshalBinary", err)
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

func (c *ObjectCode) orEmpty() *object.Code { return orZero(orZero(c).code) }

func innerCodes(codes ...*ObjectCode) (parts []*object.Code, err error) {
	if len(codes) == 0 {
		return nil, errclass.Invalid("no ObjectCode was given")
	}
	for i, c := range codes {
		if c == nil || c.code == nil {
			return nil, errclass.Invalid("ObjectCode %d is nil or empty; get one from Compile or ParseObjectCode", i)
		}
		parts = append(parts, c.code)
	}
	return parts, nil
}

// A Program is code loaded on a Device. Its kernels and globals keep it reachable, and end when it is closed.
type Program struct{ p core.Program }

func (p *Program) handle() *core.Handle[*core.Module] { return cast[core.Program](p).Handle() }

// Compile compiles CUDA C++ for this device and loads it. A mistake in the source is a [CompileError].
// On a GPU, loading waits until no stream has work, while other goroutines go on.
func (d *Device) Compile(source string, opts *CompileOptions) (*Program, error) {
	return d.CompileContext(context.Background(), source, opts)
}

// CompileContext is Compile with a context, which cancels the compile, as in the function [CompileContext], and the
// wait for loading.
func (d *Device) CompileContext(ctx context.Context, source string, opts *CompileOptions) (*Program, error) {
	return d.load(ctx, "Compile", func() (driver.Module, error) {
		request, err := orZero(opts).request(ctx, source)
		if err != nil {
			return nil, err
		}
		return d.state().Ctx.Compile(ctx, request)
	})
}

// Load loads code that was compiled earlier, choosing the architecture that suits this device.
func (d *Device) Load(code *ObjectCode) (*Program, error) {
	return d.load(context.Background(), "Load", func() (driver.Module, error) {
		if code == nil || code.code == nil {
			return nil, errclass.Zero("ObjectCode")
		}
		return d.state().Ctx.Load(code.code)
	})
}

// Link links for this device, as the function Link does, and loads the result. The CPU device has no linker:
// it compiles the inputs' sources as one, and returns ErrNotSupported where that cannot be done.
func (d *Device) Link(codes []*ObjectCode, opts *LinkOptions) (*Program, error) {
	// Linking is too slow to hold the Device for.
	if err := call(d.core(), "Link", func(*core.Device) error { return nil }); err != nil {
		return nil, err
	}
	code, err := orZero(opts).linkFor(d.state(), codes)
	if err != nil {
		return nil, compileFailed("Link", err)
	}
	return d.load(context.Background(), "Link", func() (driver.Module, error) { return d.state().Ctx.Load(code) })
}

func (o LinkOptions) linkFor(d *core.Device, codes []*ObjectCode) (*object.Code, error) {
	if !d.IsCPU() {
		o.Arch, o.DropSource = cmp.Or(o.Arch, fmt.Sprintf("sm_%d%d", d.Properties.Major, d.Properties.Minor)), true
		return o.link(context.Background(), codes)
	}
	req, err := o.request(codes)
	if err != nil {
		return nil, err
	}
	joined, err := req.JoinSources(context.Background())
	return &object.Code{Name: req.Name, Source: joined}, err
}

func (d *Device) load(ctx context.Context, name string, open func() (driver.Module, error)) (*Program, error) {
	return get(d.core(), name, func(d *core.Device) (*Program, error) {
		p, err := d.Load(ctx, open)
		return cast[Program](p), publicCompileError(err)
	})
}

// Kernel returns a kernel by its name in the source, as in "saxpy" or "ns::scale<float>"; extern "C" is not
// needed. A template must have been named in [CompileOptions.Instantiate]. Choose among overloads by giving the
// parameter types too, as in "fill(float*, int)". Namespaces can be left out where only one kernel fits, unless the
// name starts with "::".
func (p *Program) Kernel(name string) (k *Kernel, err error) {
	found, err := get(p.handle(), "Kernel", func(*core.Module) (*core.Kernel, error) { return p.p.Kernel(name) })
	return cast[Kernel](found), err
}

// KernelNames lists the program's kernels.
func (p *Program) KernelNames() (names []string) {
	if m, err := p.handle().Get(); err == nil {
		for _, k := range m.Kernels() {
			names = append(names, k.Name)
		}
	}
	return names
}

// Global returns a view of a __device__, __constant__ or __managed__ variable, with its type and shape.
// Where those are not known it is bytes.
func (p *Program) Global(name string) (b *Buffer, err error) {
	found, err := get(p.handle(), "Global", func(*core.Module) (*core.Buffer, error) { return p.p.Global(name) })
	return cast[Buffer](found), err
}

// Warnings returns what the compiler had to say, or an empty string.
func (p *Program) Warnings() string {
	if m, err := p.handle().Get(); err == nil {
		return m.Log()
	}
	return ""
}

// Close ends the program, its kernels and its globals. The code is unloaded after the work that uses it, once no
// graph holds it. Close waits for no more than [Buffer.Close] does.
func (p *Program) Close() error { return p.handle().Close() }

// A Kernel is a __global__ function of a [Program], loaded and ready for [Stream.Launch].
type Kernel struct{ k core.Kernel }

func (k *Kernel) core() *core.Kernel { return cast[core.Kernel](k) }

// Name returns the kernel's qualified name in the source.
func (k *Kernel) Name() string { return orZero(k).k.Signature.Name }

// String returns the kernel's signature.
func (k *Kernel) String() string {
	if k == nil || k.k.Program == nil {
		return "no kernel"
	}
	return k.k.Signature.String()
}

// A Parameter is one of a kernel's parameters. For code that was compiled elsewhere, Name may be empty and Type vague.
type Parameter struct {
	// Name is as in the source.
	Name string
	// Type is spelled as in C++.
	Type string
	// Offset and Size place it among the arguments, in bytes.
	Offset, Size int
}

// Parameters lists the kernel's parameters, in order.
func (k *Kernel) Parameters() []Parameter {
	if k == nil {
		return nil
	}
	list := make([]Parameter, len(k.k.Parameters))
	for i := range list {
		p := &k.k.Parameters[i]
		list[i] = Parameter{Name: p.Name, Type: p.Type.String(), Offset: p.Offset, Size: p.Size}
	}
	return list
}

// Handle returns the CUfunction, for use by C code while the [Program] is open. It is 0 on the CPU device.
// From now on the collector leaves the Program open, so Close it.
func (k *Kernel) Handle() uintptr {
	if f, ok := orZero(k).k.Function.(driver.TunableFunction); ok && !k.k.Program.Handle().State.Uses.Closed() {
		k.k.Program.Handle().Expose()
		return f.Handle()
	}
	return 0
}

// KernelAttributes are what a kernel's code needs, and its present settings. On the CPU device, those that only
// machine code has are zero.
type KernelAttributes struct {
	// MaxThreadsPerBlock is bounded by the kernel's registers and its __launch_bounds__.
	MaxThreadsPerBlock int
	// Registers and LocalBytes are each thread's, StaticSharedBytes each block's, and ConstantBytes the whole kernel's.
	Registers, LocalBytes, StaticSharedBytes, ConstantBytes int
	// MaxSharedBytes is the most that [LaunchConfig.SharedBytes] can be.
	MaxSharedBytes int
	// PTXVersion and BinaryVersion are the architectures that it was compiled and assembled for, as 90 for sm_90.
	PTXVersion, BinaryVersion int
	// CachesGlobalLoads is set for code that was assembled with -dlcm=ca.
	CachesGlobalLoads bool
	// SharedCarveout is the setting of [Kernel.SetSharedCarveout].
	SharedCarveout int

	// NeedsCluster is set for a kernel that is declared __cluster_dims__, and Cluster is the shape there, if any.
	NeedsCluster bool
	Cluster      Dim3
	// NonPortableClusters is the setting of [Kernel.SetNonPortableClusters].
	NonPortableClusters bool
	// ClusterScheduling is the setting of [Kernel.SetClusterScheduling].
	ClusterScheduling ClusterScheduling
}

// ClusterScheduling says how the blocks of a cluster are placed.
type ClusterScheduling int

// The ways to place a cluster.
const (
	// ClusterDefault leaves it to the driver.
	ClusterDefault ClusterScheduling = iota
	// ClusterSpread puts the blocks on different multiprocessors.
	ClusterSpread
	// ClusterBalanced puts them wherever there is room.
	ClusterBalanced
)

// Attributes returns the kernel's attributes.
func (k *Kernel) Attributes() (a KernelAttributes, err error) {
	return get(k.core(), "Kernel.Attributes", func(k *core.Kernel) (KernelAttributes, error) {
		s, err := k.Settings()
		l := &k.Limits
		return KernelAttributes{
			MaxThreadsPerBlock: l.MaxThreads, Registers: l.Registers, LocalBytes: l.LocalBytes,
			StaticSharedBytes: l.StaticShared, ConstantBytes: s.ConstantBytes, MaxSharedBytes: k.MaxShared(),
			PTXVersion: s.PTXVersion, BinaryVersion: s.BinaryVersion, CachesGlobalLoads: s.CachesGlobalLoads, SharedCarveout: s.Carveout,
			NeedsCluster: s.NeedsCluster || l.Cluster[0] != 0, Cluster: dim3(l.Cluster),
			NonPortableClusters: s.NonPortableClusters, ClusterScheduling: ClusterScheduling(s.ClusterScheduling),
		}, err
	})
}

// SetSharedCarveout says what percentage of a multiprocessor's on-chip memory the kernel would like as shared
// memory, the rest being L1 cache; -1 leaves it to the driver again. It is a hint, which the CPU device ignores.
func (k *Kernel) SetSharedCarveout(percent int) error {
	return call(k.core(), "SetSharedCarveout", func(k *core.Kernel) error { return k.SetCarveout(percent) })
}

// SetNonPortableClusters allows or forbids clusters of more than 8 blocks, which only some GPUs can run.
// [Kernel.MaxClusterSize] then says how many.
func (k *Kernel) SetNonPortableClusters(allowed bool) error {
	return call(k.core(), "SetNonPortableClusters", func(k *core.Kernel) error { return k.SetNonPortableClusters(allowed) })
}

// SetClusterScheduling says how the kernel's clusters should be placed.
func (k *Kernel) SetClusterScheduling(policy ClusterScheduling) error {
	return call(k.core(), "SetClusterScheduling", func(k *core.Kernel) error {
		f, err := k.ForClusters()
		if err != nil {
			return err
		}
		if policy < ClusterDefault || policy > ClusterBalanced {
			return errclass.Invalid("%d is not a ClusterScheduling", policy)
		}
		return f.SetClusterScheduling(int(policy))
	})
}

// ActiveBlocks returns how many blocks one multiprocessor runs at once, given the threads and dynamic shared memory
// of each. It is 0 if such a block is too large to launch.
func (k *Kernel) ActiveBlocks(threads, sharedBytes int) (blocks int, err error) {
	return get(k.core(), "ActiveBlocks", func(k *core.Kernel) (int, error) { return k.ActiveBlocks(threads, sharedBytes) })
}

// BestBlockSize returns the largest block that keeps the most threads running, and how many such blocks fill the
// Device. A limit above 0 bounds the block. sharedBytes gives a block's dynamic shared memory; nil is none.
func (k *Kernel) BestBlockSize(limit int, sharedBytes func(threads int) int) (threads, blocks int, err error) {
	err = call(k.core(), "BestBlockSize", func(k *core.Kernel) (err error) {
		threads, blocks, err = k.BestBlockSize(limit, sharedBytes)
		return err
	})
	return threads, blocks, err
}

// AvailableSharedBytes returns the most dynamic shared memory that each block can have, if a multiprocessor is to
// run so many blocks of so many threads at once.
func (k *Kernel) AvailableSharedBytes(blocks, threads int) (bytes int, err error) {
	return get(k.core(), "AvailableSharedBytes", func(k *core.Kernel) (int, error) { return k.AvailableSharedBytes(blocks, threads) })
}

// MaxClusterSize returns the most blocks that a cluster can have, given cfg's Block and SharedBytes.
func (k *Kernel) MaxClusterSize(cfg LaunchConfig) (blocks int, err error) {
	return get(k.core(), "MaxClusterSize", func(k *core.Kernel) (int, error) { return k.MaxClusterSize(*cfg.core()) })
}

// ActiveClusters returns how many clusters the Device runs at once, given cfg's Cluster, Block and SharedBytes.
func (k *Kernel) ActiveClusters(cfg LaunchConfig) (clusters int, err error) {
	return get(k.core(), "ActiveClusters", func(k *core.Kernel) (int, error) { return k.ActiveClusters(*cfg.core()) })
}
