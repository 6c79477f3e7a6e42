package link

import (
	"bytes"
	"context"
	"os"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/cubin"
)

// AddFiles reads objects and static libraries that nvcc made into the request.
func (req *Request) AddFiles(paths []string) (err error) {
	for _, path := range paths {
		in := Input{Name: path}
		if in.Data, err = os.ReadFile(path); err != nil {
			return errclass.Invalid("%w", err)
		}
		switch {
		case bytes.HasPrefix(in.Data, []byte("!<arch>\n")):
			in.Format = HostArchive
		case cubin.IsHostObject(in.Data):
			in.Format = HostObject
		default:
			return errclass.Invalid("%s is not a whole object file or static library; ParseObjectCode reads PTX, cubins and fatbins", path)
		}
		req.Extra = append(req.Extra, in)
	}
	return nil
}

// JoinSources returns the inputs' sources as one, for the CPU device, if they still compile that way.
func (req *Request) JoinSources(ctx context.Context) (*object.Source, error) {
	var sources []*object.Source
	for _, code := range req.Codes {
		sources = append(sources, code.Source)
	}
	const problem = "the CPU device compiles linked code as one source, "
	joined, ok := source.Join(req.Name, sources)
	if !ok || len(req.Extra) > 0 {
		return nil, errclass.Unsupported(problem + "so every input must have kept its own, and they must agree in their dialect, their headers and the macros that those see")
	}
	if _, err := compile.Check(ctx, *joined, req.NoCache); err != nil {
		return nil, errclass.Unsupported(problem+"and these cannot be joined: %w", err)
	}
	return joined, nil
}
