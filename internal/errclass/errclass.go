// Package errclass holds the classes of failure and the form of error messages, below every package that reports one.
package errclass

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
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

// Invalid formats an ErrInvalid.
func Invalid(format string, args ...any) error { return Errorf(ErrInvalid, format, args...) }

// Unsupported formats an ErrNotSupported.
func Unsupported(format string, args ...any) error { return Errorf(ErrNotSupported, format, args...) }

// Zero refuses a nil or zero value of a type that only a successful call can make.
func Zero(typeName string) error {
	return Invalid("the %s is nil or a zero value; check the error of the call that made it", typeName)
}

// Nil refuses a nil argument that the caller writes by hand, such as a function or a context.
func Nil(what string) error { return Invalid("the %s is nil", what) }

// Closed refuses an object that was closed.
func Closed(typeName string) error { return Errorf(ErrClosed, "the %s is closed", typeName) }

// UnlessLost drops ErrDeviceLost, so that cleanup after a fault does not report the fault again.
func UnlessLost(err error) error {
	if err == nil || errors.Is(err, ErrDeviceLost) {
		return nil
	}
	return err
}

// InCall names the call of package cuda that err comes from, as in "cuda: Launch: cause". It returns nil for nil.
func InCall(name string, err error) error {
	if err == nil {
		return nil // without a call
	}
	return InCallOf("cuda: ", name, err)
}

// InCallOf is InCall with another package's prefix. Of calls that nest, only the outermost shows its prefix, as in
// "cuda: Capture: Launch: cause".
func InCallOf(prefix, name string, err error) error {
	if err == nil {
		return nil
	}
	return &callError{prefix, name, err, nestedText(err, false)}
}

type callError struct {
	prefix, name string
	cause        error
	// text is the cause's message, without the prefixes in it.
	text string
}

func (e *callError) Error() string { return e.prefix + e.name + ": " + e.text }
func (e *callError) Unwrap() error { return e.cause }

// Format passes %+v on to the causes, of which a CompileError then prints its whole log.
func (e *callError) Format(f fmt.State, verb rune) {
	if verb == 'v' && f.Flag('+') {
		_, _ = io.WriteString(f, e.prefix+nestedText(e, true)) // A Formatter has no way to fail.
		return
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), e.Error())
}

// nestedText is err's message without the prefixes of the calls inside it. Wrappers such as fmt.Errorf keep only their
// causes' text, so each cause is rewritten where its text stands.
func nestedText(err error, verbose bool) string {
	text := fmt.Sprint(err) // which survives a nil pointer, as a user's function may return
	if v := reflect.ValueOf(err); v.Kind() == reflect.Pointer && v.IsNil() {
		return text
	}
	var causes []error
	switch err := err.(type) { //nolint:errorlint // this walks the chain one link at a time
	case *callError:
		if verbose {
			return err.name + ": " + nestedText(err.cause, true)
		}
		return err.name + ": " + err.text
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	case fmt.Formatter:
		if verbose {
			return fmt.Sprintf("%+v", err)
		}
	}
	for _, cause := range causes {
		text = strings.Replace(text, fmt.Sprint(cause), nestedText(cause, verbose), 1)
	}
	return text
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
