package driver

import "github.com/gocudacore/cuda/internal/errclass"

// The classes of failure. Package cuda exports them under the same names.
var (
	ErrNoDriver     = errclass.ErrNoDriver
	ErrNoDevice     = errclass.ErrNoDevice
	ErrNotSupported = errclass.ErrNotSupported
	ErrInvalid      = errclass.ErrInvalid
	ErrClosed       = errclass.ErrClosed
	ErrOutOfMemory  = errclass.ErrOutOfMemory
	ErrDeviceLost   = errclass.ErrDeviceLost
)

// Errorf formats an error that matches class without repeating the class's text. It understands %w.
func Errorf(class error, format string, args ...any) error {
	return errclass.Errorf(class, format, args...)
}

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
