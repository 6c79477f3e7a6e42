package core

import (
	"runtime"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/errclass"
)

// A State is what a Handle stands for.
type State interface {
	// TypeName is the name of the public type. It works on a nil State.
	TypeName() string
	Life() *Resource
}

// A Handle is the part of a public object that only users reach. When it becomes unreachable, its State is closed.
// Its methods refuse a nil or zero Handle.
type Handle[T State] struct {
	State T
	life  *Resource
	// owns is false where something else closes the State. cleanup needs no lock, as only the first Close touches it.
	owns    bool
	cleanup *cleanupSlot
	// device keeps the Device open. It is nil in the Streams that the Device itself keeps.
	device *DeviceHandle
	// kept is from a Delegator.
	kept any
}

// A Delegator is a State that has its Handle keep the program's values for it, as those may refer to the Handle.
type Delegator interface{ HandOver() any }

// NewHandle returns the Handle that owns a registered state. It passes an error on, to suit the state's constructor.
func NewHandle[T State](state T, err error) (*Handle[T], error) {
	if err != nil {
		return nil, err
	}
	life := state.Life()
	h := &Handle[T]{State: state, life: life, owns: true, cleanup: newCleanupSlot(life), device: life.Dev.Handle()}
	if delegator, ok := any(state).(Delegator); ok {
		h.kept = delegator.HandOver()
	}
	return h, nil
}

// Get returns the State, open or closed. The caller keeps h reachable for as long as it needs the State open.
func (h *Handle[T]) Get() (state T, err error) {
	if h == nil || h.life == nil {
		return state, errclass.Zero(state.TypeName())
	}
	return h.State, nil
}

// Hold returns the State, and keeps it until Release.
func (h *Handle[T]) Hold() (T, error) {
	state, err := h.Get()
	if err == nil {
		err = h.life.Acquire()
	}
	runtime.KeepAlive(h)
	return state, err
}

// Release undoes Hold.
func (h *Handle[T]) Release() {
	h.life.Release()
	runtime.KeepAlive(h)
}

// Close is the public type's Close.
func (h *Handle[T]) Close() error {
	state, err := h.Get()
	if err == nil && h.owns {
		var first bool
		if first, err = h.life.closeForUser(); first {
			recycle(&h.cleanup)
		}
		runtime.KeepAlive(h)
	}
	if err != nil {
		return errclass.InCall(state.TypeName()+".Close", err)
	}
	return nil
}

// A CloseWatcher is a Releaser that hears when its Handle is closed, to drop the holds that it has on itself.
type CloseWatcher interface{ HandleClosed() error }

func (r *Resource) closeForUser() (first bool, err error) {
	first, err = r.closeFirst()
	if watcher, ok := r.owner.(CloseWatcher); ok {
		err = multierr.Append(err, watcher.HandleClosed())
	}
	return first, err
}
