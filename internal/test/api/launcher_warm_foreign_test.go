//go:build linux && cgo

package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/rawcuda"
)

// After a wait, an array's owner may free it, and its description stays the same.
func TestWarmLaunchesRefuseAFreedArray(t *testing.T) {
	// A pool keeps freed memory mapped on a GPU, so C allocates there.
	allocate := func(l *testLaunch) (p cuda.Ptr, free func() error) {
		if l.dev.IsCPU() {
			b := must(l.dev.Stream().Alloc(cuda.Float32, 4, 4))
			return b.Ptr(), b.Close
		}
		l.ok(rawcuda.Open(l.dev.Properties().Ordinal))
		raw := must(rawcuda.Alloc(4 << 20))
		return cuda.Ptr(raw), func() error { return rawcuda.Free(raw) }
	}
	var all []refusal
	for name, form := range arrayForms {
		var free func() error
		all = append(all, refusal{
			name: name, says: "may be freed", mend: newOut,
			prepare: func(l *testLaunch) {
				a := &cuda.ArrayInterface{DType: cuda.Float32, Shape: []int{4, 4}}
				a.Ptr, free = allocate(l)
				l.args[argOut] = form(a)
			},
			spoil: func(l *testLaunch) { l.ok(l.s.Sync(), free(), l.dev.Sync()) },
		})
	}
	replayRefusals(t, pointersAndViews(all))
}

func TestWarmLaunchesRefuseAStreamThatItsOwnerCaptures(t *testing.T) {
	setUpBesideC(t)
	var theirs rawcuda.Stream
	newStream := func(l *testLaunch) {
		s := must(rawcuda.NewStream())
		l.t.Cleanup(func() { assert.NoError(l.t, s.Destroy()) })
		theirs = s
		l.ok(l.dev.Sync())
	}
	capturing := func(on bool) edit { return func(l *testLaunch) { l.ok(theirs.SetCapturing(on)) } }
	replayRefusals(t, []refusal{
		{
			name: "the launch's", says: "owner is recording", class: cuda.ErrNotSupported, spoil: capturing(true), mend: capturing(false),
			prepare: edits(newStream, func(l *testLaunch) { l.s = must(l.dev.WrapStream(uintptr(theirs))) }),
		},
		{
			name: "an array's", says: "another library's graph", class: cuda.ErrNotSupported, spoil: capturing(true), mend: capturing(false),
			prepare: edits(newStream, replace(argOut, func(b *cuda.Buffer) any {
				a := foreign(b)
				a.Stream = uintptr(theirs)
				return a
			})),
		},
	})
}
