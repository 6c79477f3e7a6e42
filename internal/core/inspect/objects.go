// Package inspect describes objects and the installation for people: as text, and as HTML and SVG for notebooks.
package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/graph"
	"github.com/gocudacore/cuda/internal/render"
)

// Summary is the common form of String, as in "event on GPU 0: timing (closed)".
func Summary(r *core.Resource, title string, traits ...string) string {
	text := title + " on the CPU device"
	if !r.Dev.IsCPU() {
		text = fmt.Sprint(title, " on GPU ", r.Dev.Properties.Ordinal)
	}
	if len(traits) > 0 {
		text += ": " + strings.Join(traits, ", ")
	}
	if r.Uses.Closed() {
		text += " (closed)"
	}
	return text
}

// CountKinds counts nodes by their kind.
func CountKinds(nodes []*graph.Node) (traits []string) {
	counts := map[graph.Kind]int{}
	for _, node := range nodes {
		counts[node.Kind]++
	}
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		traits = append(traits, render.Count(counts[kind], fmt.Sprint(kind, " node")))
	}
	return traits
}

// Device adds the properties and memory of a Device that the caller holds.
func Device(page *render.Page, d *core.Device) error {
	free, total, err := d.Ctx.MemoryInfo()
	if err = cmp.Or(err, d.Ctx.Err()); err != nil {
		return err
	}
	p, version := &d.Properties, ""
	if p.DriverVersion > 0 {
		version = fmt.Sprintf("CUDA %d.%d", p.DriverVersion/1000, p.DriverVersion%1000/10)
	}
	page.Facts([][2]string{
		{"Compute capability", fmt.Sprintf("%d.%d", p.Major, p.Minor)},
		{"Driver", version},
		{"Multiprocessors", fmt.Sprintf("%d, of %d threads each", p.Multiprocessors, p.MaxThreadsPerMultiprocessor)},
		{"Largest block", fmt.Sprintf("%d threads, %s of shared memory", p.MaxThreadsPerBlock, render.Bytes(p.MaxSharedPerBlock))},
		{"Memory", fmt.Sprintf("%s free of %s", render.Bytes(free), render.Bytes(total))},
		{"In use", fmt.Sprintf("%s in %s", render.Bytes(int(d.BytesInUse.Load())), render.Count(int(d.Buffers.Load()), "buffer"))},
	})
	return nil
}

// Kernel adds the needs and the occupancy of a Kernel that the caller holds.
func Kernel(page *render.Page, k *core.Kernel) error {
	p, limits, registers, local := k.Device, &k.Limits, "", ""
	if p.Ordinal >= 0 { // only a GPU's machine code has them
		registers, local = fmt.Sprint(limits.Registers, " per thread"), render.Bytes(limits.LocalBytes)+" per thread"
	}
	page.Facts([][2]string{
		{"Registers", registers},
		{"Local memory", local},
		{"Static shared memory", render.Bytes(limits.StaticShared) + " per block"},
		{"Largest block", render.Count(limits.MaxThreads, "thread")},
	})
	sizes, resident, occupancy := []string{"Threads per block"}, []string{"Blocks per multiprocessor"}, []string{"Occupancy"}
	for threads := min(p.WarpSize, limits.MaxThreads); ; threads = min(2*threads, limits.MaxThreads) {
		blocks, err := k.Function.ResidentBlocks(threads, 0)
		if err != nil {
			return err
		}
		warps := blocks * ((threads-1)/p.WarpSize + 1)
		sizes, resident = append(sizes, strconv.Itoa(threads)), append(resident, strconv.Itoa(blocks))
		occupancy = append(occupancy, fmt.Sprintf("%d%%", 100*warps*p.WarpSize/p.MaxThreadsPerMultiprocessor))
		if threads == limits.MaxThreads {
			page.Table([][]string{sizes, resident, occupancy}, true)
			return nil
		}
	}
}
