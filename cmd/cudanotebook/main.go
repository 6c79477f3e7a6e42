// Cudanotebook builds gophernotes and registers it as a Jupyter kernel whose cells can import this module.
//
// Usage, in a checkout of the module or in a module that requires it:
//
//	go run github.com/gocudacore/cuda/cmd/cudanotebook [-prefix directory] [-name gocuda]
//
// Run it again after changing Go's version or moving the checkout. To uninstall, remove the directory that it prints.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("cudanotebook: ")
	prefix := flag.String("prefix", "", "install under this `directory`'s share/jupyter, such as an environment's, and not for the user")
	name := flag.String("name", "gocuda", "the kernel's `name` in Jupyter")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := install(*prefix, *name); err != nil {
		log.Fatal(err)
	}
}

func install(prefix, name string) error {
	if runtime.GOOS != "linux" {
		return errors.New("kernels run only on Linux; run Jupyter there, or in WSL")
	}
	dir, err := kernelDir(prefix, name)
	if err != nil {
		return err
	}
	program := filepath.Join(dir, "gophernotes")
	if err := build(program, filepath.Join(dir, "cudanotebook")); err != nil {
		return err
	}
	if err := register(program, name); err != nil {
		return err
	}
	log.Printf("installed the kernel %s in %s", name, dir)
	return nil
}

// kernelDir is where Jupyter looks for a kernel of that name.
func kernelDir(prefix, name string) (string, error) {
	if !regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`).MatchString(name) {
		return "", fmt.Errorf("-name is %q; want lower-case letters and digits, with . _ or - between them", name)
	}
	data := os.Getenv("JUPYTER_DATA_DIR")
	if prefix != "" {
		data = filepath.Join(prefix, "share", "jupyter")
	}
	if data == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; give -prefix", err)
		}
		data = filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "jupyter")
	}
	return filepath.Abs(filepath.Join(data, "kernels", name))
}

// register comes last, so that Jupyter never offers a kernel that failed to build.
func register(program, name string) error {
	spec, err := json.MarshalIndent(map[string]any{
		"argv":         []string{program, "{connection_file}"},
		"display_name": fmt.Sprintf("Go (%s)", name),
		"language":     "go",
	}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(filepath.Dir(program), "kernel.json"), append(spec, '\n'), 0o644)
}
