package fast

import (
	"fmt"
	"os"
)

// reportPanic keeps a panic on a cell's goroutine from ending the process.
func reportPanic() {
	if value := recover(); value != nil {
		fmt.Fprintln(os.Stderr, "panic in a goroutine:", value)
	}
}

// deeper stops endless recursion with a panic, as Go cannot recover from a full stack.
func deeper(depth int) int {
	const deepest = 100000
	if depth >= deepest {
		panic(fmt.Errorf("calls are nested more than %d deep", deepest))
	}
	return depth + 1
}
