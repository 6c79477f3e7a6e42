// Package nvlib calls NVIDIA's math libraries, which it opens at first use.
//
// Every parameter that we pass them is an integer or an address, so one trampoline serves all functions, and a
// library's table needs only names and parameter lists. ABI tests compile those lists against NVIDIA's headers.
package nvlib

import (
	"fmt"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// A Library is the table of what we use from one shared library.
type Library struct {
	Component *locate.Component
	// Statuses names the failures that its functions return. StatusPrefix starts the C name of each.
	StatusPrefix string
	Statuses     map[int]string

	// Functions and Constants hold all that was declared, for the ABI test.
	Functions []*Function
	Constants map[string]int

	opened atomic.Pointer[locate.Library]
}

// New returns a table with no functions yet.
func New(component *locate.Component, statusPrefix string, statuses map[int]string) *Library {
	return &Library{Component: component, StatusPrefix: statusPrefix, Statuses: statuses}
}

// Declare adds a function that returns a status. params is its C parameter list, in which i64 and size_t are
// 64-bit integers, handle, stream and anything with a star are addresses, and the rest are 32-bit integers.
func (l *Library) Declare(name, params string) *Function {
	f := &Function{Name: name, Params: params, library: l, loads: !hostOnly.MatchString(name)}
	for param := range strings.SplitSeq(params, ", ") {
		wide := strings.Contains(param, "*") || param == "i64" || param == "size_t" || strings.HasSuffix(param, "long long") ||
			param == "handle" || param == "stream"
		f.Narrow, f.kinds = append(f.Narrow, !wide), append(f.kinds, kindOf(param))
	}
	l.Functions = append(l.Functions, f)
	return f
}

// DeclareFamily adds one routine's variants for the four element types. stems stand for the question mark in
// pattern, with "-" for a variant that does not exist. In params, T is the element type and R its real type.
func (l *Library) DeclareFamily(pattern, stems, params string) Family {
	var family Family
	for i, stem := range strings.Fields(stems) {
		if stem == "-" {
			continue
		}
		types := strings.NewReplacer(
			"T*", [...]string{"float*", "double*", "cuComplex*", "cuDoubleComplex*"}[i],
			"R*", [...]string{"float*", "double*"}[i%2])
		family[i] = l.Declare(strings.Replace(pattern, "?", stem, 1), types.Replace(params))
	}
	return family
}

// Constant records that the C constant name has this value, and returns it.
func (l *Library) Constant(name string, value int) int {
	if l.Constants == nil {
		l.Constants = map[string]int{}
	}
	l.Constants[name] = value
	return value
}

func (l *Library) open() (*locate.Library, error) {
	if lib := l.opened.Load(); lib != nil {
		return lib, nil
	}
	lib, err := locate.Open(l.Component)
	if err != nil {
		return nil, err
	}
	l.opened.CompareAndSwap(nil, lib)
	return l.opened.Load(), nil
}

// A Family holds a routine for float32, float64, complex64 and complex128.
type Family [4]*Function

// For returns the variant for t, or nil.
func (f *Family) For(t cuda.DType) *Function {
	for i, candidate := range [...]cuda.DType{cuda.Float32, cuda.Float64, cuda.Complex64, cuda.Complex128} {
		if t == candidate {
			return f[i]
		}
	}
	return nil
}

// A Function is one entry of a Library's table.
type Function struct {
	Name, Params string
	// Narrow says which parameters have at most 32 bits.
	Narrow []bool

	kinds []paramKind
	// loads is set if it may launch a kernel, which the library loads at its first use.
	loads   bool
	library *Library
	address atomic.Pointer[byte]
}

// Available returns ErrNotSupported if the library is absent, or too old to have f.
func (f *Function) Available() error {
	_, err := f.resolve()
	return err
}

func (f *Function) resolve() (unsafe.Pointer, error) {
	if address := f.address.Load(); address != nil {
		return unsafe.Pointer(address), nil
	}
	lib, err := f.library.open()
	if err != nil {
		return nil, err
	}
	address, err := lib.Symbol(f.Name)
	if err != nil {
		return nil, fmt.Errorf("this needs a newer %s: %w", f.library.Component.Name, err)
	}
	f.address.Store((*byte)(address))
	return address, nil
}

// statusClasses says which of package cuda's errors a status matches, if any. The libraries share their names.
var statusClasses = map[string]error{
	"ALLOC_FAILED": cuda.ErrOutOfMemory, "ALLOCATION_FAILED": cuda.ErrOutOfMemory,

	"INVALID_VALUE": cuda.ErrInvalid, "INVALID_TYPE": cuda.ErrInvalid, "UNALIGNED_DATA": cuda.ErrInvalid, "OUT_OF_RANGE": cuda.ErrInvalid,

	"NOT_SUPPORTED": cuda.ErrNotSupported, "NOT_IMPLEMENTED": cuda.ErrNotSupported, "INVALID_SIZE": cuda.ErrNotSupported,
	"ARCH_MISMATCH": cuda.ErrNotSupported, "VERSION_MISMATCH": cuda.ErrNotSupported,
}

func (f *Function) failure(code int) error {
	name, known := f.library.Statuses[code]
	if !known {
		return fmt.Errorf("%s returned status %d", f.Name, code)
	}
	err := fmt.Errorf("%s returned %s%s", f.Name, f.library.StatusPrefix, name)
	if class := statusClasses[name]; class != nil {
		return errclass.Errorf(class, "%w", err)
	}
	return err
}
