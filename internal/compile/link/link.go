// Package link joins separately compiled code, through nvJitLink or else the driver.
package link

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/compile/diskcache"
	"github.com/gocudacore/cuda/internal/compile/slots"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/signature"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// The formats of input that nvcc wraps in files for the host.
const (
	HostObject  object.Format = "object"
	HostArchive object.Format = "archive"
)

// A Request asks for Codes to be linked.
type Request struct {
	Settings
	Name  string
	Codes []*object.Code
	// Extra inputs go into the link for every architecture.
	Extra   []Input
	NoCache bool
	// DriverVersion limits the choice of nvJitLink, unless it is 0.
	DriverVersion int
	// Fallback is the driver's linker, for a host without nvJitLink.
	Fallback func(Job) (cubin []byte, log string, err error)
}

// Settings are what a Request and each of its Jobs share.
type Settings struct {
	// Arch is "sm_90". A Request without one is linked for each architecture that all its Codes can serve.
	Arch string
	// Format is Cubin or PTX.
	Format          object.Format
	MaxRegisters    int
	Debug, LineInfo bool
	Flags           []string
}

// A Job is the link for one architecture.
type Job struct {
	Settings
	Inputs []Input
}

// An Input is one image, with a name for messages.
type Input struct {
	Name string
	object.Image
}

// Link returns the joined code, with the signatures of its parts and no Source.
// A refusal by the linker is a *errclass.CompileError. When ctx ends no further link starts, but one that has
// started cannot be stopped.
func Link(ctx context.Context, req Request) (*object.Code, error) {
	jobs, err := req.plan()
	if err != nil {
		return nil, err
	}
	code := &object.Code{Name: req.Name}
	for _, job := range jobs {
		data, log, err := req.run(ctx, job)
		if refusal := (*errclass.CompileError)(nil); errors.As(err, &refusal) {
			return nil, &errclass.CompileError{Log: refusal.Log, Diagnostics: compile.Diagnostics(refusal.Log), Hint: hint(refusal.Log)}
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", req.Name, err)
		}
		image, err := job.addSignatures(data)
		if err != nil {
			return nil, fmt.Errorf("%s: reading the linker's output: %w", req.Name, err)
		}
		code.Images = append(code.Images, image)
		code.Log += log
	}
	return code, nil
}

// Describe names the nvJitLink that Link would use.
func Describe(driverVersion int) (string, error) {
	l, err := openJitLink(driverVersion)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s, version %s", l.path, locate.FormatVersion(l.version)), nil
}

func (l *jitLink) String() string { return "nvJitLink " + locate.FormatVersion(l.version) }

var linkerSlots = slots.ForHost()

func (req Request) run(ctx context.Context, job Job) (data []byte, log string, err error) {
	var cache diskcache.Cache
	var key diskcache.Key
	// An option of the user's may name a file.
	if file, _, err := locate.Find(locate.NVJitLink, req.DriverVersion); err == nil && !req.NoCache && len(job.Flags) == 0 {
		cache, key = diskcache.Default(), job.key(file)
	}
	if entry, ok := cache.Get(key); ok {
		log, data, _ := bytes.Cut(entry, []byte{0})
		return data, string(log), nil
	}
	if err := job.checkDuplicates(); err != nil {
		return nil, "", err
	}
	release, err := linkerSlots.Acquire(ctx)
	if err != nil {
		return nil, "", err
	}
	defer release()
	l, err := openJitLink(req.DriverVersion)
	if err != nil {
		return req.fallBack(job, err)
	}
	if data, log, err = l.link(job); err == nil {
		cache.Put(key, slices.Concat([]byte(log), []byte{0}, data))
	}
	return data, log, err
}

func (req Request) fallBack(job Job, absent error) ([]byte, string, error) {
	switch {
	case job.optimises():
		return nil, "", fmt.Errorf("link-time optimisation needs nvJitLink: %w", absent)
	case len(job.Flags) > 0:
		return nil, "", fmt.Errorf("the options %q need nvJitLink: %w", job.Flags, absent)
	case req.Fallback == nil:
		return nil, "", absent
	}
	data, log, err := req.Fallback(job)
	if errors.Is(err, errclass.ErrNoDriver) || errors.Is(err, errclass.ErrNoDevice) {
		err = fmt.Errorf("%w; the driver's linker cannot stand in without a GPU", absent)
	}
	return data, log, err
}

func (job Job) optimises() bool {
	return slices.ContainsFunc(job.Inputs, func(in Input) bool { return in.Format == object.LTOIR })
}

func (job Job) options() []string {
	options := []string{"-arch=" + job.Arch}
	add := func(when bool, option string) {
		if when && !slices.Contains(job.Flags, option) {
			options = append(options, option)
		}
	}
	add(job.optimises(), "-lto")
	add(job.Format == object.PTX, "-ptx")
	add(job.MaxRegisters > 0, "-maxrregcount="+strconv.Itoa(job.MaxRegisters))
	add(job.Debug, "-g")
	add(job.LineInfo && !job.Debug, "-lineinfo")
	return append(options, job.Flags...)
}

func (job Job) key(library string) diskcache.Key {
	lists := [][]string{{"link", library, diskcache.Stamp(library)}, job.options()}
	for _, in := range job.Inputs {
		lists = append(lists, []string{in.Name, string(in.Format), string(in.Data)})
	}
	return diskcache.NewKey(lists...)
}

// addSignatures gives what is in the linked image the types and aliases that it had in the inputs.
func (job Job) addSignatures(data []byte) (object.Image, error) {
	image := object.Image{Format: job.Format, Arch: job.Arch, Data: data}
	if job.Format == object.PTX {
		image.Arch = strings.Replace(job.Arch, "sm_", "compute_", 1)
	}
	linkedKernels, linkedGlobals, err := signature.FromImage(image.Format, data)
	if err != nil {
		return image, err
	}
	var kernels []ctype.Kernel
	var globals []ctype.Global
	for _, in := range job.Inputs {
		kernels, globals = append(kernels, in.Kernels...), append(globals, in.Globals...)
	}
	image.Kernels, image.Globals = signature.Merge(linkedKernels, linkedGlobals, kernels, globals)
	for _, k := range kernels {
		signature.AddAliases(&image, k.Symbol, k.Aliases...)
	}
	for _, g := range globals {
		signature.AddAliases(&image, g.Symbol, g.Aliases...)
	}
	return image, nil
}

func hint(log string) string {
	switch log = strings.ToLower(log); {
	case strings.Contains(log, "undefined reference") || strings.Contains(log, "unresolved extern"):
		return "give Link the code that defines it, and compile every source with Relocatable"
	case strings.Contains(log, "newer than") || strings.Contains(log, "version"):
		return "the linker must be of the same major version as the compiler, and no older"
	}
	return ""
}

func nameOf(code *object.Code, index int) string {
	return cmp.Or(code.Name, fmt.Sprint("input ", index))
}
