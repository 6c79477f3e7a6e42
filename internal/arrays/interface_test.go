package arrays

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// withKeys returns the JSON of a sound interface, with the given keys replacing its own.
func withKeys(keys string) string {
	return `{"version": 3, "typestr": "<f4", "shape": [2, 3], "data": [139637976727552, true], ` + keys + `}`
}

func decode(text string, useNumber bool) (m map[string]any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if useNumber {
		decoder.UseNumber()
	}
	err = decoder.Decode(&m)
	return m, err
}

func fromJSON(t *testing.T, keys string, useNumber bool) map[string]any {
	t.Helper()
	m, err := decode(withKeys(keys), useNumber)
	require.NoError(t, err)
	return m
}

func TestInterface(t *testing.T) {
	want := Array{
		Type: dtype.Float32, Layout: strides.Layout{Shape: []int{2, 3}, Strides: []int{4, -8}, Elem: 4},
		Address: 0x7f0000000000, ReadOnly: true, Sized: true, Stream: 2,
	}
	type named map[string]any
	for _, v := range []any{
		fromJSON(t, `"strides": [4, -8], "stream": 2, "mask": null, "descr": [["", "<f4"]]`, false),
		fromJSON(t, `"strides": [4, -8], "stream": 2, "version": 2`, true),
		named{
			"version": 3, "typestr": "=f4", "shape": [2]uint8{2, 3}, "strides": []int64{4, -8},
			"data": [2]any{devicePtr(0x7f0000000000), true}, "stream": uintptr(2),
		},
	} {
		assert.Equal(t, want, recognised(t, v))
	}
	assert.Equal(t, []int{12, 4}, recognised(t, fromJSON(t, `"strides": null`, false)).Layout.Strides)
	assert.Equal(t, 1, recognised(t, fromJSON(t, `"shape": [], "strides": []`, false)).Layout.Len())
	assert.Zero(t, recognised(t, fromJSON(t, `"shape": [0], "data": [0, false]`, false)).Layout.Len())

	raw := recognised(t, fromJSON(t, `"typestr": "|V2", "descr": [["", "|V2"]]`, false))
	assert.Nil(t, raw.Type)
	assert.Equal(t, strides.Layout{Shape: []int{2, 3, 2}, Strides: []int{6, 2, 1}, Elem: 1}, raw.Layout)

	record := recognised(t, fromJSON(t, `"typestr": "|V24", "descr": [["id", "|i1"], ["", "|V3"], ["v", "<f4", [3]], ["in", [["x", "<f8"]]]]`, false))
	assert.Equal(t, "struct { Id int8; _ [3]uint8; V [3]float32; In struct { X float64 } }", record.Type.String())
}

var faultyKeys = map[string]string{
	`"shape": null`: `lacks "shape"`, `"shape": 3`: "list of integers", `"shape": [1.5]`: "whole number", `"shape": [-1]`: "negative",
	`"shape": ["2"]`: "got string", `"shape": [null]`: "got nil", `"shape": [4294967296, 4294967296]`: "than an int", `"strides": [4]`: "one an axis",
	`"typestr": "f4"`: "byte order", `"typestr": ">f4"`: "big-endian", `"typestr": "|O8"`: "none of", `"typestr": 4`: "want a string",
	`"data": 64`: "read-only flag", `"data": [64, 0]`: "read-only flag", `"data": [0, false]`: "null address", `"data": [-8, false]`: "negative",
	`"data": [1e17, false]`: "UseNumber", `"data": [8, false], "strides": [-16, 4]`: "off the end",
	`"version": 4`: "version 4", `"mask": {}`: "mask", `"stream": 0`: "cannot be 0", `"stream": "a"`: `"stream"`,
	`"typestr": "|V8", "descr": [["a", "<f4"]]`: "adds up to 4", `"typestr": "|V8", "descr": [["a"]]`: "field 0",
	`"typestr": "|V8", "descr": [["a", "<f4", [1000000000]]]`: "cannot have the shape",
}

func TestInterfaceRefusals(t *testing.T) {
	for keys, want := range faultyKeys {
		_, err := Recognise(fromJSON(t, keys, false))
		require.ErrorContains(t, err, want, keys)
		assert.NotErrorIs(t, err, ErrNotArray)
	}
}

func FuzzInterface(f *testing.F) {
	f.Add(withKeys(`"strides": [4, 8], "stream": 1`), true)
	f.Add(withKeys(`"typestr": "|V9", "descr": [["a", "|b1"], ["b", [["c", "<i2", [2, 2]]]]]`), false)
	for keys := range faultyKeys {
		f.Add(withKeys(keys), false)
	}
	f.Fuzz(func(t *testing.T, text string, useNumber bool) {
		m, err := decode(text, useNumber)
		if err != nil {
			return
		}
		var a Array
		// Recognise would hide a panic.
		if fuzztest.Bounded(t, len(text), func() { a, err = readInterface(m) }); err != nil {
			fuzztest.Refused(t, err)
			return
		}
		count, lo, hi, _, err := strides.Check(a.Layout.Elem, a.Layout.Shape, a.Layout.Strides)
		require.NoError(t, err)
		require.True(t, count == 0 || a.Address+uintptr(lo) < a.Address+uintptr(hi))
		require.True(t, a.Type == nil && a.Layout.Elem == 1 || a.Type.Size() == a.Layout.Elem)
	})
}
