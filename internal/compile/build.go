package compile

import (
	"context"
	"errors"
	"fmt"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/compile/slots"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/signature"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

var nvrtcSlots = slots.ForHost()

// build runs NVRTC.
func (j job) build(ctx context.Context) (*result, error) {
	c, t, err := j.chooseCompiler()
	if err != nil {
		return nil, err
	}
	if j.needsToolkit() {
		j.headerDirs = locate.Headers(c.Path, c.Version/1000)
	}
	// Stamps come first, so that a header edited meanwhile makes the entry a miss.
	found := j.scanHeaders(c.Path)
	j.relativeIncludes = found.relativeIncludes
	res := &result{compilerVersion: c.Version, stamps: found.stamps, untracked: found.absolute || found.relativeIncludes && j.unit.Open}

	debug := make(chan *nvrtc.Output, 1)
	if !j.checkOnly {
		go func() {
			out, _ := inSlot(ctx, c, j.debugJob(c, t)) // Without it, signatures come from the real image.
			debug <- out
		}()
	}
	out, err := inSlot(ctx, c, j.nvrtcJob(c, t))
	if refusal := (*errclass.CompileError)(nil); errors.As(err, &refusal) {
		return nil, j.explain(withoutNoise(refusal.Log), c)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", j.unit.Name, err)
	}
	if j.checkOnly {
		return res, nil
	}
	if len(out.Data) == 0 {
		return nil, errclass.Invalid("%s: %s gave no %s with the options %q", j.unit.Name, c, t.format, j.unit.Flags)
	}
	out.Log = withoutNoise(out.Log)
	debugOut := <-debug
	j.countPrintf(ctx, c, t, out, debugOut)
	if err := ctx.Err(); err != nil { // The debug or the counting build may be missing, so this must not be cached.
		return nil, err
	}
	image := object.Image{Format: t.format, Arch: t.name(), Data: out.Data}
	if err := addSignatures(&image, debugOut); err != nil {
		return nil, fmt.Errorf("%s: reading the output of %s: %w", j.unit.Name, c, err)
	}
	for i, symbol := range out.Symbols {
		signature.AddAliases(&image, symbol, j.unit.Instantiate[i])
	}
	if j.target.arch != 0 && t.arch != j.target.arch {
		out.Log += fmt.Sprintf("warning: %s does not know %s, so this is PTX for %s, which the driver compiles on loading\n", c, j.target.name(), t.name())
	}
	res.code = &object.Code{Name: j.unit.Name, Images: []object.Image{image}, Log: out.Log}
	return res, nil
}

// chooseCompiler goes back one release for a GPU that the first choice has dropped.
func (j job) chooseCompiler() (*nvrtc.Compiler, target, error) {
	c, err := nvrtc.Open(j.driverVersion)
	if err != nil {
		return nil, target{}, err
	}
	if j.target.arch != 0 && j.target.arch < c.Archs[0] {
		if older, err := nvrtc.Open(c.Version/1000*1000 - 10); err == nil {
			c = older
		}
	}
	t, err := j.target.fit(c)
	return c, t, err
}

func inSlot(ctx context.Context, c *nvrtc.Compiler, job nvrtc.Job) (*nvrtc.Output, error) {
	release, err := nvrtcSlots.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return c.Compile(ctx, job)
}

// addSignatures takes types from the debug build, where there is one and it agrees with the image.
func addSignatures(image *object.Image, debug *nvrtc.Output) (err error) {
	if image.Format != object.LTOIR {
		if image.Kernels, image.Globals, err = signature.FromImage(image.Format, image.Data); err != nil {
			return err
		}
	}
	if debug == nil {
		return nil
	}
	if image.Format == object.LTOIR { // LTO-IR cannot be read, so the debug build gives all.
		image.Kernels, image.Globals, _ = signature.FromImage(object.Cubin, debug.Data)
	}
	if kernels, globals, err := signature.FromDebug(debug.Data); err == nil {
		image.Kernels, image.Globals = signature.Merge(image.Kernels, image.Globals, kernels, globals)
	}
	return nil
}
