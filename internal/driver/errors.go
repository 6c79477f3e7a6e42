package driver

import (
	"errors"
	"fmt"
)

// The classes of failure. Package cuda exports them under the same names.
var (
	ErrNoDriver     = errors.New("no NVIDIA driver")
	ErrNoDevice     = errors.New("no such GPU")
	ErrNotSupported = errors.New("not supported")
	ErrInvalid      = errors.New("invalid argument")
	ErrClosed       = errors.New("closed")
	ErrOutOfMemory  = errors.New("out of memory")
	ErrDeviceLost   = errors.New("device lost")
)

// Errorf formats an error that matches class without repeating the class's text. It understands %w.
func Errorf(class error, format string, args ...any) error {
	return &classified{class: class, cause: fmt.Errorf(format, args...)}
}

type classified struct{ class, cause error }

func (e *classified) Error() string   { return e.cause.Error() }
func (e *classified) Unwrap() []error { return []error{e.class, e.cause} }

// A CompileError is a compiler's or linker's refusal. Package cuda turns it into its own type.
type CompileError struct {
	// Log is the compiler's whole output, as valid UTF-8.
	Log string
	// Hint says what to install or change, when that is known.
	Hint        string
	Diagnostics []Diagnostic
}

func (e *CompileError) Error() string { return e.Log + e.Hint }

// A Diagnostic is one message of a compiler.
type Diagnostic struct {
	File         string
	Line, Column int
	Severity     string // "error" or "warning"
	Message      string
	SourceLine   string
}

// A Fault is a kernel's mistake, where a back end can place it.
type Fault struct {
	Reason        string
	Kernel, File  string
	Line          int
	Block, Thread [3]int
}
