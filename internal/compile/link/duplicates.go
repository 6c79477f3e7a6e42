package link

import (
	"fmt"
	"regexp"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/cubin"
	"github.com/gocudacore/cuda/internal/object/signature"
)

// checkDuplicates refuses a name that two cubins or PTX modules define. nvJitLink only writes that to standard
// error, and then reports success.
func (job Job) checkDuplicates() error {
	definedIn := map[string]int{}
	for i, in := range job.Inputs {
		for _, symbol := range definitions(in.Image) {
			if first, ok := definedIn[symbol]; ok && first != i {
				return &errclass.CompileError{Log: fmt.Sprintf("error: %s is defined in both %s (input %d) and %s (input %d)\n",
					signature.SourceName(symbol), job.Inputs[first].Name, first, in.Name, i)}
			}
			definedIn[symbol] = i
		}
	}
	return nil
}

func definitions(image object.Image) []string {
	var symbols []string
	switch image.Format {
	case object.Cubin:
		if f, err := cubin.Parse(image.Data); err == nil {
			symbols = f.Definitions()
		}
	case object.PTX:
		// After .visible come attributes, alignments and a function's result, and then the name.
		visible := regexp.MustCompile(`(?m)^\.visible(?:\s|\.\w+|\d+|\([^)]*\))+([A-Za-z_$][\w$]*)`)
		for _, match := range visible.FindAllSubmatch(image.Data, -1) {
			symbols = append(symbols, string(match[1]))
		}
	}
	return symbols
}
