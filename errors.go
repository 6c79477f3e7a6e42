package cuda

import (
	"errors"
	"fmt"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// The classes of failure. Match them with [errors.Is].
var (
	// ErrNoDriver means that no NVIDIA driver is installed, or that this build cannot use one.
	ErrNoDriver = errclass.ErrNoDriver
	// ErrNoDevice means that the driver does not see the GPU that was asked for.
	ErrNoDevice = errclass.ErrNoDevice
	// ErrNotSupported means that this device, driver or installation cannot do what was asked.
	ErrNotSupported = errclass.ErrNotSupported
	// ErrInvalid means that the call itself was wrong, and did nothing.
	ErrInvalid = errclass.ErrInvalid
	// ErrClosed means that an object was used after its Close, or its Device's.
	ErrClosed = errclass.ErrClosed
	// ErrOutOfMemory means that memory ran out. Calls that make a buffer, a stream, a program or a graph first collect
	// what is unreachable, and trim. The device is still usable.
	ErrOutOfMemory = errclass.ErrOutOfMemory
	// ErrDeviceLost means that a kernel faulted. A GPU stays lost until the process restarts.
	ErrDeviceLost = errclass.ErrDeviceLost
)

// An ArgError is an argument that a kernel cannot take. Nothing ran. It matches [ErrInvalid].
type ArgError struct {
	// Kernel is the kernel's name.
	Kernel string
	// Index counts arguments from 0. It is -1 for a wrong count.
	Index int

	parameter string
	cause     error
}

// Error names the kernel and the parameter, what that wants and what it got.
func (e *ArgError) Error() string {
	switch {
	case e == nil || e.cause == nil:
		return "bad kernel argument"
	case e.Index < 0:
		return fmt.Sprintf("kernel %s: %v", e.parameter, e.cause)
	}
	return fmt.Sprintf("kernel %s, argument %d (%s): %v", e.Kernel, e.Index, e.parameter, e.cause)
}

// Unwrap returns ErrInvalid and the cause, which may match [ErrClosed] too.
func (e *ArgError) Unwrap() []error {
	if e == nil || e.cause == nil {
		return []error{ErrInvalid}
	}
	return []error{ErrInvalid, e.cause}
}

// A FaultError is a kernel's mistake, as the CPU device reports it. It matches [ErrDeviceLost].
type FaultError struct {
	// Kernel is the kernel's name. File and Line are the place in its source; File is empty if that is unknown.
	Kernel, File string
	Line         int
	// Block and Thread are the blockIdx and threadIdx of the thread at fault.
	Block, Thread Dim3
	// Reason says what the kernel did.
	Reason string
}

func newFaultError(f driver.Fault) error {
	return &FaultError{Kernel: f.Kernel, File: f.File, Line: f.Line, Block: dim3(f.Block), Thread: dim3(f.Thread), Reason: f.Reason}
}

// Error gives the place, the thread and the reason.
func (e *FaultError) Error() string {
	if e == nil {
		return "kernel fault"
	}
	place := ""
	if e.File != "" {
		place = fmt.Sprintf("%s:%d: ", e.File, e.Line)
	}
	return fmt.Sprintf("%skernel %s, block %v, thread %v: %s", place, e.Kernel, e.Block, e.Thread, e.Reason)
}

// Unwrap returns ErrDeviceLost.
func (e *FaultError) Unwrap() error { return ErrDeviceLost }

// failed names the public call that an error comes from.
func failed(call string, err error) error {
	if err == nil {
		return nil
	}
	return errclass.InCall(call, err)
}

func invalid(format string, args ...any) error { return errclass.Errorf(ErrInvalid, format, args...) }

func unsupported(format string, args ...any) error {
	return errclass.Errorf(ErrNotSupported, format, args...)
}

func errZero(kind string) error {
	return invalid("the %s is nil or a zero value; check the error of the call that made it", kind)
}

func errClosed(kind string) error { return errclass.Errorf(ErrClosed, "the %s is closed", kind) }

// guarded turns a panic in user code that we run in the background into an error.
func guarded(what string, f func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("%s panicked: %w", what, value)
		default:
			err = fmt.Errorf("%s panicked: %v", what, value)
		}
	}()
	return f()
}

// errPanicked stands for the result of user code while a panic passes through us.
var errPanicked = errors.New("the function panicked")

// unlessLost keeps cleanup quiet after a fault, which the caller has heard of or will.
func unlessLost(err error) error {
	if err == nil || errors.Is(err, ErrDeviceLost) {
		return nil
	}
	return err
}
