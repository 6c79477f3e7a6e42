// Package object holds compiled code with its signatures, and the source that it came from.
package object

import "github.com/gocudacore/cuda/internal/object/ctype"

// Format is the kind of an Image. Its values are stored in object code, so they never change.
type Format string

// The formats of an Image.
const (
	Cubin  Format = "cubin"
	PTX    Format = "ptx"
	Fatbin Format = "fatbin"
	LTOIR  Format = "ltoir"
)

// Code is one program, compiled for any number of architectures. It is never changed once made.
type Code struct {
	Name   string
	Images []Image
	// Source, when it was kept, lets a back end that cannot run the images compile its own.
	Source *Source
	// Log holds the compiler's warnings.
	Log string
}

// An Image is code for one architecture. Each has its own signatures, as source can depend on the architecture.
type Image struct {
	Format Format
	// Arch is "sm_90", "sm_90a" or "compute_90"; empty when unknown, as for a fatbin.
	Arch    string
	Data    []byte
	Kernels []ctype.Kernel
	Globals []ctype.Global
}

// Source is CUDA C++ with all that decides its meaning.
type Source struct {
	Name        string
	Text        string
	Instantiate []string
	Defines     map[string]string
	Headers     map[string]string
	IncludeDirs []string
	FastMath    bool
	Relocatable bool
	// Flags are further NVRTC options, in order.
	Flags []string
}

// A Request asks for Source to be compiled.
type Request struct {
	Source
	// Arch is filled in by the back end when empty.
	Arch string
	// Format is Cubin when empty.
	Format  Format
	NoCache bool
}
