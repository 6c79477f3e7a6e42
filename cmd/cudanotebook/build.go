package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

const library = "github.com/gocudacore/cuda"

// The kernel's module is also the start of each plugin's, so what both link has one version.
// The interpreter predates go/types' aliases, and needs a newer x/tools than it asks for to read today's packages.
const goMod = `module github.com/gopherdata/gophernotes

go 1.25.0

godebug gotypesalias=0

require (
	github.com/cosmos72/gomacro ` + gomacroVersion + `
	github.com/go-zeromq/zmq4 v0.14.1
	github.com/gocudacore/cuda v0.0.0
	github.com/gofrs/uuid v4.2.0+incompatible
	golang.org/x/tools v0.46.0
)

replace github.com/cosmos72/gomacro => %q

replace github.com/gocudacore/cuda => %q
`

// A plugin opens only if it was built as the kernel was, so the kernel is told these too.
var settings = []string{"CGO_ENABLED=1", "GOFLAGS=-mod=mod -buildvcs=false", "GOWORK=off", "GOTOOLCHAIN=local"}

// build makes the kernel from sources that it puts in src, which the kernel goes on to need.
func build(program, src string) error {
	if v := version.Lang(toolchain()); v != "go1.25" && v != "go1.26" {
		return fmt.Errorf("gophernotes needs Go 1.25 or 1.26, and this is %s; run again with GOTOOLCHAIN=go1.26.8", toolchain())
	}
	checkout, err := findLibrary()
	if err != nil {
		return err
	}
	if err := os.RemoveAll(src); err != nil {
		return err
	}
	for _, u := range upstreams {
		from, err := download(u.module)
		if err == nil {
			err = u.copyTo(filepath.Join(src, u.dir), from)
		}
		if err != nil {
			return err
		}
	}
	kernel := filepath.Join(src, "gophernotes")
	err = errors.Join(
		os.WriteFile(filepath.Join(kernel, "go.mod"), fmt.Appendf(nil, goMod, filepath.Join(src, "gomacro"), checkout), 0o644),
		os.WriteFile(filepath.Join(kernel, "settings.txt"), []byte(strings.Join(settings, "\n")), 0o644))
	if err != nil {
		return err
	}
	log.Print("building gophernotes")
	if _, err := goCommand(kernel, settings, "build", "-o", program, "."); err != nil {
		return err
	}
	log.Printf("compiling %s, for a quick first import", checkout)
	return precompile(kernel)
}

// precompile does what importing the public packages will. That also fetches what they need, so that a notebook
// can import them offline.
func precompile(kernel string) error {
	listed, err := goCommand(kernel, settings, "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, library+"/...")
	if err != nil {
		return err
	}
	packages := slices.DeleteFunc(strings.Fields(listed), func(path string) bool {
		return strings.Contains(path+"/", "/internal/") || strings.Contains(path, "/examples/")
	})
	source := "package main\n"
	for _, path := range packages {
		source += fmt.Sprintf("import _ %q\n", path)
	}
	dir := filepath.Join(kernel, "precompile")
	if err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o644)); err != nil {
		return err
	}
	if _, err := goCommand(dir, settings, append([]string{"build"}, packages...)...); err != nil {
		return err
	}
	_, err = goCommand(dir, settings, "build", "-buildmode=plugin", "-o", os.DevNull)
	return err
}

// findLibrary returns the directory of the version that the current module uses, or else of the one that this
// command came from.
func findLibrary() (string, error) {
	dir, err := goCommand("", nil, "list", "-m", "-f", "{{.Dir}}", library)
	if dir = strings.TrimSuffix(dir, "\n"); err == nil && dir != "" {
		return dir, nil
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Sum != "" {
		return download(library + "@" + info.Main.Version)
	}
	return "", errors.Join(fmt.Errorf("run this in a checkout of %s, or in a module that requires it", library), err)
}

func download(module string) (dir string, err error) {
	text, err := goCommand(os.TempDir(), settings, "mod", "download", "-json", module)
	var answer struct{ Dir, Error string }
	if decodeErr := json.Unmarshal([]byte(text), &answer); answer.Error != "" {
		return "", fmt.Errorf("downloading %s", answer.Error)
	} else if err == nil {
		err = decodeErr
	}
	return answer.Dir, err
}

func toolchain() string {
	text, _ := goCommand(os.TempDir(), settings, "env", "GOVERSION")
	if words := strings.Fields(text); len(words) > 0 {
		return words[0]
	}
	return "missing from PATH"
}

func goCommand(dir string, env []string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(output), err
}
