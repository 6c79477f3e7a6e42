// Package errclass holds the classes of failure, below every package that reports one.
package errclass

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
