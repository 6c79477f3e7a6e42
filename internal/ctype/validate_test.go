package ctype

import (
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
