// Package hostcc drives the host's C++ compiler: it builds the worker, and compiles CUDA source into an image.
// No shell is involved, and every result is kept in the disk cache.
package hostcc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/compile/diskcache"
	"github.com/gocudacore/cuda/internal/driver/cpu/worker"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Compiler is one installation of g++ or clang++. It is safe for concurrent use.
type Compiler struct {
	Path string
	// identity changes when the program does.
	identity []string
	probe    func() (dialect, error)

	mu     sync.Mutex
	worker []byte
}

type dialect struct {
	clang   bool
	version string
}

const advice = "install g++ 11 or clang++ 12 or later (apt install g++, dnf install gcc-c++), or name one in GOCUDA_CXX"

// compilers holds a *Compiler for each identity.
var compilers sync.Map

// Find returns the compiler that GOCUDA_CXX names, or else g++ or clang++. It runs nothing.
func Find() (*Compiler, error) {
	names := []string{"g++", "clang++", "c++"}
	chosen := os.Getenv("GOCUDA_CXX")
	if chosen != "" {
		names = []string{chosen}
	}
	for _, name := range names {
		if c := lookPath(name); c != nil {
			known, _ := compilers.LoadOrStore(strings.Join(c.identity, "\x00"), c)
			return known.(*Compiler), nil
		}
	}
	if chosen != "" {
		return nil, errclass.Unsupported("GOCUDA_CXX is %q, which is not a program: set it to the name or path of g++ or clang++, with no options", chosen)
	}
	return nil, errclass.Unsupported("the CPU device needs a C++ compiler, and neither g++ nor clang++ is on PATH: %s", advice)
}

func lookPath(name string) *Compiler {
	path, err := exec.LookPath(name)
	if err != nil {
		return nil
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	c := &Compiler{Path: path, identity: []string{path, runtime.GOARCH, fmt.Sprint(info.Size(), info.ModTime().UnixNano())}}
	c.probe = sync.OnceValues(c.readDialect)
	return c
}

// Version is as in "g++ 12.2.0".
func (c *Compiler) Version() (string, error) {
	d, err := c.probe()
	return d.version, err
}

// readDialect runs the compiler proper, which an installation of gcc alone lacks.
func (c *Compiler) readDialect() (dialect, error) {
	cmd := c.command(context.Background(), "", "-x", "c++", "-E", "-P", "-")
	cmd.Stdin = strings.NewReader("__clang_major__ __clang_minor__ __GNUC__ __GNUC_MINOR__\n")
	output, err := cmd.CombinedOutput()
	numbers := strings.Fields(string(output))
	if err != nil || len(numbers) < 4 {
		return dialect{}, errclass.Unsupported("%s cannot compile C++ (%v): %s\n%s", c.Path, err, advice, output)
	}
	numbers = numbers[len(numbers)-4:]
	d, name, oldest := dialect{clang: numbers[0] != "__clang_major__"}, "clang++", 12
	if !d.clang {
		numbers, name, oldest = numbers[2:], "g++", 11
	}
	d.version = fmt.Sprintf("%s %s.%s", name, numbers[0], numbers[1])
	var major int
	if _, err := fmt.Sscan(numbers[0], &major); err != nil || major < oldest {
		return d, errclass.Unsupported("%s is %s, which is too old for the CPU device: %s", c.Path, d.version, advice)
	}
	return d, nil
}

// command removes the environment variables that would change the result without changing the cache key.
func (c *Compiler) command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, args...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"CPATH", "CPLUS_INCLUDE_PATH", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"}, name)
	}), "LC_ALL=C")
	if dir != "" {
		cmd.Env = append(cmd.Env, "TMPDIR="+dir)
	}
	killChildrenOnCancel(cmd)
	return cmd
}

// errRefused means that the compiler ran and rejected its input. Its messages say why.
var errRefused = errors.New("the compiler failed")

// run adds the compiler's messages to log.
func (c *Compiler) run(ctx context.Context, dir string, log *bytes.Buffer, args ...string) error {
	cmd := c.command(ctx, dir, args...)
	cmd.Stdout, cmd.Stderr = log, log
	err := cmd.Run()
	var exit *exec.ExitError
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, &exit) && exit.Exited():
		return errRefused
	}
	return fmt.Errorf("running %s: %w", c.Path, err)
}

// Worker returns the worker's program.
func (c *Compiler) Worker() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.worker != nil {
		return c.worker, nil
	}
	flags := slices.Concat(fiberFlags(), []string{
		"-std=gnu++17", "-O2", "-pipe", "-w", "-fno-exceptions", "-fno-rtti", "-fno-strict-aliasing", "-fvisibility=hidden", "-U_FORTIFY_SOURCE",
		"-fPIE", "-pie", "-rdynamic", "-pthread", "-s", "src/worker.cc", "-o", "worker",
		"-nodefaultlibs", "-Wl,-z,now,--no-as-needed", "-lm", "-ldl", "-lpthread", "-lc", "-lgcc",
	})
	cache, key := diskcache.Default(), diskcache.NewKey(c.identity, flags, []string{sourcesDigest()})
	if program, ok := cache.Get(key); ok {
		c.worker = program
		return program, nil
	}
	if _, err := c.probe(); err != nil {
		return nil, err
	}
	var log bytes.Buffer
	err := inTempDir(func(dir string) (err error) {
		if err := os.CopyFS(dir, worker.Source); err != nil {
			return err
		}
		if err := c.run(context.Background(), dir, &log, flags...); err != nil {
			return err
		}
		c.worker, err = os.ReadFile(filepath.Join(dir, "worker"))
		return err
	})
	if errors.Is(err, errRefused) {
		return nil, errclass.Unsupported("%s cannot build the CPU device's worker; it needs the C library's headers and a linker:\n%s", c.Path, &log)
	} else if err != nil {
		return nil, fmt.Errorf("building the CPU device's worker: %w", err)
	}
	cache.Put(key, c.worker)
	return c.worker, nil
}

func inTempDir(f func(dir string) error) (err error) {
	dir, err := os.MkdirTemp("", "gocuda-")
	if err != nil {
		return fmt.Errorf("the CPU device needs a temporary directory, which TMPDIR can name: %w", err)
	}
	defer func() { err = multierr.Append(err, os.RemoveAll(dir)) }()
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	return f(absolute)
}

// eachFile visits the files under root, by their names within it.
func eachFile(fsys fs.FS, root string, visit func(name, text string)) {
	// An embedded file system cannot fail.
	_ = fs.WalkDir(fsys, root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text, _ := fs.ReadFile(fsys, name)
			visit(strings.TrimPrefix(name, root+"/"), string(text))
		}
		return err
	})
}
