package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/gocudacore/cuda/internal/arrays"
	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/core/launch"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// UseKernel starts a launch of k with so many arguments. The caller then packs each, and calls Launch.
func (w *Work) UseKernel(k *Kernel, arguments int) error {
	if k == nil || k.life == nil {
		return errclass.Zero("Kernel")
	}
	if w.argument = 0; !w.covers(k.life) {
		if err := w.Hold(k.life); err != nil {
			return k.launchError(err)
		}
	}
	if from := k.life.Dev; from != w.Queue.Dev && from.gpu != w.Queue.Dev.gpu {
		return errclass.Invalid("kernel %s was loaded on another device (%v); load its code on this one", k.Signature.Name, from)
	}
	if arguments != len(k.Parameters) {
		return k.ArgError(-1, fmt.Errorf("wants %d arguments, got %d", len(k.Parameters), arguments))
	}
	w.Kernel, w.Request.Args = k, w.Block(k.ArgBytes)
	return nil
}

// Parameter returns one of the kernel's, and marks the holds from now on as its argument's.
func (w *Work) Parameter(index int) *launch.Parameter {
	w.argument = int32(index + 1)
	return &w.Kernel.Parameters[index]
}

var errNilBuffer = errclass.Invalid("got a nil or zero Buffer; check the error of the call that made it, or pass a plain nil for a null pointer")

// PackBuffer is PackArray for a Buffer. For a pointer, the commonest case, it does without an Operand.
func (w *Work) PackBuffer(p *launch.Parameter, b *Buffer) error {
	if p.Class != launch.ByPointer {
		return w.packBufferAsOperand(p, b)
	}
	if b == nil || b.Life == nil {
		return errNilBuffer
	}
	if err := p.StorePointer(w.Request.Args, b.Ptr, b.DType, stridedOrNil(&b.Layout, b.Contiguous)); err != nil {
		return err
	}
	if p.Writes && b.Owns {
		w.overwritten = b.Life.allocEvent
	}
	if b.Life.Dev != w.Queue.Dev {
		return w.UseReachable(b, p.Writes)
	}
	return w.Use(b, p.Writes)
}

func stridedOrNil(l *strides.Layout, contiguous bool) *strides.Layout {
	if contiguous {
		return nil
	}
	return l
}

func (w *Work) packBufferAsOperand(p *launch.Parameter, b *Buffer) error {
	if p.Class == launch.ByValue {
		return errclass.Invalid("wants a value, got a Buffer (%v)", b)
	}
	o, err := w.Queue.Dev.RecogniseBuffer(b)
	if err != nil {
		return err
	}
	return w.PackArray(p, &o)
}

// PackArray checks any array against a pointer or view parameter, and holds it. It does not change o.
func (w *Work) PackArray(p *launch.Parameter, o *Operand) (err error) {
	// Where const is unknown, a read-only array is taken on trust.
	writes := p.Writes && (!o.ReadOnly || p.Pointee.Kind != ctype.Opaque)
	if p.Class == launch.ByView {
		view := *o
		if o, err = &view, view.fitView(p, writes); err != nil {
			return err
		}
	}
	if o.Host == nil {
		err = store(w.Request.Args, p, o.Ptr, o.DType, &o.Layout, o.Contiguous)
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

func store(block []byte, p *launch.Parameter, ptr driver.Ptr, t *dtype.Type, l *strides.Layout, contiguous bool) error {
	if p.Class == launch.ByView {
		return p.StoreView(block, ptr, t, l)
	}
	return p.StorePointer(block, ptr, t, stridedOrNil(l, contiguous))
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

// Launch checks cfg, and enqueues the kernel with the arguments that were packed.
func (w *Work) Launch(cfg *launch.Config) error {
	w.argument = 0
	if k := w.Kernel; w.checkedKernel != k.ID || !w.checkedConfig.Equal(cfg) {
		w.checkedKernel = 0
		if empty, err := k.Configure(w.Queue.Dev.Ctx, &w.Queue.Dev.Properties, &w.Request, cfg); empty || err != nil {
			return k.launchError(err)
		}
		if w.Guarded() && launch.Repeatable(&w.Request) {
			w.checkedKernel, w.checkedConfig = k.ID, *cfg
		}
	}
	if w.listed && len(w.hostArgs) > 0 {
		return w.launchWithHostArrays()
	}
	if err := w.Prepare(); err != nil {
		return err
	}
	return w.Kernel.launchError(w.Target.Launch(&w.Request))
}

// A hostArgument is Go memory given to a pointer or a view. Its place in the block is filled in last.
type hostArgument struct {
	index int
	arrays.MirrorArg
}

func (w *Work) addHostArgument(p *launch.Parameter, o *Operand, writes bool) error {
	align, err := p.Accept(o.DType)
	mirrored := arrays.MirrorArg{Array: *o.Host, Write: writes, KeepStrides: p.Class == launch.ByView, Align: align}
	w.hostArgs = append(w.hostArgs, hostArgument{int(w.argument - 1), mirrored})
	return err
}

// launchWithHostArrays copies the Go memory in, runs the kernel, and copies back what it may have written.
func (w *Work) launchWithHostArrays() error {
	k, mirrored := w.Kernel, make([]arrays.MirrorArg, len(w.hostArgs))
	for i, h := range w.hostArgs {
		mirrored[i] = h.MirrorArg
	}
	plan, err := arrays.Mirror(mirrored)
	if refused := (*arrays.MirrorError)(nil); errors.As(err, &refused) {
		if refused.Other >= 0 {
			err = fmt.Errorf("with argument %d: %w", w.hostArgs[refused.Other].index, err)
		}
		return k.ArgError(w.hostArgs[refused.Index].index, err)
	} else if err != nil {
		return err
	}
	address, err := plan.Allocate(w.Scratch)
	if err != nil {
		return err
	}
	for i, h := range w.hostArgs {
		layout, ptr := h.Array.Layout, address(plan.Places[i].Offset)
		if layout.Strides = plan.Places[i].Strides; layout.Len() == 0 {
			ptr = 0
		}
		if err := store(w.Request.Args, &k.Parameters[h.index], ptr, h.Array.Type, &layout, true); err != nil {
			return k.ArgError(h.index, err)
		}
	}
	if err := w.Prepare(); err != nil {
		return err
	}
	stream := w.Queue.Driver
	return w.Blocking(func() error {
		if err := plan.In(func(offset int, src []byte) error { return stream.Upload(address(offset), src) }); err != nil {
			return err
		}
		if err := w.Target.Launch(&w.Request); err != nil {
			return k.launchError(err)
		}
		// Go memory changes only once the kernel is known not to have faulted.
		if err := stream.Sync(context.Background()); err != nil {
			return err
		}
		return plan.Out(func(dst []byte, offset int) error { return stream.Download(dst, address(offset)) })
	})
}
