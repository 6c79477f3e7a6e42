//go:build !cgo

package objects

// HasCgo is false in a build that cannot make DLPack tensors.
const HasCgo = false
