package arrays

import (
	"runtime"
	"slices"
	"unsafe"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A MirrorArg is a host array that a kernel is to use.
type MirrorArg struct {
	Array Array
	Write bool
	// KeepStrides says that the kernel can take any strides. Otherwise it needs dense, row-major data.
	KeepStrides bool
	// Align is the alignment that the kernel needs, if more than the element's. Of overlapping arrays only one
	// can be placed freely, and that is the most demanding; the caller must check the others.
	Align int
}

// A MirrorPlan lays out host arrays in one block of device memory, so that those that overlap in Go overlap there.
type MirrorPlan struct {
	// Bytes is the size of the block, whose address must be a multiple of 256.
	Bytes  int
	Places []Place

	args    []MirrorArg
	regions []region
}

// A Place is where an argument lies in the block: the offset of its first element, and its strides in bytes.
type Place struct {
	Offset  int
	Strides []int
}

// A MirrorError is Mirror's refusal of one argument. It is errclass.ErrInvalid.
type MirrorError struct {
	// Index and Other count Mirror's arguments. Other is the one that Index overlaps, or -1.
	Index, Other int
	err          error
}

func (e *MirrorError) Error() string { return e.err.Error() }
func (e *MirrorError) Unwrap() error { return e.err }

// A region is a part of the block, shared by arguments that overlap.
type region struct {
	members []int
	// offsets holds where each member's first element lies, from the region's start.
	offsets      []int
	start, bytes int
	// verbatim means that the members keep their strides. Otherwise each is packed row-major.
	verbatim bool
}

const blockAlign = 256

// Mirror plans the device's copies of args. Its errors are of type *MirrorError.
func Mirror(args []MirrorArg) (*MirrorPlan, error) {
	p := &MirrorPlan{Places: make([]Place, len(args)), args: args}
	regionOf := make([]*region, len(args))
	for i, arg := range args {
		switch host := arg.Array.Host; {
		case host == nil:
			return nil, &MirrorError{i, -1, errclass.Invalid("the array is not in the host's memory")}
		case arg.Write && arg.Array.ReadOnly:
			return nil, &MirrorError{i, -1, errclass.Invalid("the array is read-only; declare the parameter const, or pass a copy")}
		case arg.Write && (!arg.KeepStrides || host.rows != nil) && host.SelfOverlaps():
			return nil, &MirrorError{i, -1, errclass.Invalid("elements of the array share memory, so results cannot be copied back to it; declare the parameter const, or pass a copy")}
		}
		regionOf[i] = p.alone(i)
	}
	// Overlaps with an argument that is written must be kept, so those are grouped first. Others are kept if possible.
	for _, written := range [...]bool{true, false} {
		for i := range args {
			for j := range i {
				a, b := regionOf[j], regionOf[i]
				if a == b || (args[i].Write || args[j].Write) != written || !args[i].Array.Host.Overlaps(args[j].Array.Host) {
					continue
				}
				joined := p.together(slices.Concat(a.members, b.members))
				if joined == nil && written {
					return nil, &MirrorError{i, j, errclass.Invalid("the array overlaps another argument, one of them is written, " +
						"and packing them densely would part them; pass a copy of one, or take both as gocuda::view")}
				}
				if joined != nil {
					for _, member := range joined.members {
						regionOf[member] = joined
					}
				}
			}
		}
	}
	for i, r := range regionOf {
		if r.members[0] == i {
			p.place(*r)
		}
	}
	return p, nil
}

// Allocate gives each part of the block memory of its own, of its exact size, so that a bounds check can tell
// where an array ends. It returns the function that turns an offset in the block into an address.
func (p *MirrorPlan) Allocate(alloc func(bytes int) (driver.Ptr, error)) (address func(offset int) driver.Ptr, err error) {
	bases := make([]driver.Ptr, len(p.regions))
	for i, r := range p.regions {
		lead := r.start % blockAlign
		if bases[i], err = alloc(lead + r.bytes); err != nil {
			return nil, err
		}
		bases[i] += driver.Ptr(lead)
	}
	return func(offset int) driver.Ptr {
		for i, r := range slices.Backward(p.regions) {
			if offset >= r.start {
				return bases[i] + driver.Ptr(offset-r.start)
			}
		}
		return 0
	}, nil
}

// In copies every argument to the block. Upload must be done with src when it returns.
func (p *MirrorPlan) In(upload func(offset int, src []byte) error) error {
	defer runtime.KeepAlive(p)
	for _, r := range p.regions {
		if err := upload(r.start, p.image(r)); err != nil {
			return err
		}
	}
	return nil
}

// Out copies back the elements of the arguments that are written, and nothing that lies between them.
// Download must have filled dst when it returns.
func (p *MirrorPlan) Out(download func(dst []byte, offset int) error) error {
	defer runtime.KeepAlive(p)
	for _, r := range p.regions {
		for _, i := range r.members {
			if !p.args[i].Write {
				continue
			}
			if err := p.copyBack(i, r.verbatim, download); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *MirrorPlan) copyBack(i int, verbatim bool, download func(dst []byte, offset int) error) error {
	host, offset := p.host(i), p.Places[i].Offset
	if !verbatim {
		staged := make([]byte, host.size())
		if err := download(staged, offset); err != nil {
			return err
		}
		host.Scatter(staged)
		return nil
	}
	lo, hi := host.layout.Extent()
	if host.gapless() {
		return download(host.extent(), offset+lo)
	}
	staged := make([]byte, hi-lo)
	if err := download(staged, offset+lo); err != nil {
		return err
	}
	copyElements(host.first, host.layout, unsafe.Pointer(&staged[-lo]), host.layout)
	return nil
}

// image returns a region's bytes. It reads no gaps, which may belong to another goroutine.
func (p *MirrorPlan) image(r region) []byte {
	if r.verbatim && !slices.ContainsFunc(r.members, func(i int) bool { return !p.host(i).gapless() }) {
		return bytesAt(p.host(r.members[0]).first, -r.offsets[0], r.bytes)
	}
	staged := make([]byte, r.bytes)
	for k, i := range r.members {
		if host := p.host(i); r.verbatim {
			copyElements(unsafe.Pointer(&staged[r.offsets[k]]), host.layout, host.first, host.layout)
		} else {
			host.Gather(staged[r.offsets[k]:])
		}
	}
	return staged
}

// alone returns a region for argument i only. It keeps its strides if the kernel takes them and its elements leave no gaps
// or overlap each other. Otherwise it is packed row-major.
func (p *MirrorPlan) alone(i int) *region {
	host := p.host(i)
	if p.mayKeepStrides(i) && (host.gapless() || host.SelfOverlaps()) {
		return p.verbatim([]int{i})
	}
	return &region{members: []int{i}, offsets: []int{0}, bytes: host.size()}
}

// together returns a region in which members overlap as they do in Go, or nil.
func (p *MirrorPlan) together(members []int) *region {
	if !slices.ContainsFunc(members, func(i int) bool { return !p.mayKeepStrides(i) }) {
		return p.verbatim(members)
	}
	// Packing keeps the overlap only of arrays that are ranges, along the first axis, of one array.
	base := p.host(members[0])
	r := &region{members: members}
	for _, i := range members {
		offset, ok := p.host(i).packedOffsetIn(base)
		if !ok {
			return nil
		}
		r.offsets = append(r.offsets, offset)
	}
	r.normalise(func(k int) (lo, hi int) { return 0, p.host(members[k]).size() })
	if base.rows == nil && len(base.layout.Shape) > 0 {
		whole := base.layout
		whole.Shape = slices.Clone(whole.Shape)
		if whole.Shape[0] = r.bytes / (base.size() / whole.Shape[0]); whole.SelfOverlaps() {
			return nil
		}
	} else if base.SelfOverlaps() {
		return nil
	}
	return r
}

// packedOffsetIn says where h would start if base were packed, and extended along its first axis to hold h.
func (h *Host) packedOffsetIn(base *Host) (offset int, ok bool) {
	if h.rows != nil || base.rows != nil {
		return 0, h.rowBytes == base.rowBytes && slices.Equal(h.rows, base.rows)
	}
	a, b := h.layout, base.layout
	if a.Elem != b.Elem || len(a.Shape) == 0 || !slices.Equal(a.Strides, b.Strides) || !slices.Equal(a.Shape[1:], b.Shape[1:]) {
		return 0, false
	}
	distance := int(h.First() - base.First())
	if b.Strides[0] == 0 || distance%b.Strides[0] != 0 {
		return 0, false
	}
	return distance / b.Strides[0] * (base.size() / b.Shape[0]), true
}

func (p *MirrorPlan) verbatim(members []int) *region {
	r := &region{members: members, verbatim: true}
	for _, i := range members {
		r.offsets = append(r.offsets, int(p.host(i).First()-p.host(members[0]).First()))
	}
	r.normalise(func(k int) (lo, hi int) { return p.host(members[k]).layout.Extent() })
	return r
}

// normalise makes offsets count from the lowest byte of any member, and sets the size.
func (r *region) normalise(extent func(k int) (lo, hi int)) {
	var lowest, highest int
	for k, offset := range r.offsets {
		lo, hi := extent(k)
		lowest, highest = min(lowest, offset+lo), max(highest, offset+hi)
	}
	for k := range r.offsets {
		r.offsets[k] -= lowest
	}
	r.bytes = highest - lowest
}

// place appends a region to the block, aligning the first element of its most demanding member.
func (p *MirrorPlan) place(r region) {
	anchor, most := 0, 0
	for k, i := range r.members {
		align := max(p.args[i].Align, p.args[i].Array.Type.Align())
		if align > most || align == most && r.offsets[k] < anchor {
			anchor, most = r.offsets[k], align
		}
	}
	if r.bytes > 0 {
		r.start = roundUp(p.Bytes+anchor) - anchor
		p.Bytes = roundUp(r.start + r.bytes)
		p.regions = append(p.regions, r)
	}
	for k, i := range r.members {
		layout := p.host(i).layout
		if !r.verbatim {
			layout, _ = strides.RowMajor(layout.Elem, layout.Shape) // the shape has been checked
		}
		p.Places[i] = Place{Offset: r.start + r.offsets[k], Strides: layout.Strides}
	}
}

func (p *MirrorPlan) mayKeepStrides(i int) bool {
	host := p.host(i)
	return host.rows == nil && (p.args[i].KeepStrides || host.layout.Contiguous())
}

func (p *MirrorPlan) host(i int) *Host { return p.args[i].Array.Host }

func roundUp(n int) int { return (n + blockAlign - 1) &^ (blockAlign - 1) }
