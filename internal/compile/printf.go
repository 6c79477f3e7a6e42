package compile

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/driver/printlimit"
	"github.com/gocudacore/cuda/internal/object"
)

const (
	countingHeader   = "gocuda/count_printf.cuh"
	uncountedWarning = "warning: calls of printf cannot be counted, as the source declares or defines something of that name, takes its address " +
		"or is older than C++14: output past DeviceOptions.PrintBytes will be lost with no error\n"
)

// mangledPrintf passes over a longer name such as 16printf_all_lines.
var mangledPrintf = regexp.MustCompile(`\D6printf|6printf[^_]`)

// countPrintf replaces code that prints with a second compile of it, which counts its calls. If that cannot be done it
// adds a warning. The log stays that of the source as it was written.
func (j job) countPrintf(ctx context.Context, c *nvrtc.Compiler, t target, out, debug *nvrtc.Output) {
	readable := out.Data
	if t.format == object.LTOIR && debug != nil {
		readable = debug.Data
	}
	if !bytes.Contains(readable, []byte("vprintf")) {
		return
	}
	// The header's macro would also rename a function or variable of the source's own that is called printf.
	if !mangledPrintf.Match(readable) {
		if counted, err := inSlot(ctx, c, j.countingJob(c, t)); err == nil {
			out.Data, out.Symbols = counted.Data, counted.Symbols
			if t.format == object.PTX {
				out.Data = printlimit.ShareVariable(out.Data)
			}
			return
		}
	}
	out.Log += uncountedWarning
}

// countingJob leaves alone the files that the first compile wrote.
func (j job) countingJob(c *nvrtc.Compiler, t target) nvrtc.Job {
	job := j.jobWith(c, t, slices.DeleteFunc(slices.Clone(j.unit.Flags), func(flag string) bool {
		return slices.Contains(fileFlags, source.FlagName(flag))
	}))
	job.Headers[countingHeader] = printlimit.Header
	job.Options = slices.Insert(job.Options, 0, source.PreIncludeFlag+countingHeader)
	job.Text += printlimit.Trailer
	return job
}
