package cuda

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda/internal/render"
)

// HTML shows the Device's properties and memory as a table. Notebooks call it to display a Device.
func (d *Device) HTML() string {
	var page render.Page
	page.Title(d.String())
	free, total, err := d.MemoryInfo()
	if err == nil {
		err = d.Err()
	}
	if err != nil {
		page.Failure(err)
		return page.HTML()
	}
	p, stats, version := d.Properties(), d.Stats(), ""
	if p.DriverVersion > 0 {
		version = fmt.Sprintf("CUDA %d.%d", p.DriverVersion/1000, p.DriverVersion%1000/10)
	}
	page.Facts([][2]string{
		{"Compute capability", fmt.Sprintf("%d.%d", p.Major, p.Minor)},
		{"Driver", version},
		{"Multiprocessors", fmt.Sprintf("%d, of %d threads each", p.Multiprocessors, p.MaxThreadsPerMultiprocessor)},
		{"Largest block", fmt.Sprintf("%d threads, %s of shared memory", p.MaxThreadsPerBlock, render.Bytes(p.MaxSharedBytesPerBlock))},
		{"Memory", fmt.Sprintf("%s free of %s", render.Bytes(free), render.Bytes(total))},
		{"In use", fmt.Sprintf("%s in %s", render.Bytes(stats.BytesInUse), render.Count(stats.Buffers, "buffer"))},
	})
	return page.HTML()
}

// HTML shows the kernel's signature, what it needs, and how full each size of block keeps a multiprocessor.
// Notebooks call it to display a Kernel.
func (k *Kernel) HTML() string {
	var page render.Page
	page.Title(k.String())
	page.Failure(k.call("Kernel.HTML", func() error {
		registers, local := "", ""
		if !k.program.life.dev.IsCPU() { // only a GPU's machine code has them
			registers, local = fmt.Sprint(k.limits.Registers, " per thread"), render.Bytes(k.limits.LocalBytes)+" per thread"
		}
		page.Facts([][2]string{
			{"Registers", registers},
			{"Local memory", local},
			{"Static shared memory", render.Bytes(k.limits.StaticShared) + " per block"},
			{"Largest block", render.Count(k.limits.MaxThreads, "thread")},
		})
		rows, err := k.occupancyTable()
		if err == nil {
			page.Table(rows, true)
		}
		return err
	}))
	return page.HTML()
}

func (k *Kernel) occupancyTable() ([][]string, error) {
	p := &k.program.life.dev.properties
	sizes, resident, occupancy := []string{"Threads per block"}, []string{"Blocks per multiprocessor"}, []string{"Occupancy"}
	for threads := min(p.WarpSize, k.limits.MaxThreads); ; threads = min(2*threads, k.limits.MaxThreads) {
		blocks, err := k.function.ResidentBlocks(threads, 0)
		if err != nil {
			return nil, err
		}
		warps := blocks * ((threads-1)/p.WarpSize + 1)
		sizes, resident = append(sizes, strconv.Itoa(threads)), append(resident, strconv.Itoa(blocks))
		occupancy = append(occupancy, fmt.Sprintf("%d%%", 100*warps*p.WarpSize/p.MaxThreadsPerMultiprocessor))
		if threads == k.limits.MaxThreads {
			return [][]string{sizes, resident, occupancy}, nil
		}
	}
}

// HTML shows each message over its line of source, with the place marked. Notebooks call it to display the error.
func (e *CompileError) HTML() string {
	const shown = 10
	var page render.Page
	page.Title("compilation failed")
	if e == nil {
		return page.HTML()
	}
	// Errors go first, so that warnings cannot crowd them out.
	fatal := func(d Diagnostic) bool { return d.Severity == "error" }
	diagnostics := slices.DeleteFunc(slices.Clone(e.Diagnostics), func(d Diagnostic) bool { return !fatal(d) })
	explained := len(diagnostics) > 0
	diagnostics = append(diagnostics, slices.DeleteFunc(slices.Clone(e.Diagnostics), fatal)...)
	for _, d := range diagnostics[:min(shown, len(diagnostics))] {
		page.Diagnostic(d.String(), fatal(d), d.Line, d.Column, d.SourceLine)
	}
	if more := len(diagnostics) - shown; more > 0 {
		page.Note("and " + render.Count(more, "more message"))
	}
	if e.Hint != "" {
		page.Note(e.Hint)
	}
	if e.Log != "" {
		page.Log("The compiler's log", e.Log, !explained)
	}
	return page.HTML()
}

// String names the stream's device, and says what is special about it.
func (s *Stream) String() string {
	if s == nil || s.q == nil {
		return "no stream"
	}
	var traits []string
	if s.q.priority != 0 {
		traits = append(traits, fmt.Sprint("priority ", s.q.priority))
	}
	if s.q.borrowed != nil {
		traits = append(traits, "borrowed")
	}
	if s.q.capture != nil {
		return s.q.summary("capturing stream", traits...)
	}
	return s.q.summary(fmt.Sprintf("stream %#x", s.q.handle), traits...)
}

// String says whether the event is complete. It does not wait.
func (e *Event) String() string {
	if e == nil || e.eventState == nil {
		return "no event"
	}
	var traits []string
	if e.timing {
		traits = append(traits, "timing")
	}
	if e.captured != nil {
		traits = append(traits, "in a capture")
	} else if ready, err := e.Ready(); ready {
		traits = append(traits, "complete")
	} else if err == nil {
		traits = append(traits, "pending")
	}
	return e.summary("event", traits...)
}

// String lists the program's first few kernels.
func (p *Program) String() string {
	const shown = 8
	if p == nil || p.life == nil {
		return "no program"
	}
	names := p.KernelNames()
	slices.Sort(names)
	title := "program of " + render.Count(len(names), "kernel")
	if len(names) > shown {
		names = append(names[:shown], "…")
	}
	return p.life.summary(title, names...)
}

// summary is the common form of String, as in "event on GPU 0: timing (closed)".
func (r *resource) summary(title string, traits ...string) string {
	place := "the CPU device"
	if !r.dev.IsCPU() {
		place = fmt.Sprint("GPU ", r.dev.properties.Ordinal)
	}
	text := title + " on " + place
	if len(traits) > 0 {
		text += ": " + strings.Join(traits, ", ")
	}
	if r.uses.Closed() {
		text += " (closed)"
	}
	return text
}
