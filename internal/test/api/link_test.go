package api_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

const (
	linkCaller = `
extern __device__ int shifted(int);
template <typename T> __global__ void apply(const T *in, T *out) { out[threadIdx.x] = SCALE * shifted(in[threadIdx.x]); }`
	linkCallee = `
__device__ int shift = 1;
__device__ int shifted(int x) { return x + SCALE * shift; }`
)

func linkInputs(t *testing.T, target cuda.Target, arch string) []*cuda.ObjectCode {
	t.Helper()
	needNVRTC(t)
	if _, err := locate.Open(locate.NVJitLink); err != nil {
		t.Skip(err)
	}
	caller := cuda.CompileOptions{Name: "caller.cu", Target: target, Arch: arch, Relocatable: true}
	callee := caller
	caller.Defines, caller.Instantiate = map[string]string{"SCALE": "10"}, []string{"apply<int>"}
	callee.Name, callee.Defines = "callee.cu", map[string]string{"SCALE": "2"}
	return []*cuda.ObjectCode{mustCompile(t, linkCaller, caller), mustCompile(t, linkCallee, callee)}
}

func TestLinkedCodeRunsChecked(t *testing.T) {
	dev := testDevice(t)
	arch := "sm_90"
	if !dev.IsCPU() {
		arch = fmt.Sprintf("sm_%d%d", dev.Properties().Major, dev.Properties().Minor)
	}
	check := func(prog *cuda.Program, err error) {
		require.NoError(t, err)
		apply, err := prog.Kernel("apply<int>")
		require.NoError(t, err)
		shift, err := prog.Global("shift")
		require.NoError(t, err)
		require.NoError(t, dev.Stream().Fill(shift, 3))
		cfg, out := cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 3}}, make([]int32, 3)
		require.NoError(t, dev.Stream().Launch(apply, cfg, []int32{1, 2, 3}, out))
		assert.Equal(t, []int32{70, 80, 90}, out)
		require.ErrorIs(t, dev.Stream().Launch(apply, cfg, []float32{1, 2, 3}, out), cuda.ErrInvalid)
	}
	check(dev.Link(linkInputs(t, cuda.TargetLTOIR, ""), nil))
	check(dev.Link(linkInputs(t, cuda.TargetPTX, ""), nil))
	code, err := cuda.Link(linkInputs(t, cuda.TargetCubin, arch), &cuda.LinkOptions{Name: "both"})
	require.NoError(t, err)
	assert.Equal(t, "both", code.Name())
	assert.Equal(t, []string{arch}, code.Architectures())
	check(dev.Load(code))
}

func TestLinkTimeOptimisationInlines(t *testing.T) {
	code, err := cuda.Link(linkInputs(t, cuda.TargetLTOIR, ""), &cuda.LinkOptions{Target: cuda.TargetPTX, DropSource: true})
	require.NoError(t, err)
	assert.Contains(t, string(code.Images()[0].Data), ".entry")
	assert.NotContains(t, string(code.Images()[0].Data), "call.uni")
	assert.False(t, code.HasSource())
}

func TestLinkRefusals(t *testing.T) {
	codes := linkInputs(t, cuda.TargetCubin, "sm_90")
	var refusal *cuda.CompileError
	_, err := cuda.Link(codes[:1], nil)
	require.ErrorAs(t, err, &refusal)
	assert.Contains(t, err.Error(), "shifted")

	text := filepath.Join(t.TempDir(), "notes.o")
	require.NoError(t, os.WriteFile(text, []byte("text"), 0o600))
	for _, opts := range []cuda.LinkOptions{{Target: cuda.TargetPTX}, {Target: cuda.TargetLTOIR}, {Files: []string{text}}, {Files: []string{text + "x"}}, {MaxRegisters: -1}} {
		_, err = cuda.Link(codes, &opts)
		require.ErrorIs(t, err, cuda.ErrInvalid, opts)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = cuda.LinkContext(ctx, codes, nil)
	require.ErrorIs(t, err, context.Canceled)
}

func TestSourcesThatClashLinkOnlyForAGPU(t *testing.T) {
	codes := linkInputs(t, cuda.TargetCubin, "sm_90")
	codes = append(codes, mustCompile(t, "static __device__ float shift = 2;\n__global__ void other(float *x) { *x = shift; }",
		cuda.CompileOptions{Arch: "sm_90", Relocatable: true}))
	code, err := cuda.Link(codes, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"apply<int>", "other"}, code.KernelNames())
	assert.False(t, code.HasSource())
	if dev := testDevice(t); dev.IsCPU() {
		_, err = dev.Link(codes, nil)
		require.ErrorIs(t, err, cuda.ErrNotSupported)
		assert.Contains(t, err.Error(), "shift")
	}
}

func TestLinkWithDeviceRuntime(t *testing.T) {
	linkInputs(t, cuda.TargetCubin, "sm_90")
	archive := filepath.Join(filepath.Dir(needNVRTC(t).Path), "libcudadevrt.a")
	if _, err := os.Stat(archive); err != nil {
		t.Skip(err)
	}
	code, err := cuda.Link([]*cuda.ObjectCode{mustCompile(t, `
__global__ void child(int *x) { x[threadIdx.x] = threadIdx.x + 1; }
__global__ void parent(int *x) { child<<<1, 4>>>(x); }`, cuda.CompileOptions{Relocatable: true})},
		&cuda.LinkOptions{Arch: "sm_90", Files: []string{archive}})
	require.NoError(t, err)
	assert.Subset(t, code.KernelNames(), []string{"child", "parent"})
}
