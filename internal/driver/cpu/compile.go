package cpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
)

// Compile does three things at once: it compiles, checks the source with NVRTC, and builds the worker.
func (d *device) Compile(ctx context.Context, req object.Request) (driver.Module, error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	if err := compile.CheckTarget(req.Arch, req.Format); err != nil {
		return nil, err
	}
	unit, err := source.Prepare(req.Source)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", unit.Name, err)
	}
	workerProgram := inBackground(d.compiler.Worker)
	nvrtcCheck := inBackground(func() (bool, error) { return compile.Check(ctx, req.Source, req.NoCache) })

	compiled, err := d.compiler.Compile(ctx, unit, !req.NoCache)
	// Waiting even after a failure means that a caller who then exits leaves no compiler running.
	program, workerErr := workerProgram(ctx)
	accepted, refusal := nvrtcCheck(ctx)
	if accepted {
		err = blameHostCompiler(err, unit)
	}
	if errors.Is(err, errclass.ErrNotSupported) {
		return nil, err
	}
	if err := cmp.Or(refusal, err, workerErr); err != nil {
		return nil, err
	}
	w, err := d.startWorker(program)
	if err != nil {
		return nil, err
	}
	return d.load(w, compiled, unit.Name)
}

// blameHostCompiler is for a source that NVRTC accepts. It turns the host compiler's error at a line into ErrNotSupported.
// An error with no line, such as too much shared memory, stays: NVRTC's check stops before it would find that.
func blameHostCompiler(err error, unit *source.Unit) error {
	var refusal *errclass.CompileError
	if !errors.As(err, &refusal) || unit.Mentions("__GOCUDA_CPU__") ||
		!slices.ContainsFunc(refusal.Diagnostics, func(d errclass.Diagnostic) bool { return d.Severity == "error" && d.Line > 0 }) {
		return err
	}
	refusal.Hint = "NVRTC accepts this source, but the CPU device cannot compile it: use a GPU, or give an alternative under #ifdef __GOCUDA_CPU__"
	return errclass.Unsupported("%w", refusal)
}

func (d *device) Load(code *object.Code) (driver.Module, error) {
	if code.Source != nil {
		return d.Compile(context.Background(), object.Request{Source: *code.Source})
	}
	format := object.Format("object")
	if len(code.Images) > 0 {
		format = code.Images[0].Format
	}
	return nil, errclass.Unsupported("the CPU device runs source, and cannot run %s code that has none kept with it: compile the source on this device, or use a GPU", formatName(format))
}

func formatName(format object.Format) string {
	if format == object.PTX {
		return "PTX"
	}
	return string(format)
}

// inBackground starts f, and returns a function that waits for its result.
func inBackground[T any](f func() (T, error)) func(context.Context) (T, error) {
	var value T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = f()
	}()
	return func(ctx context.Context) (none T, _ error) {
		select {
		case <-done:
			return value, err
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}
