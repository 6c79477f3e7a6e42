package cuda

import (
	"context"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/signature"
)

// A Kernel is a __global__ function of a [Program], loaded and ready for [Stream.Launch].
type Kernel struct {
	program   *Program
	function  driver.Function
	signature ctype.Kernel
	limits    driver.FunctionLimits

	// How to pack the arguments is planned once.
	parameters []parameter
	argBytes   int
	pointers   []int // offsets of the addresses among them
	// sharedAllowed is the dynamic shared memory that a launch may ask for without opting in.
	sharedAllowed atomic.Int64
	nonPortable   atomic.Bool
}

func newKernel(p *Program, found ctype.Kernel) (*Kernel, error) {
	function, err := withRoom(context.Background(), p.life.dev, func() (driver.Function, error) { return p.module.Function(found.Symbol) })
	if err != nil {
		return nil, err
	}
	slots := function.Slots()
	sizes := make([]int, len(slots))
	for i, slot := range slots {
		sizes[i] = slot.Size
	}
	k := &Kernel{
		program:    p,
		function:   function,
		signature:  signature.Reconcile(found, sizes),
		limits:     function.Limits(),
		parameters: make([]parameter, len(slots)),
	}
	for i, slot := range slots {
		k.parameters[i].plan(k.signature.Params[i], slot)
		if k.parameters[i].class != byValue {
			k.pointers = append(k.pointers, slot.Offset)
		}
		k.argBytes = max(k.argBytes, slot.Offset+slot.Size)
	}
	k.sharedAllowed.Store(int64(max(0, p.life.dev.properties.SharedPerBlock-k.limits.StaticShared)))
	return k, nil
}

// Name returns the kernel's qualified name in the source.
func (k *Kernel) Name() string {
	if k == nil {
		return ""
	}
	return k.signature.Name
}

// String returns the kernel's signature.
func (k *Kernel) String() string {
	if k == nil || k.program == nil {
		return "no kernel"
	}
	return k.signature.String()
}

// A Parameter is one of a kernel's parameters. For code that was compiled elsewhere, Name may be empty and Type vague.
type Parameter struct {
	// Name is as in the source.
	Name string
	// Type is spelled as in C++.
	Type string
	// Offset and Size place it among the arguments, in bytes.
	Offset, Size int
}

// Parameters lists the kernel's parameters, in order.
func (k *Kernel) Parameters() []Parameter {
	if k == nil {
		return nil
	}
	list := make([]Parameter, len(k.parameters))
	for i := range list {
		p := &k.parameters[i]
		list[i] = Parameter{Name: p.Name, Type: p.Type.String(), Offset: p.Offset, Size: p.Size}
	}
	return list
}

// Handle returns the CUfunction, for use by C code while the [Program] is open. It is 0 on the CPU device.
func (k *Kernel) Handle() uintptr {
	if k == nil || k.program == nil || k.program.life.uses.Closed() {
		return 0
	}
	if f, ok := k.function.(driver.TunableFunction); ok {
		return f.Handle()
	}
	return 0
}

// call runs a public method's body with the kernel's program held.
func (k *Kernel) call(name string, f func() error) error {
	if k == nil || k.program == nil {
		return failed(name, errZero("Kernel"))
	}
	return k.program.call(name, f)
}
