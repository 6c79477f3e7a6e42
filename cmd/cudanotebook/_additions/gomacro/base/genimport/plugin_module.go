package genimport

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// KernelModule is the directory of the module that this program was built from.
var KernelModule string

// preparePluginModule gives a new plugin's module the kernel's requirements, and fetches only what they lack.
func preparePluginModule(o *Output, dir string, packages []PackagePath, env []string) error {
	if err := inheritRequirements(dir); err != nil {
		return fmt.Errorf("%v; run cudanotebook again", err)
	}
	cmd := exec.Command(chooseGoCmd(), append([]string{"list", "-deps", "--"}, packagePathsToString(packages)...)...)
	var log bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%v\n%s", err, log.Bytes())
	}
	return nil
}

func inheritRequirements(dir string) error {
	own, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil {
		return err
	}
	kernels, err := os.ReadFile(filepath.Join(KernelModule, "go.mod"))
	if err != nil {
		return err
	}
	merged := string(own)
	for _, line := range strings.SplitAfter(string(kernels), "\n") {
		// An import by directory brings a replacement of its own.
		module, _, replaces := strings.Cut(line, " => ")
		if !strings.HasPrefix(line, "module ") && !(replaces && bytes.Contains(own, []byte(module+" => "))) {
			merged += line
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte(merged), 0o644); err != nil {
		return err
	}
	sums, err := os.ReadFile(filepath.Join(KernelModule, "go.sum"))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o644)
}
