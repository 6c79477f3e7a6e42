// Package usage finds what compiled code needs of a GPU's context.
package usage

import (
	"bytes"
	"regexp"

	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/cubin"
	"github.com/gocudacore/cuda/internal/object/fatbin"
	"github.com/gocudacore/cuda/internal/object/ptx"
)

// A Usage is what any kernel of an image may do.
type Usage struct {
	Prints bool
	// NeedsPrintBuffer is set if it is known to print or assert, and NeedsHeap if it is known to call malloc.
	NeedsPrintBuffer, NeedsHeap bool
	// UnboundedStack is set if the compiler cannot tell the driver how much stack a kernel needs.
	UnboundedStack bool
	// LargestFrame is, for machine code with such a stack, the most that one function takes. The driver does not say so
	// for linked code.
	LargestFrame int
}

// Of reads an image for a GPU whose compute capability is card, as in 90. What it cannot read is taken to do everything.
func Of(format object.Format, data []byte, card int) Usage {
	if u, ok := read(format, data, card); ok {
		return u
	}
	return Usage{Prints: true, UnboundedStack: true}
}

var mallocInPTX = regexp.MustCompile(`\)\s*malloc\s*\(`)

func read(format object.Format, data []byte, card int) (u Usage, ok bool) {
	switch format {
	case object.Fatbin:
		return readFatbin(data, card)
	case object.PTX:
		data = ptx.Normalize(data)
		u.UnboundedStack, ok = ptx.UnboundedStack(data), ptx.Is(data)
	case object.Cubin:
		f, err := cubin.Parse(data)
		if ok = err == nil; ok {
			if u.UnboundedStack = f.UnboundedStack(); u.UnboundedStack {
				u.LargestFrame = f.LargestFrame()
			}
		}
	}
	u.Prints = bytes.Contains(data, []byte("vprintf"))
	u.NeedsPrintBuffer = u.Prints || bytes.Contains(data, []byte("__assertfail"))
	u.NeedsHeap = bytes.Contains(data, []byte("\x00malloc\x00")) || format == object.PTX && mallocInPTX.Match(data)
	return u, ok
}

// readFatbin covers every member that the driver may choose.
func readFatbin(data []byte, card int) (all Usage, ok bool) {
	members, err := fatbin.Parse(data)
	if err != nil {
		return all, false
	}
	for _, m := range members {
		format, _ := object.MemberFormat(m)
		if m.Arch <= card && (format == object.PTX || format == object.Cubin && m.Arch/10 == card/10) {
			u := Of(format, m.Expand(), card)
			all, ok = Usage{
				all.Prints || u.Prints, all.NeedsPrintBuffer || u.NeedsPrintBuffer, all.NeedsHeap || u.NeedsHeap,
				all.UnboundedStack || u.UnboundedStack, max(all.LargestFrame, u.LargestFrame),
			}, true
		}
	}
	return all, ok
}
