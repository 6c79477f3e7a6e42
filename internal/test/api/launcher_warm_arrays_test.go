package api_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gocudacore/cuda"
)

// pointersAndViews returns the refusals once for each kind of parameter that takes an array.
func pointersAndViews(refusals []refusal) []refusal {
	return slices.Concat(each("pointer/", nil, refusals), each("view/", useKernel("views"), refusals))
}

func transposed(b *cuda.Buffer) any  { return must(b.Transpose()) }
func repeatedRow(b *cuda.Buffer) any { return must(must(b.Slice(0, 1)).Broadcast(4, 4)) }

// elements returns a view of a matrix that starts at an element and has a shape of its own.
func elements(lo, hi int, shape ...int) func(*cuda.Buffer) any {
	return func(b *cuda.Buffer) any { return must(must(must(b.Reshape(-1)).Slice(lo, hi)).Reshape(shape...)) }
}

func readOnly(b *cuda.Buffer) *foreignArray {
	a := foreign(b)
	a.ReadOnly = true
	return a
}

// An embedder is a user's type that embeds a Buffer.
type embedder struct{ *cuda.Buffer }

func TestWarmLaunchesRefuseBadBuffers(t *testing.T) {
	var owner *cuda.Buffer
	closing := func(name string, use func(*cuda.Buffer) any) refusal {
		return refusal{
			name: name, says: "Buffer is closed", class: cuda.ErrClosed, mend: newOut,
			prepare: edits(func(l *testLaunch) { owner = l.buffer(argOut) }, replace(argOut, use)),
			spoil:   func(l *testLaunch) { l.ok(owner.Close()) },
		}
	}
	wrapReadOnly := func(l *testLaunch) { l.args[argIn] = must(l.s.Wrap(readOnly(l.buffer(argIn)))) }
	replayRefusals(t, pointersAndViews([]refusal{
		closing("closed", func(b *cuda.Buffer) any { return b }),
		closing("view of a closed Buffer", elements(0, 8, 2, 4)),
		closing("embedded and closed", func(b *cuda.Buffer) any { return &embedder{b} }),
		{name: "nil Buffer", says: "nil", spoil: setArg(argOut, (*cuda.Buffer)(nil))},
		{name: "zero Buffer", says: "zero", spoil: setArg(argOut, new(cuda.Buffer))},
		{name: "nil Array", says: "foreignArray", spoil: setArg(argOut, (*foreignArray)(nil))},
		{name: "number", says: "wants an array", spoil: setArg(argOut, 8)},
		{name: "element type", says: "int32", spoil: replace(argOut, func(b *cuda.Buffer) any { return must(b.View(cuda.Int32)) })},
		{name: "Go slice's element type", says: "int32", spoil: setArg(argOut, [][]int32{{1}})},
		{name: "read-only", says: "read-only", prepare: wrapReadOnly, spoil: inAsOut},
		{name: "another device's", says: "another device", spoil: func(l *testLaunch) { l.args[argOut] = warmElsewhere(l.t).args[argOut] }},
		{name: "allocation node", says: "allocation node", spoil: func(l *testLaunch) {
			def := must(l.dev.NewGraphDefinition())
			b, _, err := def.Alloc(nil, cuda.Float32, 4, 4)
			l.ok(err)
			l.args[argOut] = b
		}},
	}))
	longs := func(b *cuda.Buffer) any { return must(b.View(cuda.Int64)) }
	opaque := edits(useKernel("opaque"), replace(argIn, longs), replace(argOut, longs), wrapReadOnly)
	replayRefusals(t, []refusal{
		{name: "read-only, for an opaque type", says: "read-only", prepare: opaque, spoil: inAsOut},
	})
}

func TestWarmLaunchesRefuseLentBuffers(t *testing.T) {
	var (
		b                *cuda.Buffer
		lender, borrower *cuda.Peer
	)
	shareable := func(i int) edit {
		return func(l *testLaunch) {
			b = must(l.s.AllocFrom(l.shareablePool(), cuda.Float32, 4, 4))
			l.args[i] = b
			lender, borrower = peerPair(l.t)
		}
	}
	lend := func(l *testLaunch) { l.ok(lender.Send(patiently(l.t), l.s, b)) }
	reclaim := func(l *testLaunch) {
		ctx := patiently(l.t)
		l.ok(must(borrower.Receive(ctx, l.stream())).Close(), lender.Reclaim(ctx, l.s, b))
	}
	replayRefusals(t, pointersAndViews([]refusal{
		{name: "written, then lent", says: "until Reclaim", prepare: shareable(argOut), spoil: lend, mend: reclaim},
		{name: "a view written, then lent", says: "until Reclaim", prepare: edits(shareable(argOut), replace(argOut, elements(0, 8, 2, 4))), spoil: lend, mend: reclaim},
		{name: "lent and read, then written", says: "until Reclaim", prepare: edits(shareable(argIn), lend), spoil: inAsOut, mend: reclaim},
	}))
}

// An arrayForm is one way to pass a description that can change. It returns the argument as it is now.
type arrayForm = func(*cuda.ArrayInterface) any

// An arrayHandle is a value that stays the same while its description changes.
type arrayHandle struct{ described *cuda.ArrayInterface }

func (h arrayHandle) CUDAArrayInterface() cuda.ArrayInterface { return *h.described }

var arrayForms = map[string]arrayForm{
	"pointer":        func(a *cuda.ArrayInterface) any { return a },
	"ArrayInterface": func(a *cuda.ArrayInterface) any { return *a },
	"handle":         func(a *cuda.ArrayInterface) any { return arrayHandle{a} },
}

// What suits one parameter may not suit the next, or the same one of another kernel.
func TestWarmLaunchesRefuseAnArrayThatSuitedAnotherParameter(t *testing.T) {
	refusals := func(as func(i int) edit) []refusal {
		return []refusal{
			{name: "element type", says: "float32", prepare: as(argOut), spoil: useKernel("doubles")},
			{name: "strided", says: "wants contiguous", spoil: edits(replace(argOut, transposed), as(argOut))},
			{
				name: "strided view, then pointer", says: "wants contiguous",
				prepare: edits(useKernel("views"), replace(argOut, transposed), as(argOut)), spoil: useKernel("pointers"),
			},
			{name: "misaligned", says: "aligned to 16", prepare: useKernel("vectors"), spoil: edits(replace(argOut, elements(1, 5, 4)), as(argOut))},
			{
				name: "aligned for a float", says: "aligned to 16",
				prepare: edits(useKernel("vectors"), replace(argIn, elements(1, 5, 4)), as(argIn)), spoil: inAsOut,
			},
			{name: "lower rank", says: "rank 2", prepare: useKernel("views"), spoil: edits(replace(argOut, elements(0, 16, 16)), as(argOut))},
			{name: "higher rank", says: "rank 2", prepare: useKernel("views"), spoil: edits(replace(argOut, elements(0, 16, 4, 4, 1)), as(argOut))},
			{
				name: "broadcast, read and then written", says: "several elements in one place",
				prepare: edits(useKernel("views"), replace(argIn, repeatedRow), as(argIn)), spoil: inAsOut,
			},
			{
				name: "lanes apart", says: "4 adjacent",
				prepare: edits(useKernel("vector_views"), replace(argIn, transposed), as(argIn)), spoil: inAsOut,
			},
			{
				name: "misaligned view", says: "aligned to 16",
				prepare: edits(useKernel("vector_views"), replace(argIn, elements(1, 9, 2, 4)), as(argIn)), spoil: inAsOut,
			},
			{
				name: "misaligned strides", says: "multiples of 16", spoil: inAsOut,
				prepare: edits(useKernel("vector_views"), replace(argIn, elements(0, 15, 3, 5)),
					replace(argIn, func(b *cuda.Buffer) any { return must(b.SliceAxis(1, 0, 4, 1)) }), as(argIn)),
			},
		}
	}
	all := each("Buffer/", nil, refusals(func(int) edit { return nil }))
	for name, form := range arrayForms {
		as := func(i int) edit {
			return replace(i, func(b *cuda.Buffer) any { return form(&foreign(b).ArrayInterface) })
		}
		asReadOnly := replace(argIn, func(b *cuda.Buffer) any { return form(&readOnly(b).ArrayInterface) })
		all = append(all, each(name+"/", nil, append(refusals(as),
			refusal{name: "read-only, read and then written", says: "read-only", prepare: asReadOnly, spoil: inAsOut},
			refusal{name: "read-only view, read and then written", says: "read-only", prepare: edits(useKernel("views"), asReadOnly), spoil: inAsOut},
			refusal{name: "read-only, written by another kernel", says: "read-only", prepare: asReadOnly, spoil: useKernel("writes_both")},
		))...)
	}
	replayRefusals(t, all)
}

func TestWarmLaunchesRefuseBadAddresses(t *testing.T) {
	address := func(offset cuda.Ptr) edit {
		return func(l *testLaunch) { l.args[argOut] = l.buffer(argIn).Ptr() + offset }
	}
	replayRefusals(t, []refusal{
		{name: "misaligned Ptr", says: "aligned to 16", prepare: edits(useKernel("vectors"), address(0)), spoil: address(4)},
		{name: "uintptr", says: "cuda.Ptr", prepare: address(0), spoil: func(l *testLaunch) { l.args[argOut] = uintptr(l.buffer(argIn).Ptr()) }},
		{name: "Ptr for a view", says: "a type and a shape", prepare: address(0), spoil: useKernel("views")},
		{name: "nil for a view", says: "rank 2", prepare: setArg(argOut, nil), spoil: useKernel("views")},
	})
}

func TestWarmLaunchesRefuseAnArrayThatChanges(t *testing.T) {
	type description = cuda.ArrayInterface
	const both, far = "pointers views", 1 << 40
	changes := []struct {
		name, kernels, says string
		change              func(*description)
	}{
		{"ReadOnly", both, "read-only", func(a *description) { a.ReadOnly = true }},
		{"DType", both, "int32", func(a *description) { a.DType = cuda.Int32 }},
		{"no DType", both, "no DType", func(a *description) { a.DType = cuda.DType{} }},
		{"wild Ptr", both, "not memory that", func(a *description) { a.Ptr = 4096 }},
		{"null Ptr", both, "not memory that", func(a *description) { a.Ptr = 0 }},
		{"misaligned Ptr", both, "aligned to 4", func(a *description) { a.Ptr++ }},
		{"Stream", both, "an array's stream", func(a *description) { a.Stream = 4100 }},
		{"new Shape past the end", both, "allocation of", func(a *description) { a.Shape = []int{far, 4} }},
		{"same Shape past the end", both, "allocation of", func(a *description) { a.Shape[0] = far }},
		{"negative Shape", both, "ArrayInterface of", func(a *description) { a.Shape[1] = -4 }},
		{"new Strides past the end", both, "allocation of", func(a *description) { a.Strides = []int{far, 4} }},
		{"too few Strides", both, "ArrayInterface of", func(a *description) { a.Strides = []int{16} }},
		{"transposed", "pointers", "wants contiguous", func(a *description) { a.Strides = []int{4, 8} }},
		{"broadcast", "views", "several elements in one place", func(a *description) { a.Strides = []int{0, 4} }},
		{"shorter Shape", "views", "rank 2", func(a *description) { a.Shape, a.Strides = a.Shape[:1], nil }},
		{"same Strides past the end", both, "allocation of", func(a *description) { a.Strides[0] = far }},
		{"same Strides with gaps", "pointers", "wants contiguous", func(a *description) { a.Strides[0] = 32 }},
		{"same Strides broadcast", "views", "several elements in one place", func(a *description) { a.Strides[0] = 0 }},
	}
	var all []refusal
	for name, form := range arrayForms {
		for _, c := range changes {
			var (
				a     description
				owner *cuda.Buffer
			)
			// The array is half of its Buffer, so that only the changes that mean to go past the end do.
			describe := func(l *testLaunch) {
				a = description{Ptr: owner.Ptr(), DType: cuda.Float32, Shape: []int{2, 4}}
				if strings.HasPrefix(c.name, "same Strides") {
					a.Strides = []int{16, 4}
				}
				l.args[argOut] = form(&a)
			}
			for kernel := range strings.FieldsSeq(c.kernels) {
				all = append(all, refusal{
					name: name + "/" + kernel + "/" + c.name, says: c.says, mend: describe,
					prepare: edits(useKernel(kernel), func(l *testLaunch) { owner = l.buffer(argOut) }, describe),
					spoil:   func(l *testLaunch) { c.change(&a); l.args[argOut] = form(&a) },
				})
			}
		}
	}
	replayRefusals(t, all)
}
