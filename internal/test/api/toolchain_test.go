package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestPTXAndTheCubinLinkedFromItBothRun(t *testing.T) {
	needNVRTC(t)
	dev := testDevice(t)
	ptx := must(cuda.Compile(fusableSource, &cuda.CompileOptions{Name: "mine.cu", Target: cuda.TargetPTX}))
	codes := []*cuda.ObjectCode{ptx}
	if !dev.IsCPU() {
		p := dev.Properties()
		cubin := must(cuda.Link(codes, &cuda.LinkOptions{Arch: fmt.Sprintf("sm_%d%d", p.Major, p.Minor)}))
		assert.Equal(t, cuda.TargetCubin, cubin.Images()[0].Target)
		codes = append(codes, cubin)
	}
	for _, code := range codes {
		assert.Equal(t, "mine.cu", code.Name())
		x := []float32{3}
		require.NoError(t, dev.Stream().Launch(must(must(dev.Load(code)).Kernel("fusable")), one, x, 2))
		assert.Equal(t, []float32{7}, x)
	}
}

func TestNVRTCsOtherOptionsPassThrough(t *testing.T) {
	needNVRTC(t)
	for _, flags := range []string{
		"--prec-sqrt=false --prec-div=false --extra-device-vectorization --restrict",
		"--dopt=on --device-debug",
		"--ptxas-options=-O1 --split-compile=2",
		"--undefine-macro=NDEBUG --builtin-move-forward=false --builtin-initializer-list=false",
		"--device-as-default-execution-space --device-int128",
		"--disable-warnings --optimization-info=inline --no-display-error-number --brief-diagnostics=true",
		"--diag-error=1000 --diag-suppress=177 --diag-warn=550",
		"--extensible-whole-program --no-source-include",
		"--minimal",
	} {
		code, err := cuda.Compile(fusableSource, &cuda.CompileOptions{Arch: "sm_80", Flags: strings.Fields(flags)})
		require.NoError(t, err, flags)
		assert.Equal(t, []string{"fusable"}, code.KernelNames(), flags)
	}
}

func TestWhatIsNotSourceOrCodeIsRefused(t *testing.T) {
	_, err := testDevice(t).Compile("\x7fELF\x02\x00\x00", nil)
	require.Error(t, err)
	_, err = cuda.ParseObjectCode([]byte("define void @kernel() { ret void }"))
	require.ErrorIs(t, err, cuda.ErrInvalid)
	require.ErrorContains(t, err, "PTX")
}

func TestPTXNewerThanTheDriverSaysSo(t *testing.T) {
	dev := testDevice(t)
	needGPU(t, dev)
	_, err := dev.Load(must(cuda.ParseObjectCode([]byte(".version 9.9\n.target sm_50\n.address_size 64\n.visible .entry k() { ret; }\n"))))
	require.ErrorIs(t, err, cuda.ErrNotSupported)
	require.ErrorContains(t, err, "newer than this driver")
}
