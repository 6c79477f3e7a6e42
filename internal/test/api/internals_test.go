package api_test

import (
	"reflect"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/graph"
	"github.com/gocudacore/cuda/internal/core/launch"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/texture"
	"github.com/gocudacore/cuda/internal/ipc/wire"
	"github.com/gocudacore/cuda/internal/object"
)

// layoutOf lists the offset, kind and size of each number, pointer and slice in t.
func layoutOf(t reflect.Type, offset uintptr) (words [][3]uintptr) {
	switch t.Kind() {
	case reflect.Struct:
		for i := range t.NumField() {
			words = append(words, layoutOf(t.Field(i).Type, offset+t.Field(i).Offset)...)
		}
	case reflect.Array:
		for i := range t.Len() {
			words = append(words, layoutOf(t.Elem(), offset+uintptr(i)*t.Elem().Size())...)
		}
	default:
		words = append(words, [3]uintptr{offset, uintptr(t.Kind()), t.Size()})
	}
	return words
}

func TestTypesThatAreCastHaveTheSameFields(t *testing.T) {
	for _, pair := range [][2]any{
		{cuda.LaunchConfig{}, launch.Config{}}, {cuda.ArrayInterface{}, core.Description{}}, {cuda.NodeInfo{}, graph.Info{}},
		{cuda.Edge{}, graph.Edge{}}, {cuda.TextureOptions{}, texture.Options{}},
	} {
		public, inner := reflect.TypeOf(pair[0]), reflect.TypeOf(pair[1])
		require.Equal(t, layoutOf(public, 0), layoutOf(inner, 0), "%v", public)
		for i := range public.NumField() {
			assert.Regexp(t, "^(?i)"+public.Field(i).Name+"$", inner.Field(i).Name, "%v", public)
		}
	}
}

func TestConstantsEqualTheirInnerOnes(t *testing.T) {
	for i, pair := range [][2]any{
		{cuda.MaxMessageBytes, wire.MaxNote}, {cuda.OnHost, driver.Host}, {cuda.Nowhere, driver.Nowhere},
		{cuda.DeviceMemory, driver.Device}, {cuda.PinnedMemory, driver.Pinned}, {cuda.ManagedMemory, driver.Managed}, {cuda.GoMemory, driver.Go},
		{cuda.TargetCubin, object.Cubin}, {cuda.TargetPTX, object.PTX}, {cuda.TargetLTOIR, object.LTOIR}, {cuda.TargetFatbin, object.Fatbin},
		{cuda.ReadMostly, driver.ReadMostly}, {cuda.NotReadMostly, driver.NotReadMostly}, {cuda.PreferLocation, driver.PreferLocation},
		{cuda.NoPreferredLocation, driver.NoPreferredLocation}, {cuda.AccessedBy, driver.AccessedBy}, {cuda.NotAccessedBy, driver.NotAccessedBy},
		{cuda.EmptyNode, graph.Empty}, {cuda.KernelNode, graph.Kernel}, {cuda.CopyNode, graph.Copy}, {cuda.FillNode, graph.Fill},
		{cuda.CallNode, graph.Call}, {cuda.NativeNode, graph.Native}, {cuda.RecordNode, graph.Record}, {cuda.WaitNode, graph.Wait},
		{cuda.ChildNode, graph.Child}, {cuda.AllocNode, graph.Alloc}, {cuda.FreeNode, graph.Free}, {cuda.IfNode, graph.If},
		{cuda.WhileNode, graph.While}, {cuda.SwitchNode, graph.Switch},
	} {
		assert.EqualValues(t, pair[0], pair[1], "pair %d", i)
	}
}

// SameBlocks is written out by hand, and a field that it missed would let a launch reuse another config's verdict.
func TestConfigsAreComparedByEveryField(t *testing.T) {
	for _, word := range layoutOf(reflect.TypeFor[launch.Config](), 0) {
		var zero, changed launch.Config
		require.True(t, zero.SameBlocks(&changed) && zero.Grid == changed.Grid && zero.Extent[0] == changed.Extent[0])
		*(*byte)(unsafe.Add(unsafe.Pointer(&changed), word[0])) = 1
		assert.False(t, zero.SameBlocks(&changed) && zero.Grid == changed.Grid && zero.Extent[0] == changed.Extent[0], "%+v", changed)
	}
}
