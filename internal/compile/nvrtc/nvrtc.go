// Package nvrtc calls NVIDIA's run-time compiler. It needs no GPU and no driver.
package nvrtc

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// A Compiler is one installation of NVRTC. It is safe for concurrent use.
type Compiler struct {
	// Path is the library's file.
	Path string
	// Version is 12090 for 12.9.
	Version int
	// Archs are the compute capabilities that it can target, ascending: 90 for sm_90.
	Archs []int

	api *functions
	// setFlowCallback is nil in a version that cannot be stopped.
	setFlowCallback unsafe.Pointer
	// parsing is held by the Job that is being parsed. NVRTC parses one at a time, and cannot be stopped until it has, so
	// the others wait here, where they can be cancelled.
	parsing chan struct{}
}

// A Job is one compilation.
type Job struct {
	Name, Text  string
	Headers     map[string]string
	Expressions []string
	Options     []string
	// Format is the output wanted, or empty for none.
	Format object.Format
}

// Output is the result of a Job.
type Output struct {
	Data []byte
	// Log is valid UTF-8.
	Log string
	// Symbols holds the mangled name of each of the Job's Expressions.
	Symbols []string
}

var compilers sync.Map // path to *Compiler

// Open returns the first NVRTC that a driver of that version can serve, or the first of all for 0.
func Open(driverVersion int) (*Compiler, error) {
	lib, err := locate.OpenFor(locate.NVRTC, driverVersion)
	if err != nil {
		return nil, err
	}
	known, ok := compilers.Load(lib.Path())
	if !ok {
		c := &Compiler{Path: lib.Path(), parsing: make(chan struct{}, 1)}
		if err := c.bind(lib.Library); err != nil {
			return nil, errclass.Unsupported("%s is not NVRTC 12.0 or later: %w", lib.Path(), err)
		}
		slices.Sort(c.Archs)
		known, _ = compilers.LoadOrStore(lib.Path(), c)
	}
	c := known.(*Compiler)
	if driverVersion != 0 && c.Version/1000 > driverVersion/1000 { // The file's name did not tell.
		return nil, errclass.Unsupported("%s is %s, but the driver supports only CUDA %s: update the driver or use an older NVRTC",
			c.Path, c, locate.FormatVersion(driverVersion))
	}
	return c, nil
}

func (c *Compiler) String() string { return "NVRTC " + locate.FormatVersion(c.Version) }
