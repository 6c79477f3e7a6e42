package image

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// Nothing here runs code: images are loaded into Go slices.

// FuzzObject reads and pads whatever the compiler might write, and describes a sound program by it.
func FuzzObject(f *testing.F) {
	linked := fixture(f, "linked.elf")
	f.Add(fixture(f, "object.elf"))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Bounded(t, len(data), func() { checkObject(t, slices.Clip(data), linked) })
	})
}

func checkObject(t *testing.T, data, linked []byte) {
	o, err := ParseObject(data)
	if err != nil {
		return
	}
	require.True(t, bytes.Contains(data, []byte(o.DynamicallyInitialized())))
	original := slices.Clone(data)
	require.Greater(t, len(o.Padded()), len(data))
	require.True(t, bytes.Equal(original, data), "padding must work on a copy")
	if m, err := describe(o, linked); err == nil {
		requireSound(t, m)
	}
}

// FuzzLinked describes whatever the linker might write, loads it, and looks up the lines at an offset.
func FuzzLinked(f *testing.F) {
	o := sampleObject(f)
	for _, name := range linkedFixtures {
		m, err := describe(o, fixture(f, name))
		require.NoError(f, err)
		f.Add(m.linked, uint16(inlinedCall(f, m)))
	}
	f.Fuzz(func(t *testing.T, data []byte, offset uint16) { checkLinked(t, o, slices.Clip(data), int(offset)) })
}

func checkLinked(t *testing.T, o *Object, data []byte, offset int) {
	// Load and Lines also get what a cache entry holds, which New has not seen.
	cached := &Image{linked: data, Size: 1 << 14}
	fuzztest.Bounded(t, len(data), func() {
		segments, _ := cached.Load(make([]byte, cached.Size), sampleBase, resolveAll)
		for _, s := range segments {
			requireWithin(t, cached, s.Offset, s.Size)
		}
	})
	fuzztest.Bounded(t, len(data), func() {
		for _, at := range cached.Lines(offset) {
			require.NotZero(t, at.Line)
		}
	})
	// A small file may rightly ask for much memory, by aligning a variable far away.
	if f, err := open(data); err == nil {
		if _, filled := memorySize(f); filled > 1<<20 && filled <= maxFilled {
			return
		}
	}
	fuzztest.Bounded(t, len(data), func() {
		if m, err := describe(o, data); err == nil {
			requireSound(t, m)
		}
	})
}

// requireSound checks what package cpu takes on trust.
func requireSound(t *testing.T, m *Image) {
	for _, r := range slices.Concat(m.Data, m.Padding) {
		requireWithin(t, m, r.Offset, r.Size)
	}
	for _, g := range m.Globals {
		requireWithin(t, m, g.Offset, g.Size)
		require.Equal(t, g.Size, g.Type.Size)
		require.NoError(t, g.Type.Validate())
	}
	for _, k := range m.Kernels {
		requireWithin(t, m, k.Function, 1)
		requireWithin(t, m, k.Thunk, 1)
		require.Len(t, k.Params, len(k.Slots))
		for i, p := range k.Params {
			require.Equal(t, k.Slots[i].Size, p.Type.Size)
			require.NoError(t, p.Type.Validate())
		}
	}
}

func requireWithin(t *testing.T, m *Image, offset, size int) {
	require.True(t, offset >= 0 && size >= 0 && offset <= m.Size && size <= m.Size-offset, "%d bytes at %d, of %d", size, offset, m.Size)
}
