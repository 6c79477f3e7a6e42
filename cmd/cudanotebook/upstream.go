package main

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const gomacroVersion = "v0.0.0-20240506194242-2ff796e3da10"

// additions are our own files for each upstream, which its edits call.
//
//go:embed all:_additions
var additions embed.FS

// An upstream is a module that is copied and changed before it is built.
type upstream struct {
	module, dir string
	edits       []edit
}

// An edit replaces text that its file has exactly once.
type edit struct{ file, old, new string }

var upstreams = []upstream{
	{"github.com/gopherdata/gophernotes@v0.7.5", "gophernotes", []edit{
		// This proxy does not match its interface, which the newer interpreter checks.
		{"x_package.go", "JSON_  func(interface{}) string", "JSON_  func(interface{}) map[string]interface{}"},
		{"x_package.go", "JSON() string", "JSON() map[string]interface{}"},
		{"kernel.go", "ir := interp.New()", "ir := newInterpreter()"},
		{"kernel.go", "kernel.autoRenderResults(", "kernel.renderResults("},
	}},
	{"github.com/cosmos72/gomacro@" + gomacroVersion, "gomacro", []edit{
		{"base/genimport/importer_load.go", ":= runGoGetIfNeeded(", ":= preparePluginModule("},
		// Tidying would fetch the dependencies of every dependency's tests.
		{"base/genimport/importer.go", "runGoModTidyIfNeeded(o, dir, env)", "_ = env"},
		// An import would list in its cell each generic function of the standard library that it skips.
		{"go/types/converter.go", `fmt.Printf("// warning: skipping`, `_ = fmt.Sprintf("// warning: skipping`},
		{"fast/statement.go", "defer tg2.glsDel()", "defer tg2.glsDel()\ndefer reportPanic()"},
		{"fast/compile.go", "env.CallDepth = caller.CallDepth + 1", "env.CallDepth = deeper(caller.CallDepth)"},
	}},
}

func (u upstream) copyTo(dir, from string) error {
	if err := os.CopyFS(dir, os.DirFS(from)); err != nil {
		return err
	}
	for _, e := range u.edits {
		if err := e.apply(dir); err != nil {
			return fmt.Errorf("changing %s: %w", u.module, err)
		}
	}
	ours, err := fs.Sub(additions, "_additions/"+u.dir)
	if err != nil {
		return err
	}
	return os.CopyFS(dir, ours)
}

func (e edit) apply(dir string) error {
	path := filepath.Join(dir, e.file)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if n := strings.Count(string(text), e.old); n != 1 {
		return fmt.Errorf("%s has %q %d times; want once", e.file, e.old, n)
	}
	return os.WriteFile(path, []byte(strings.Replace(string(text), e.old, e.new, 1)), 0o644)
}
