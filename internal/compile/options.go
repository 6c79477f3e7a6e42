package compile

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
)

var (
	targetFlags = []string{"-arch", "--gpu-architecture", "-dlto", "--dlink-time-opt", "-optix-ir", "--optix-ir", "-fdevice-syntax-only", "--fdevice-syntax-only"}
	// fileFlags read or write files that the cache does not follow.
	fileFlags = []string{
		"-pch", "--pch", "-create-pch", "--create-pch", "-use-pch", "--use-pch", "-pch-dir", "--pch-dir",
		"-time", "--time", "-fdevice-time-trace", "--fdevice-time-trace",
	}
	lineFlags = []string{"-G", "--device-debug", "-lineinfo", "--generate-line-info"}
	// tuningFlags change no signature, and conflict with -G or slow it down.
	tuningFlags = []string{
		"-G", "--device-debug", "-lineinfo", "--generate-line-info", "-dopt", "--dopt", "-Xptxas", "--ptxas-options",
		"-maxrregcount", "--maxrregcount", "-Ofc", "--Ofast-compile", "-gen-opt-lto", "--gen-opt-lto",
	}
)

func checkFlags(flags []string) error {
	for _, flag := range flags {
		if slices.Contains(targetFlags, source.FlagName(flag)) {
			return errclass.Invalid("the option %s chooses the compiler's output: set Arch and Target instead", flag)
		}
	}
	return nil
}

func hasSideEffects(flags []string) bool {
	return slices.ContainsFunc(flags, func(flag string) bool {
		return slices.Contains(fileFlags, source.FlagName(flag)) || strings.Contains(flag, "options-file") || strings.Contains(flag, "-optf")
	})
}

// nvrtcJob describes the compilation that was asked for.
func (j job) nvrtcJob(c *nvrtc.Compiler, t target) nvrtc.Job {
	if !j.checkOnly {
		return j.jobWith(c, t, j.unit.Flags)
	}
	flags := withoutTuning(j.unit.Flags)
	if c.Version >= 12040 {
		flags = append(flags, "--fdevice-syntax-only")
	}
	return j.jobWith(c, t, flags)
}

// debugJob describes the compilation whose DWARF gives the signatures.
func (j job) debugJob(c *nvrtc.Compiler, t target) nvrtc.Job {
	job := j.jobWith(c, target{arch: t.arch, suffix: t.suffix, format: object.Cubin}, append(withoutTuning(j.unit.Flags), "-G"))
	if t.format == object.LTOIR && !j.unit.Relocatable {
		job.Options = append(job.Options, "--relocatable-device-code=true")
	}
	if !hasFlag(j.unit.Flags, "-G", "--device-debug") {
		// Source that tests this macro must declare the same kernels both times.
		job.Text = "#undef __CUDACC_DEBUG__\n#line 1\n" + job.Text
	}
	return job
}

func (j job) jobWith(c *nvrtc.Compiler, t target, flags []string) nvrtc.Job {
	u := j.unit
	options := []string{"--gpu-architecture=" + t.name()}
	add := func(when bool, option string, synonyms ...string) {
		if name := source.FlagName(option); when && !hasFlag(flags, append(synonyms, name, name[1:])...) {
			options = append(options, option)
		}
	}
	add(c.Version >= 12040, "--modify-stack-limit=false")
	add(c.Version >= 12090, "--no-cache") // NVRTC's own cache would initialise the driver.
	// Both compiles must give private names alike. A precompiled header, though, needs the same options each time.
	add(c.Version >= 12090 && !hasSideEffects(j.unit.Flags), fmt.Sprint("--frandom-seed=", j.seed()))
	add(t.format == object.LTOIR, "--dlink-time-opt")
	add(u.Relocatable, "--relocatable-device-code=true", "-rdc", "-dc", "--device-c")
	add(u.FastMath, "--use_fast_math")
	for _, name := range slices.Sorted(maps.Keys(u.Defines)) {
		options = append(options, "-D"+name+"="+u.Defines[name])
	}
	for _, dir := range slices.Concat(j.toolkitDirs(), j.headerDirs) {
		options = append(options, "--include-path="+dir)
	}
	if len(u.PreIncludes) > 0 && u.PreIncludes[0] == source.ViewHeader {
		options = append(options, source.PreIncludeFlag+source.ViewHeader)
	}
	headers := maps.Clone(standIns())
	maps.Copy(headers, u.Headers)
	maps.Copy(headers, u.Aliases)
	// NVRTC looks for a quoted include in the working directory. The option that stops it also stops NVIDIA's headers
	// from finding their neighbours, so where they need to, the quotes go instead.
	text := u.Text
	add(!j.relativeIncludes, "--no-source-include")
	if j.relativeIncludes {
		text = source.WithoutQuotedIncludes(text)
		for name, header := range headers {
			headers[name] = source.WithoutQuotedIncludes(header)
		}
	}
	return nvrtc.Job{Name: u.Name, Text: text, Headers: headers, Expressions: u.Instantiate, Options: append(options, flags...), Format: t.format}
}

// seed leaves out where anything is installed, so that every host makes the same bytes.
func (j job) seed() uint32 {
	portable := *j.unit
	portable.IncludeDirs = nil
	key := portable.Key()
	return binary.BigEndian.Uint32(key[:]) >> 1
}

func withoutTuning(flags []string) []string {
	var kept []string
	for i := 0; i < len(flags); i++ {
		name := source.FlagName(flags[i])
		if !slices.Contains(tuningFlags, name) && !slices.Contains(fileFlags, name) {
			kept = append(kept, flags[i])
		} else if slices.Contains([]string{"-Xptxas", "--ptxas-options", "-dopt", "--dopt"}, flags[i]) {
			i++ // Its value is the next option.
		}
	}
	return kept
}

func hasFlag(flags []string, names ...string) bool {
	return slices.ContainsFunc(flags, func(flag string) bool { return slices.Contains(names, source.FlagName(flag)) })
}
