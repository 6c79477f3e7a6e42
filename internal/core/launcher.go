package core

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/gocudacore/cuda/internal/arrays/pack"
	"github.com/gocudacore/cuda/internal/core/launch"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// Arguments is how package cuda takes part in a launch, as only it knows its own types.
type Arguments struct {
	// Buffer and Description are any values of the types *cuda.Buffer and cuda.ArrayInterface.
	Buffer, Description any
	// Pack checks one argument, holds what it names, and writes it to the Request. It may return ErrMayBlock.
	Pack func(w *Work, p *launch.Parameter, arg any) error
}

// ErrMayBlock has a guarded launch start again without the guard, which it must not keep while it waits for the device
// or for another call.
var ErrMayBlock = errors.New("the launch may have to wait")

// Launch is Work.Launch as a call of its own. It takes the stream's launchGuard if it can.
func (s *Stream) Launch(k *Kernel, cfg *launch.Config, args []any, as *Arguments) error {
	if s.check() == nil && !Capturing.Inside() && !s.State.waiting.Load() && s.State.guard.enter() {
		w, err := &s.State.launchWork, ErrMayBlock
		if w.period = w.timeline.Period(); w.covers(s.life) { // If not, the stream is closed, which Do reports.
			err = w.Launch(k, cfg, args, as)
		}
		// The launch holds none of these, and the collector must not close one under it.
		runtime.KeepAlive(s)
		runtime.KeepAlive(args)
		if err == nil && !w.needsFinish && !w.needsOrder {
			w.leaveGuard()
			return nil
		}
		if err != ErrMayBlock { //nolint:errorlint // it is never wrapped
			return w.End(err)
		}
		_ = w.End(nil) // It has enqueued nothing, so it cannot fail.
	}
	return s.Do("Launch", func(w *Work) error { return w.Launch(k, cfg, args, as) })
}

// Launch is every launch: on a stream, in a capture or in a definition. It checks k, args and cfg, and enqueues.
//
// The driver's own code evicts ours from the processor's caches at each launch, so every call and jump here is slow.
// A step is therefore skipped where its verdict is remembered, or where it would have nothing to do.
func (w *Work) Launch(k *Kernel, cfg *launch.Config, args []any, as *Arguments) error {
	if k != nil && k.life != nil && k.ID == w.checkedKernel && len(k.Parameters) == len(args) && w.covers(k.life) &&
		(k.variables == nil || k.variables.noted.Has(w.period, false)) {
		w.Kernel = k
	} else if err := w.useKernel(k, len(args)); err != nil {
		return err
	}
	for i := w.packAccepted(args, 0, as); i < len(args); i = w.packAccepted(args, i+1, as) {
		if err := as.Pack(w, w.Parameter(i), args[i]); err == ErrMayBlock { //nolint:errorlint // it is never wrapped
			return err
		} else if err != nil {
			return k.ArgError(i, err)
		}
	}
	if w.checkedKernel == 0 || *cfg.Bytes() != *w.checkedConfig.Bytes() {
		if empty, err := w.configure(cfg); empty || err != nil {
			return k.launchError(err)
		}
	}
	if w.needsOrder && w.Guarded() && !w.orderGuarded() {
		return ErrMayBlock
	}
	if w.needsPreparing() || w.Queue.Borrowed != nil {
		return w.prepareAndLaunch()
	}
	if err := w.Target.Launch(&w.Request); err != nil {
		return k.launchError(err)
	}
	return nil
}

func (w *Work) prepareAndLaunch() error {
	if w.argument = 0; len(w.hostArgs) > 0 {
		return w.launchWithHostArrays()
	}
	if w.Queue.Borrowed != nil && w.Guarded() {
		if done, err := w.launchAndRecord(); done {
			return w.Kernel.launchError(err)
		}
		if err := w.beginBorrowed(); err != nil {
			return err
		}
	}
	if err := w.Prepare(); err != nil {
		return err
	}
	return w.Kernel.launchError(w.Target.Launch(&w.Request))
}

func (w *Work) useKernel(k *Kernel, arguments int) error {
	if k == nil || k.life == nil {
		return errclass.Zero("Kernel")
	}
	if k.sharesMemory && w.Guarded() {
		return ErrMayBlock
	}
	w.argument = 0
	if err := w.acquire(k.life, k.variables, false); err != nil {
		return k.launchError(err)
	}
	if arguments != len(k.Parameters) {
		return k.ArgError(-1, fmt.Errorf("wants %d arguments, got %d", len(k.Parameters), arguments))
	}
	if w.Kernel = k; w.checkedKernel == k.ID {
		return nil
	}
	if from := k.life.Dev; from.gpu != w.Queue.Dev.gpu {
		return errclass.Invalid("kernel %s was loaded on another device (%v); load its code on this one", k.Signature.Name, from)
	}
	w.checkedKernel, w.Request.Args = 0, w.ScratchBytes(k.ArgBytes)
	w.noteKernel()
	return nil
}

// packAccepted packs args, from index i on, for as long as that needs no new verdict and no hold. It returns the index
// of the first that it left, which may be perfectly good. Its conditions are separate statements because
// those compile to far fewer jumps than a chain of || does.
func (w *Work) packAccepted(args []any, i int, as *Arguments) int {
	parameters, block := w.Kernel.Parameters[:len(args)], unsafe.Pointer(unsafe.SliceData(w.Request.Args))
	for ; uint(i) < uint(len(args)); i++ {
		p, arg := &parameters[i], wordsOf(&args[i])
		dst := unsafe.Add(block, p.Offset)
		if arg.dynamicType == wordsOf(&as.Buffer).dynamicType {
			b := (*Buffer)(arg.data)
			if b == nil || p.Class != launch.ByPointer {
				break
			}
			if !p.Accepted.Load().Fits(b.DType, b.Ptr, b.Contiguous) {
				break
			}
			if !w.covers(b.Life) {
				if !w.coversShared(b.Life) {
					break
				}
			}
			if b.Memory.special.Load() {
				break
			}
			if b.Life.Dev != w.Queue.Dev {
				break
			}
			if !b.noted.Has(w.period, p.Writes) {
				if !w.tryUse(b, p.Writes) {
					break
				}
			}
			*(*driver.Ptr)(dst) = b.Ptr
		} else if n, ok := args[i].(int); ok && p.TakesCounts && uint(n) <= pack.MaxCount {
			if *(*int32)(dst) = int32(n); p.Size == 8 {
				*(*int64)(dst) = int64(n)
			}
		} else if arg.dynamicType != wordsOf(&as.Description).dynamicType || !w.packRecent(p, i, (*Description)(arg.data), nil) {
			break
		}
	}
	return i
}

// interfaceWords is how Go lays out an any. It allows a type assertion to a type of the package above.
type interfaceWords struct{ dynamicType, data unsafe.Pointer }

func wordsOf(value *any) *interfaceWords { return (*interfaceWords)(unsafe.Pointer(value)) }

// Parameter returns one of the kernel's, and marks the holds from now on as its argument's.
func (w *Work) Parameter(index int) *launch.Parameter {
	w.argument = int32(index + 1)
	return &w.Kernel.Parameters[index]
}

// PackBuffer is PackArray for a Buffer.
func (w *Work) PackBuffer(p *launch.Parameter, b *Buffer) error {
	switch {
	case p.Class == launch.ByValue:
		return errclass.Invalid("wants a value, got a Buffer (%v)", b)
	case b == nil || b.Life == nil:
		return errclass.Invalid("got a nil or zero Buffer; check the error of the call that made it, or pass a plain nil for a null pointer")
	}
	o, err := w.Queue.Dev.RecogniseBuffer(b)
	if err != nil {
		return err
	}
	return w.PackArray(p, &o)
}

// PackArray checks any array against a pointer or view parameter, and holds it. It does not change o.
func (w *Work) PackArray(p *launch.Parameter, o *Operand) (err error) {
	// An opaque type may hide a const, so a read-only array is taken on trust. A Buffer for a known pointer is not.
	writes := p.Writes
	if o.ReadOnly && p.Pointee.Kind == ctype.Opaque && (o.Buffer == nil || p.Class != launch.ByPointer) {
		writes = false
	}
	if p.Class == launch.ByView {
		view := *o
		if o, err = &view, view.fitView(p, writes); err != nil {
			return err
		}
	}
	if o.Host == nil {
		err = p.Store(w.Request.Args, o.DType, o.Ptr, &o.Layout, o.Contiguous)
	} else {
		err = w.addHostArgument(p, o, writes)
	}
	if err == nil {
		err = w.UseOperand(o, writes)
	}
	if err == nil && o.Host == nil && !o.Reachable {
		return w.Queue.Dev.ErrUnreachable()
	}
	return err
}

// fitView gives o the axes and the strides that a view parameter is to get, and checks them.
func (o *Operand) fitView(p *launch.Parameter, writes bool) error {
	if len(o.Layout.Shape) < p.Type.Len || p.Pointee.Size < o.Layout.Elem {
		o.Split()
	}
	if _, err := p.Accept(o.DType); err != nil {
		return err
	}
	if o.DType == nil {
		return errclass.Invalid("wants an array with a type and a shape, and a %T has neither", o.Value)
	}
	if err := o.FillStrides(); err != nil {
		return err
	}
	if err := p.CheckRank(&o.Layout, o.DType); err != nil {
		return err
	}
	if writes && o.Host == nil && !o.Contiguous && o.Layout.SelfOverlaps() {
		return errclass.Invalid("may write its array, and strides %v put several elements in one place; make its elements const, or copy it", o.Layout.Strides)
	}
	return nil
}

// configure checks cfg, and writes it to the Request.
func (w *Work) configure(cfg *launch.Config) (empty bool, err error) {
	k, d := w.Kernel, w.Queue.Dev
	if w.checkedKernel != 0 && w.checkedConfig.SameBlocks(cfg) {
		if empty, err = k.SetGrid(&w.Request, cfg); !empty && err == nil {
			w.checkedConfig = *cfg
		}
		return empty, err
	}
	w.checkedKernel = 0
	if empty, err = k.Configure(d.Ctx, &d.Properties, &w.Request, cfg); !empty && err == nil && w.Guarded() && launch.Repeatable(&w.Request) {
		w.checkedKernel, w.checkedConfig = k.ID, *cfg
	}
	return empty, err
}
