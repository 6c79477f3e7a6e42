package compile

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/object"
)

const storeValue = "\n__global__ void k(int *p) { *p = VALUE; }\n"

// TestMain doubles as a child process, which compiles its argument and reports what it took.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "compile" {
		os.Exit(m.Run())
	}
	start := time.Now()
	code, err := Compile(context.Background(), object.Request{Source: object.Source{Text: os.Args[2]}, Arch: "sm_80"}, 0)
	took := time.Since(start)
	if err != nil {
		fmt.Println(err)
		return
	}
	mapped, _ := os.ReadFile("/proc/self/maps")
	fmt.Printf("%d ns, kernels=%d loaded=%t\n", took, len(code.Images[0].Kernels), strings.Contains(string(mapped), "libnvrtc"))
}

func TestCacheAcrossProcesses(t *testing.T) {
	needNVRTC(t)
	t.Run("cold starts at once", func(t *testing.T) {
		outputs := make(chan string)
		for range 4 {
			go func() { outputs <- child(t, saxpy) }()
		}
		for range 4 {
			assert.Contains(t, <-outputs, "kernels=1")
		}
	})
	t.Chdir(t.TempDir())
	assert.Contains(t, child(t, saxpy), "kernels=1 loaded=false")

	entries, err := filepath.Glob(filepath.Join(os.Getenv("GOCUDA_CACHE"), "*", "*"))
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.NoError(t, os.Truncate(entries[0], 100))
	assert.Contains(t, child(t, saxpy), "kernels=1 loaded=true")
	assert.Contains(t, child(t, saxpy), "kernels=1 loaded=false")
}

func TestCacheFollowsHeaders(t *testing.T) {
	needNVRTC(t)
	for name, include := range map[string]string{
		"nested":      `#include "outer.h"`,
		"by a macro":  "#define NAME \"value.h\"\n#include NAME",
		"by pasting":  "#define STR(x) #x\n#define NAME(a, b) STR(a##b.h)\n#include NAME(val, ue)",
		"conditional": "#if __has_include(\"value.h\")\n#include \"value.h\"\n#endif",
	} {
		t.Run(name, func(t *testing.T) {
			first, second := t.TempDir(), t.TempDir()
			src := object.Source{Text: include + storeValue, IncludeDirs: []string{first, second}}
			write(t, second, "outer.h", "#include <value.h>")
			write(t, second, "value.h", "\ufeff#define VALUE 1001\r")
			assert.Equal(t, "1001", valueOf(t, src))
			write(t, second, "value.h", "\ufeff#define VALUE 1002\r")
			assert.Equal(t, "1002", valueOf(t, src), "edited, with the same size and time")
			write(t, first, "value.h", "#define VALUE 1003")
			assert.Equal(t, "1003", valueOf(t, src), "shadowed")
		})
	}
}

func TestMacrosNameHeadersByAnyPath(t *testing.T) {
	needNVRTC(t)
	root := t.TempDir()
	write(t, root, "inc/other.h", "")
	for i, name := range []string{`"./../value.h"`, `"../inc//../value.h"`, `"` + root + `/value.h"`, "STR(ROOT/value.h)"} {
		src := object.Source{
			Text:    "#define QUOTE(x) #x\n#define STR(x) QUOTE(x)\n#include NAME" + storeValue,
			Defines: map[string]string{"NAME": name}, IncludeDirs: []string{root + "/inc"},
		}
		if i == 3 {
			src.Defines["ROOT"] = root
		}
		for _, value := range []string{"1001", "1002"} {
			write(t, root, "value.h", "#define VALUE "+value)
			assert.Equal(t, value, valueOf(t, src), name)
		}
	}
}

func TestLineInformationFollowsTheDirectory(t *testing.T) {
	needNVRTC(t)
	for range 2 {
		dir, err := filepath.EvalSymlinks(t.TempDir())
		require.NoError(t, err)
		t.Chdir(dir)
		code, err := Compile(t.Context(), object.Request{Source: object.Source{Text: saxpy, Flags: []string{"-lineinfo"}}}, 0)
		require.NoError(t, err)
		assert.Contains(t, string(code.Images[0].Data), dir)
	}
}

func TestEveryHostMakesTheSameBytes(t *testing.T) {
	c := needNVRTC(t)
	if c.Version < 12090 {
		t.Skip("needs NVRTC 12.9")
	}
	compile := func() []byte {
		t.Chdir(t.TempDir())
		src := object.Source{Text: "namespace { __global__ void k(int *p) { *p = 1; } }"}
		code, err := Compile(t.Context(), object.Request{Source: src, NoCache: true}, 0)
		require.NoError(t, err)
		return code.Images[0].Data
	}
	want := compile()
	elsewhere := filepath.Join(t.TempDir(), "libnvrtc.so")
	require.NoError(t, os.Symlink(c.Path, elsewhere))
	t.Setenv("GOCUDA_NVRTC", elsewhere)
	assert.Equal(t, string(want), string(compile()))
}

func TestCacheFollowsNVIDIAHeaders(t *testing.T) {
	needNVRTC(t)
	dir := t.TempDir()
	write(t, dir, "cuda_runtime_api.h", "")
	write(t, dir, "part/outer.h", "#include \"inner.h\"\n#if __has_include(<added.h>)\n#include <added.h>\n#endif")
	write(t, dir, "part/inner.h", "#define VALUE 1001")
	src := object.Source{Text: "#include <part/outer.h>" + storeValue, IncludeDirs: []string{dir}}
	assert.Equal(t, "1001", valueOf(t, src))
	write(t, dir, "part/inner.h", "#define VALUE 1002")
	assert.Equal(t, "1002", valueOf(t, src))
	write(t, dir, "added.h", "#undef VALUE\n#define VALUE 1003")
	assert.Equal(t, "1003", valueOf(t, src))
}

func TestSameNameInTwoDirectories(t *testing.T) {
	needNVRTC(t)
	root := t.TempDir()
	write(t, root, "inc/a/use.h", "#include \"config.h\"\n#include \"../../common.h\"")
	write(t, root, "inc/a/config.h", "#define A 1000")
	write(t, root, "inc/config.h", "#define B 20\n#include \"../common.h\"")
	write(t, root, "common.h", "#pragma once\nconstexpr int C = 3;")
	write(t, root, "inc/first.h", "#define VALUE A + B + C")
	src := object.Source{Text: "#include <a/use.h>\n#include \"config.h\"" + storeValue, Flags: []string{"-I", root + "/inc", "-include", "first.h"}}
	assert.Equal(t, "1023", valueOf(t, src))

	code, err := Compile(t.Context(), object.Request{Source: src}, 0)
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(root))
	assert.Equal(t, "1023", valueOf(t, *code.Source), "the kept source stands alone")
}

func TestWorkingDirectoryIsNotSearched(t *testing.T) {
	needNVRTC(t)
	dir := t.TempDir()
	t.Chdir(dir)
	write(t, dir, "value.h", "#define VALUE 1001")
	assert.Contains(t, refusalOf(t, object.Source{Text: `#include "value.h"` + storeValue}).Hint, "value.h")
	assert.Equal(t, "1001", valueOf(t, object.Source{Text: `#include "value.h"` + storeValue, IncludeDirs: []string{"."}}))

	toolkit := t.TempDir()
	write(t, toolkit, "cuda_runtime_api.h", "")
	write(t, toolkit, "part/outer.h", `#include "inner.h"`)
	write(t, toolkit, "part/inner.h", "")
	src := object.Source{Text: "#include <part/outer.h>\n#include \"value.h\"" + storeValue, IncludeDirs: []string{toolkit}}
	assert.Contains(t, refusalOf(t, src).Hint, "value.h", "even where NVIDIA's headers include their neighbours")
}

func TestNoCacheAndSideEffects(t *testing.T) {
	needNVRTC(t)
	timings := filepath.Join(t.TempDir(), "timings.csv")
	for _, req := range []object.Request{
		{Source: object.Source{Text: saxpy}, NoCache: true},
		{Source: object.Source{Text: saxpy, Flags: []string{"--time=" + timings}}},
	} {
		_, err := Compile(t.Context(), req, 0)
		require.NoError(t, err)
	}
	require.NoError(t, checkError(t, object.Source{Text: saxpy}, true))
	assert.FileExists(t, timings)
	entries, err := os.ReadDir(os.Getenv("GOCUDA_CACHE"))
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestPrecompiledHeader(t *testing.T) {
	if needNVRTC(t).Version < 12080 {
		t.Skip("needs NVRTC 12.8")
	}
	file := filepath.Join(t.TempDir(), "math.pch")
	for _, step := range [][2]string{{"--create-pch=", "creating precompiled"}, {"--use-pch=", "using precompiled"}} {
		code, err := Compile(t.Context(), object.Request{Source: object.Source{Text: "#include <math.h>\n" + saxpy, Flags: []string{step[0] + file}}}, 0)
		require.NoError(t, err)
		assert.Contains(t, code.Log, step[1])
	}
}

func TestWheelInVirtualEnv(t *testing.T) {
	eachToolkit(t, func(t *testing.T, c *nvrtc.Compiler) {
		prefix := t.TempDir()
		dir := filepath.Join(prefix, "lib/python3.12/site-packages/nvidia", map[int]string{12: "cuda_nvrtc", 13: "cu13"}[c.Version/1000], "lib")
		require.NoError(t, os.MkdirAll(dir, 0o700))
		require.NoError(t, os.Symlink(c.Path, filepath.Join(dir, fmt.Sprint("libnvrtc.so.", c.Version/1000))))
		t.Setenv("GOCUDA_PATH", "")
		t.Setenv("VIRTUAL_ENV", prefix)
		assert.Contains(t, child(t, "#include <stdint.h>\n"+saxpy), "kernels=1")
	})
}

func BenchmarkWarmCacheInNewProcess(b *testing.B) {
	needNVRTC(b)
	for name, text := range map[string]string{"plain": saxpy, "fp16": "#include <cuda_fp16.h>\n" + saxpy} {
		b.Run(name, func(b *testing.B) {
			child(b, text)
			var total, took int
			for b.Loop() {
				_, err := fmt.Sscan(child(b, text), &took)
				require.NoError(b, err)
				total += took
			}
			b.ReportMetric(float64(total)/float64(b.N), "ns/op")
		})
	}
}

func child(t testing.TB, text string) string {
	self, err := os.Executable()
	var output []byte
	if err == nil {
		output, err = exec.Command(self, "compile", text).CombinedOutput()
	}
	if err != nil {
		t.Errorf("%v: %s", err, output)
	}
	return string(output)
}

// valueOf returns the constant that storeValue was compiled with.
func valueOf(t *testing.T, src object.Source) string {
	t.Helper()
	code, err := Compile(t.Context(), object.Request{Source: src}, 0)
	require.NoError(t, err)
	match := regexp.MustCompile(`, (10\d\d);`).FindSubmatch(code.Images[0].Data)
	require.NotNil(t, match, "%s", code.Images[0].Data)
	return string(match[1])
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	require.NoError(t, os.Chtimes(path, time.Unix(1e9, 0), time.Unix(1e9, 0)))
}
