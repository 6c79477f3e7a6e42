package ctype

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestValidate(t *testing.T) {
	float := &Type{Kind: Float, Size: 4}
	loop := &Type{Kind: Pointer, Size: 8}
	loop.Elem = loop
	doubling := float
	for range 40 {
		doubling = &Type{Kind: Union, Size: 4, Fields: []Field{{Type: doubling}, {Type: doubling}}}
	}
	for name, bad := range map[string]*Type{
		"nil":               nil,
		"cycle":             loop,
		"exponential":       doubling,
		"unknown kind":      {Kind: "quad", Size: 16},
		"no element":        {Kind: Pointer, Size: 8},
		"stray element":     {Kind: Int, Size: 4, Elem: float},
		"odd integer":       {Kind: Int, Size: 3},
		"negative size":     {Kind: Opaque, Size: -1},
		"odd alignment":     {Kind: Opaque, Size: 12, Align: 12},
		"short array":       {Kind: Array, Size: 8, Len: 3, Elem: float},
		"vector of structs": {Kind: Vector, Size: 8, Len: 2, Elem: &Type{Kind: Struct, Size: 4}},
		"view's size":       {Kind: View, Size: 24, Len: 2, Elem: float},
		"field outside":     {Kind: Struct, Size: 8, Fields: []Field{{Offset: 5, Type: float}}},
		"field before":      {Kind: Struct, Size: 8, Fields: []Field{{Offset: -1, Type: float}}},
	} {
		require.Error(t, bad.Validate(), name)
	}
	good := &Type{Kind: Struct, Size: 64, Align: 8, Fields: []Field{
		{Type: &Type{Kind: View, Size: 40, Len: 2, Elem: float}},
		{Offset: 40, Type: &Type{Kind: Pointer, Size: 8, Elem: &Type{Kind: Void}}},
		{Offset: 48, Type: &Type{Kind: Array, Size: 16, Len: 2, Elem: &Type{Kind: Vector, Size: 8, Len: 2, Elem: float}}},
		{Offset: 64, Type: &Type{Kind: Array, Elem: float}},
	}}
	require.NoError(t, good.Validate())
}

func TestLimits(t *testing.T) {
	byteType := &Type{Kind: Uint, Size: 1}
	holding := func(part *Type, n int) *Type {
		return &Type{Kind: Union, Size: 1, Fields: slices.Repeat([]Field{{Type: part}}, n)}
	}
	// One Checker, so that what it remembers of a part counts in the whole.
	var c Checker
	deep := byteType
	for depth := 2; depth <= MaxDepth; depth++ {
		deep = holding(deep, 1)
		nodes, err := c.Check(deep)
		require.NoError(t, err)
		require.Equal(t, depth, nodes)
	}
	_, err := c.Check(holding(deep, 1))
	require.ErrorContains(t, err, "more than 64 deep")

	wide := holding(holding(byteType, 256), 255)
	nodes, err := c.Check(wide)
	require.NoError(t, err)
	require.Equal(t, MaxNodes, nodes)
	_, err = c.Check(holding(wide, 1))
	require.ErrorContains(t, err, "more than 65536 parts")
}

func TestMembers(t *testing.T) {
	float := &Type{Kind: Float, Size: 4}
	array := func(elem *Type, n int) *Type { return &Type{Kind: Array, Size: n * elem.Size, Elem: elem, Len: n} }
	pair := &Type{Kind: Struct, Size: 28, Fields: []Field{{Type: float}, {Offset: 4, Type: array(array(float, 3), 2)}}}
	require.Equal(t, 1, array(array(float, 1<<10), 1<<15).Members())
	require.Equal(t, 2*3*5, array(array(pair, 3), 5).Members())
	require.Equal(t, MaxMembers, array(pair, MaxMembers/2).Members())
	require.Equal(t, MaxMembers+1, array(pair, 1<<24).Members())
}
