package main

import (
	_ "embed"
	"fmt"
	"go/build"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/cosmos72/gomacro/base/genimport"
	"github.com/cosmos72/gomacro/base/paths"
	interp "github.com/cosmos72/gomacro/fast"
	"github.com/cosmos72/gomacro/imports"
)

//go:embed settings.txt
var settings string

func newInterpreter() *interp.Interp {
	if err := prepareImports(); err != nil {
		log.Fatal(err)
	}
	log.SetOutput(currentStderr{})
	replaceExits()
	ir := interp.New()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	go func() {
		for s := range interrupts {
			ir.Interrupt(s)
		}
	}()
	return ir
}

// prepareImports has plugins built by the toolchain, and with the settings, that this program was.
func prepareImports() error {
	path := filepath.Join(build.Default.GOROOT, "bin") + string(filepath.ListSeparator) + os.Getenv("PATH")
	for _, setting := range append(strings.Split(settings, "\n"), "PATH="+path) {
		name, value, _ := strings.Cut(setting, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	genimport.KernelModule = filepath.Join(filepath.Dir(program), "cudanotebook", "gophernotes")

	// The interpreter clears the directory that it builds in, so each running kernel has its own.
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	plugins := filepath.Join(cache, "gocuda-notebook")
	earlier, _ := os.ReadDir(plugins)
	for _, dir := range earlier {
		if _, err := os.Stat(filepath.Join("/proc", dir.Name())); os.IsNotExist(err) {
			os.RemoveAll(filepath.Join(plugins, dir.Name())) // the next kernel will try again
		}
	}
	paths.GoSrcDir = filepath.Join(plugins, strconv.Itoa(os.Getpid()))
	return nil
}

// replaceExits has code that was pasted from a program end its cell, and not the notebook.
func replaceExits() {
	imports.Packages["os"].Binds["Exit"] = reflect.ValueOf(func(code int) { panic(fmt.Errorf("os.Exit(%d)", code)) })
	binds := imports.Packages["log"].Binds
	binds["Fatal"] = reflect.ValueOf(func(v ...any) { panic(fmt.Sprint(v...)) })
	binds["Fatalln"] = reflect.ValueOf(func(v ...any) { panic(fmt.Sprintln(v...)) })
	binds["Fatalf"] = reflect.ValueOf(func(format string, v ...any) { panic(fmt.Sprintf(format, v...)) })
}

// currentStderr is the running cell's.
type currentStderr struct{}

func (currentStderr) Write(text []byte) (int, error) { return os.Stderr.Write(text) }
