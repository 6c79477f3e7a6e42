//go:build linux && cgo

package gpu

// #include "nodes.h"
import "C"

import (
	"context"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A graphCall is a graph's host function. Its node sets the start word, then waits for the end word and clears it.
// The driver's own host nodes share one thread, and with a few dozen enqueued it holds up every launch.
type graphCall struct {
	c        *Context
	function *driver.HostFunc
	words    driver.Ptr
	// launches counts those whose call has yet to end.
	launches atomic.Int64
	// freed ends the wait for a launch that never reached the node.
	freed atomic.Bool
}

func (call *graphCall) startWord() *atomic.Uint32 { return wordAt(call.words) }
func (call *graphCall) endWord() *atomic.Uint32   { return wordAt(call.words + 4) }

func (b *builder) addCall(f *driver.HostFunc) error {
	words, err := b.c.whole.takeSignal()
	if err != nil {
		return err
	}
	call := &graphCall{c: b.c.whole, function: f, words: words}
	call.endWord().Store(0)
	b.calls, b.outside = append(b.calls, call), true
	_, err = b.add(C.gc_node{_type: C.CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, dst: C.CUdeviceptr(words)})
	return err
}

// launched follows each launch of the graph. Those run one after another.
func (call *graphCall) launched() {
	if call.launches.Add(1) > 1 {
		return
	}
	go func() {
		for more := true; more; more = call.launches.Add(-1) > 0 {
			if call.c.poller.Wait(context.Background(), uintptr(call.words), call) == nil {
				call.startWord().Store(0)
				call.function.Run()
				call.endWord().Store(1)
			}
		}
	}()
}

// Done implements poll.Probe.
func (call *graphCall) Done() (bool, error) {
	if err := call.c.lost(); err != nil {
		return false, err
	}
	if reached := call.startWord().Load() != 0; !call.freed.Load() {
		return reached, nil
	}
	return false, errclass.Closed("Graph")
}

// Release implements poll.Probe.
func (*graphCall) Release() {}

// freeCalls is for those of a graph that is not running, and never will be again.
func freeCalls(calls []*graphCall) {
	for _, call := range calls {
		call.freed.Store(true)
		if call.c.lost() == nil { // Otherwise its function may be running still.
			call.c.putSignal(call.words)
		}
	}
}
