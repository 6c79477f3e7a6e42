//go:build amd64 || arm64

package goroutine

// id is the address of the runtime's record of the calling goroutine. It never moves, and no other live goroutine has it.
func id() uintptr
