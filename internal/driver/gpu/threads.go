//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

// A limit bounds the threads inside a kind of driver call. Go starts a thread for each goroutine that is kept
// waiting in C, and the driver's own locks are enough to keep thousands waiting.
type limit chan struct{}

var (
	// blockingCalls wait for every running kernel.
	blockingCalls = make(limit, 8)
	// briefCalls are those that any number of waiting goroutines make at once.
	briefCalls = make(limit, 16)
)

func (l limit) do(call func() C.CUresult) C.CUresult {
	l <- struct{}{}
	status := call()
	<-l
	return status
}

func blocking(call func() C.CUresult) C.CUresult { return blockingCalls.do(call) }
