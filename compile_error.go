package cuda

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/errclass"
)

// A CompileError is a compiler's or a linker's refusal. Its message is short; format it with %+v for the whole log.
type CompileError struct {
	// Log is the compiler's whole output, as valid UTF-8.
	Log string
	// Diagnostics are the errors and warnings in Log, in order.
	Diagnostics []Diagnostic
	// Hint says what to install or change, when that is known.
	Hint string
}

// A Diagnostic is one message of a compiler.
type Diagnostic struct {
	// File is CompileOptions.Name or a header's include name. It is empty for a message about no one place.
	File string
	// Line and Column count from 1, and are 0 when unknown.
	Line, Column int
	// Severity is "error" or "warning".
	Severity string
	// Message is the compiler's text, without the place and the severity.
	Message string
	// SourceLine is the line as the compiler quoted it.
	SourceLine string
}

// Error gives the first few errors, each with its place and its line of source, and the hint.
func (e *CompileError) Error() string {
	const shown = 3
	if e == nil {
		return "compilation failed"
	}
	failures := slices.DeleteFunc(slices.Clone(e.Diagnostics), func(d Diagnostic) bool { return d.Severity != "error" })
	if len(failures) == 0 {
		return e.withHint(e.Log)
	}
	var lines []string
	for _, d := range failures[:min(shown, len(failures))] {
		lines = append(lines, d.String())
		if quoted := strings.TrimSpace(d.SourceLine); quoted != "" {
			lines = append(lines, fmt.Sprintf("\t%.200s", quoted))
		}
	}
	if more := len(failures) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more in the CompileError's Log", more))
	}
	return e.withHint(strings.Join(lines, "\n"))
}

// Format implements fmt.Formatter: %+v prints the whole log.
func (e *CompileError) Format(f fmt.State, verb rune) {
	if e != nil && verb == 'v' && f.Flag('+') {
		_, _ = io.WriteString(f, e.withHint(e.Log)) // A Formatter has no way to fail.
		return
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), e.Error())
}

func (e *CompileError) withHint(text string) string {
	if text = strings.TrimSpace(strings.TrimSpace(text) + "\n" + e.Hint); text == "" {
		return "compilation failed"
	}
	return text
}

// String gives the message after its place, as in "kernel.cu:3: error: ...".
func (d Diagnostic) String() string {
	if d.File == "" {
		return d.Severity + ": " + d.Message
	}
	return fmt.Sprintf("%s:%d: %s: %s", d.File, d.Line, d.Severity, d.Message)
}

// publicCompileError turns a back end's refusal into a *CompileError, and leaves any other error as it is.
func publicCompileError(err error) error {
	var refusal *errclass.CompileError
	if !errors.As(err, &refusal) {
		return err
	}
	public := &CompileError{Log: refusal.Log, Hint: refusal.Hint}
	for _, d := range refusal.Diagnostics {
		public.Diagnostics = append(public.Diagnostics, Diagnostic(d))
	}
	// A back end may also have classed it, as the CPU device does source that only a GPU can run.
	if errors.Is(err, errclass.ErrNotSupported) {
		return errclass.Unsupported("%w", public)
	}
	return public
}
