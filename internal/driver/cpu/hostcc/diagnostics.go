package hostcc

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda/internal/driver/cpu/image"
	"github.com/gocudacore/cuda/internal/driver/cpu/rewrite"
	"github.com/gocudacore/cuda/internal/driver/cpu/worker"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// MaxStaticShared is the most that a kernel's __shared__ variables may hold, as on every GPU.
const MaxStaticShared = 48 << 10

// check refuses an image that no launch could run.
func (b *build) check(m *image.Image, unsupported []rewrite.Construct) error {
	for _, symbol := range m.Imports {
		var site int
		if _, err := fmt.Sscanf(symbol, "_ZN8__gocuda11unsupportedILi%dE", &site); err == nil && site >= 0 && site < len(unsupported) {
			return notSupported(unsupported[site])
		}
	}
	for _, k := range m.Kernels {
		if bytes := k.StaticShared(); bytes > MaxStaticShared {
			return b.refuse("error: %s uses too much shared data (%d bytes, and at most %d may be static): use extern __shared__", k.Name, bytes, MaxStaticShared)
		}
		for _, v := range k.Shared {
			if v.Offset+v.Size > worker.MaxStaticSharedSpan {
				return errclass.Unsupported("the __shared__ variables of all kernels in %s pass the CPU device's limit of %d bytes: compile fewer at once",
					b.unit.Name, worker.MaxStaticSharedSpan)
			}
		}
		if n := len(k.Slots); n > 0 && k.Slots[n-1].Offset+k.Slots[n-1].Size > worker.MaxArgumentBytes {
			return b.refuse("error: the parameters of %s take more than %d bytes", k.Name, worker.MaxArgumentBytes)
		}
	}
	return nil
}

func notSupported(c rewrite.Construct) error {
	return errclass.Unsupported("%s:%d: the CPU device cannot run %s: use a GPU, or give an alternative under #ifdef __GOCUDA_CPU__",
		strings.TrimPrefix(c.File, "./"), c.Line, c.Name)
}

// refusal explains a failed build.
func (b *build) refusal() error {
	log, diagnostics := b.messages()
	if strings.Contains(log, ownDir+"/padded.o") && strings.Contains(log, "relocation") {
		return errclass.Unsupported("the variables of %s pass the CPU device's limit of 2 GiB: use a Buffer for the largest", b.unit.Name)
	}
	for i, d := range diagnostics {
		if i >= 30 {
			diagnostics[i].Column = 0 // each costs a pass over the whole text
		} else if b.translated != "" {
			diagnostics[i].Column = sourceColumn(d.SourceLine, compiledLine(b.translated, d.File, d.Line), d.Column)
		}
	}
	e := &errclass.CompileError{Log: log, Diagnostics: diagnostics}
	for _, d := range diagnostics {
		if d.Severity != "error" {
			continue
		}
		header := missingHeader(d.Message)
		if name := gpuOnly(d, header); name != "" {
			return notSupported(rewrite.Construct{Position: rewrite.Position{File: d.File, Line: d.Line}, Name: name})
		}
		if header != "" {
			e.Hint = fmt.Sprintf("only device code is compiled, with no host headers; if %s is yours, supply it through Headers, HeaderFS or IncludeDirs", header)
		}
		if d.File == rewrite.ExpressionsFile {
			e.Hint = fmt.Sprintf("cannot instantiate %s: name a __global__ function or a device variable, as in saxpy<float>", d.SourceLine)
		}
		break // Later errors may only follow from the first.
	}
	return e
}

func missingHeader(message string) string {
	if header, found := strings.CutSuffix(message, ": No such file or directory"); found {
		return header
	}
	if header, _, found := strings.Cut(message, "' file not found"); found {
		return strings.TrimPrefix(header, "'")
	}
	return ""
}

// gpuOnly names the feature that an error comes from, if it is one that the CPU device lacks.
func gpuOnly(d errclass.Diagnostic, header string) string {
	features := []struct{ name, pattern string }{
		{"wmma (tensor cores)", `\bmma\.h|\bwmma\b|\bnvcuda\b`},
		{"CUB", `\bcub(/|::|')`},
		{"Thrust", `\bthrust(/|::|')`},
		{"textures and surfaces", `\b(tex(1D|2D|3D|Cubemap)|surf(1D|2D|3D|Cubemap))(fetch|read|write|gather|Layered|Lod|Grad)*\b|\btexture *<|\bcudaBoundaryMode`},
		{"thread block clusters", `__cluster\w+|\b(this_cluster|cluster_group)\b`},
		{"dynamic parallelism", `\bcuda(LaunchDevice|GetParameterBuffer|GraphLaunch|StreamCreateWithFlags|StreamNonBlocking|StreamTailLaunch|StreamFireAndForget)`},
	}
	for _, feature := range features {
		if regexp.MustCompile(feature.pattern).MatchString(d.Message + "\n" + d.SourceLine) {
			return feature.name
		}
	}
	if header != "" && (locate.HeaderAdvice(header, 0) != "" || strings.HasPrefix(header, "cutlass/") || strings.HasPrefix(header, "cute/")) {
		return "what <" + header + "> declares"
	}
	return ""
}

// messages returns the log with the source's line under each error and warning.
func (b *build) messages() (string, []errclass.Diagnostic) {
	if b.log.Len() == 0 {
		return "", nil
	}
	pattern := regexp.MustCompile(`^(?:(.+?):(\d+):(?:(\d+):)? |<[\w -]+>: )?(?:fatal )?(error|warning): (.*)`)
	var log strings.Builder
	var diagnostics []errclass.Diagnostic
	for line := range strings.Lines(strings.ToValidUTF8(b.log.String(), "?")) {
		line = strings.TrimPrefix(line, "./")
		log.WriteString(line)
		m := pattern.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		d := errclass.Diagnostic{File: m[1], Severity: m[4], Message: m[5]}
		d.Line, _ = strconv.Atoi(m[2]) // 0 where there is none.
		d.Column, _ = strconv.Atoi(m[3])
		if d.SourceLine = b.sourceLine(d.File, d.Line); d.SourceLine != "" {
			fmt.Fprintf(&log, "  %.1000s\n", d.SourceLine)
		}
		diagnostics = append(diagnostics, d)
	}
	return log.String(), diagnostics
}

func (b *build) sourceLine(file string, number int) string {
	lines, known := b.lines[file]
	if !known {
		text := b.unit.Headers[file]
		if file == strings.TrimPrefix(b.unit.Name, "./") {
			text = b.unit.Text
		} else if file == rewrite.ExpressionsFile {
			text = strings.Join(b.unit.Instantiate, "\n")
		}
		lines = strings.Split(strings.ToValidUTF8(text, "?"), "\n")
		b.lines[file] = lines
	}
	if number < 1 || number > len(lines) {
		return ""
	}
	return lines[number-1]
}
