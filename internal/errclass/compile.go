package errclass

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
