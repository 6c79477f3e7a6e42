package api_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/compile/nvrtc"
)

const fusableSource = `__global__ void fusable(float *x, float a) { *x = *x * a + 1; }`

func TestCompileOptionsReachTheCompiler(t *testing.T) {
	needNVRTC(t)
	for _, c := range []struct {
		opts cuda.CompileOptions
		want string
	}{
		{cuda.CompileOptions{}, "fma.rn.f32"},
		{cuda.CompileOptions{NoFMA: true}, "mul.rn.f32"},
		{cuda.CompileOptions{FastMath: true}, "fma.rn.ftz.f32"},
		{cuda.CompileOptions{Flags: []string{"--ftz=true"}}, "fma.rn.ftz.f32"},
		{cuda.CompileOptions{LineInfo: true, Name: "mine.cu", MaxRegisters: 32}, "mine.cu"},
		{cuda.CompileOptions{Debug: true, LineInfo: true}, ".debug_info"},
		{cuda.CompileOptions{Arch: "sm_90a", Target: cuda.TargetPTX}, ".target sm_90a"},
		{cuda.CompileOptions{Standard: "c++20", Defines: map[string]string{"fusable": "named20"}}, "named20"},
	} {
		source := fusableSource
		if c.opts.Standard != "" {
			source += "static_assert(__cplusplus > 201703);"
		}
		code, err := cuda.Compile(source, &c.opts)
		require.NoError(t, err, c.want)
		require.Equal(t, cuda.TargetPTX, code.Images()[0].Target)
		assert.Contains(t, string(code.Images()[0].Data), c.want)
	}
}

func TestCompileRefusesBadOptions(t *testing.T) {
	needNVRTC(t)
	for want, opts := range map[string]cuda.CompileOptions{
		"not an architecture": {Arch: "hopper"},
		"real architecture":   {Target: cuda.TargetCubin},
		"the targets are":     {Target: "sass"},
		"MaxRegisters":        {MaxRegisters: -1},
		"std":                 {Standard: "c++99"},
		"--fast":              {Flags: []string{"--fast"}},
	} {
		_, err := cuda.Compile(fusableSource, &opts)
		require.ErrorIs(t, err, cuda.ErrInvalid, want)
		assert.Contains(t, err.Error(), want)
	}
	_, err := cuda.Compile(fusableSource, &cuda.CompileOptions{Arch: "sm_91"})
	require.ErrorIs(t, err, cuda.ErrNotSupported)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = cuda.CompileContext(ctx, fusableSource, nil)
	require.ErrorIs(t, err, context.Canceled)
}

func TestCompileErrorIsShortUnlessAsked(t *testing.T) {
	needNVRTC(t)
	_, err := cuda.Compile("__global__ void k() {\n e1();\n e2();\n e3();\n e4();\n}", &cuda.CompileOptions{Name: "100%.cu", Arch: "sm_80"})
	var refusal *cuda.CompileError
	require.ErrorAs(t, err, &refusal)
	assert.Len(t, refusal.Diagnostics, 4)
	assert.True(t, strings.HasPrefix(err.Error(), "100%.cu:2: error: identifier \"e1\" is undefined\n\te1();\n"), err)
	assert.NotContains(t, fmt.Sprint(err), "e4")
	assert.Contains(t, fmt.Sprint(err), "1 more")
	assert.Contains(t, fmt.Sprintf("%+v", err), "e4")
	assert.NotEmpty(t, new(cuda.CompileError).Error())
}

func TestHeadersFromEveryPlace(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "disk.h"), []byte("\ufeff// on disk\r#define DISK 3\r"), 0o600))
	dev := testDevice(t)
	prog, err := dev.Compile(`
#include <stdint.h>
#include "memory.h"
#include "lib/outer.h"
#include <disk.h>
__global__ void digits(int64_t *out) { *out = 100 * MEMORY + 10 * EMBEDDED + DISK; }`, &cuda.CompileOptions{
		Headers: map[string]string{"memory.h": "#define MEMORY 1"},
		HeaderFS: fstest.MapFS{
			"lib/outer.h": {Data: []byte(`#include "inner.h"`)}, "lib/inner.h": {Data: []byte("#define EMBEDDED 2")},
			"memory.h": {Data: []byte("#error hidden")},
		},
		IncludeDirs: []string{dir},
	})
	require.NoError(t, err)
	digits, err := prog.Kernel("digits")
	require.NoError(t, err)
	out := make([]int64, 1)
	require.NoError(t, dev.Stream().Launch(digits, cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 1}}, out))
	assert.Equal(t, []int64{123}, out)
}

func TestCUBAndCooperativeGroups(t *testing.T) {
	dev := testDevice(t)
	needGPU(t, dev)
	prog, err := dev.Compile(`
#include <cuda_runtime.h>
#include <stdint.h>
#include <cooperative_groups.h>
#include <cub/cub.cuh>
__global__ void scan(int32_t *x) {
	__shared__ cub::BlockScan<int32_t, 64>::TempStorage storage;
	int32_t &mine = x[cooperative_groups::this_thread_block().thread_rank()];
	cub::BlockScan<int32_t, 64>(storage).InclusiveSum(mine, mine);
}`, nil)
	require.NoError(t, err)
	scan, err := prog.Kernel("scan")
	require.NoError(t, err)
	x, want := make([]int32, 64), make([]int32, 64)
	for i := range int32(64) {
		x[i], want[i] = i, i*(i+1)/2
	}
	require.NoError(t, dev.Stream().Launch(scan, cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 64}}, x))
	assert.Equal(t, want, x)
}

func TestObjectCodeForSeveralArchitectures(t *testing.T) {
	needNVRTC(t)
	var codes []*cuda.ObjectCode
	for _, arch := range []string{"sm_80", "compute_75", "sm_80"} {
		codes = append(codes, mustCompile(t, "static __device__ int unused;\n"+fusableSource, cuda.CompileOptions{Name: "f.cu", Arch: arch}))
	}
	all, err := cuda.CombineObjectCode(codes...)
	require.NoError(t, err)
	data, err := all.MarshalBinary()
	require.NoError(t, err)
	var code cuda.ObjectCode
	require.NoError(t, code.UnmarshalBinary(data))
	assert.Equal(t, "f.cu", code.Name())
	assert.Equal(t, []string{"sm_80", "compute_75"}, code.Architectures())
	assert.Equal(t, []string{"fusable"}, code.KernelNames())
	assert.Equal(t, 1, strings.Count(code.Warnings(), "never referenced"))
	assert.True(t, code.HasSource())
	require.ErrorIs(t, code.UnmarshalBinary(data[:len(data)-1]), cuda.ErrInvalid)

	dev := testDevice(t)
	prog, err := dev.Load(&code)
	require.NoError(t, err)
	fusable, err := prog.Kernel("fusable")
	require.NoError(t, err)
	x := []float32{3}
	require.NoError(t, dev.Stream().Launch(fusable, cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 1}}, x, 2))
	assert.Equal(t, []float32{7}, x)

	_, err = cuda.CombineObjectCode(all, mustCompile(t, fusableSource, cuda.CompileOptions{}))
	require.ErrorContains(t, err, "different sources")
	data, err = mustCompile(t, fusableSource, cuda.CompileOptions{Arch: "sm_80", DropSource: true}).MarshalBinary()
	require.NoError(t, err)
	assert.NotContains(t, string(data), "*x * a")
}

func TestEmptyObjectCode(t *testing.T) {
	for _, code := range []*cuda.ObjectCode{nil, {}} {
		assert.Empty(t, code.Name()+code.Warnings())
		assert.Empty(t, code.Images())
		_, err := code.MarshalBinary()
		require.ErrorIs(t, err, cuda.ErrInvalid)
		_, err = cuda.CombineObjectCode(code)
		require.ErrorIs(t, err, cuda.ErrInvalid)
		_, err = cuda.Link([]*cuda.ObjectCode{code}, nil)
		require.ErrorIs(t, err, cuda.ErrInvalid)
	}
}

func TestDiagnose(t *testing.T) {
	t.Setenv("GOCUDA_NVRTC", "/absent/libnvrtc.so.13")
	t.Setenv("GOCUDA_CACHE", "off")
	report := cuda.Diagnose()
	for _, want := range []string{`GOCUDA_NVRTC="/absent/libnvrtc.so.13"`, "Driver\n", "nvJitLink", "cuBLAS", "NCCL", "CPU device\n", "Cache\n    off"} {
		assert.Contains(t, report, want)
	}
	t.Setenv("GOCUDA_NVRTC", "")
	assert.Contains(t, cuda.Diagnose(), needNVRTC(t).Path)
}

func needNVRTC(t *testing.T) *nvrtc.Compiler {
	t.Helper()
	c, err := nvrtc.Open(0)
	if err != nil {
		t.Skip(err)
	}
	return c
}

func mustCompile(t *testing.T, source string, opts cuda.CompileOptions) *cuda.ObjectCode {
	t.Helper()
	code, err := cuda.Compile(source, &opts)
	require.NoError(t, err)
	return code
}
