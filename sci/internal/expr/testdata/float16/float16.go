// Package float16 stands in for github.com/x448/float16, whose type is known by its name.
package float16

// Float16 holds the bits of a half-precision float.
type Float16 uint16
