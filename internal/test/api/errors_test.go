package api_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/array"
)

func TestNestedCallsShareOnePrefix(t *testing.T) {
	f := setUp(t)
	x := f.upload([]int32{1})
	for want, body := range map[string]func(*cuda.Stream) error{
		"cuda: Capture: Fill: ": func(s *cuda.Stream) error { return s.Fill(x, 0.5) },
		"cuda: Capture: If: Parallel: Alloc: ": func(s *cuda.Stream) error {
			return s.If(x, func(s *cuda.Stream) error {
				return s.Parallel(func(s *cuda.Stream) error { return second(s.Alloc(cuda.Int32, -1)) })
			}, nil)
		},
		"cuda: Capture: step 3: Sync: ": func(s *cuda.Stream) error { return fmt.Errorf("step 3: %w", s.Sync()) },
		"cuda: Capture: Sync: ":         func(s *cuda.Stream) error { return errors.Join(s.Sync(), s.Fill(nil, 0), s.Sync()) },
		"cuda: Capture: array.Add: ":    func(s *cuda.Stream) error { return second(array.Add(s, nil, x, []int32{1})) },
	} {
		_, err := f.dev.Capture(body)
		require.ErrorIs(t, err, cuda.ErrInvalid, want)
		assert.True(t, strings.HasPrefix(err.Error(), want), err)
		assert.Equal(t, 1, strings.Count(err.Error(), "cuda: "), err)
	}
	_, err := f.dev.Capture(func(*cuda.Stream) error { return errors.New("cuda: 100% mine") })
	assert.EqualError(t, err, "cuda: Capture: cuda: 100% mine", "the user's own text stays as it is")
}

func TestCallsWithNoDeviceHaveThePrefixToo(t *testing.T) {
	for want, err := range map[string]error{
		"cuda: Compile: MaxRegisters is -1":             second(cuda.Compile("", &cuda.CompileOptions{MaxRegisters: -1})),
		"cuda: Link: no ObjectCode":                     second(cuda.Link(nil, nil)),
		"cuda: CombineObjectCode: ObjectCode 0 is nil":  second(cuda.CombineObjectCode(nil)),
		"cuda: ParseObjectCode: ":                       second(cuda.ParseObjectCode([]byte("?"))),
		"cuda: ObjectCode.MarshalBinary: ObjectCode 0 ": second(new(cuda.ObjectCode).MarshalBinary()),
		"cuda: DialPeer: the path is empty":             second(cuda.DialPeer(t.Context(), "", nil)),
		"cuda: ListenPeers: the path is empty":          second(cuda.ListenPeers("", nil)),
	} {
		require.ErrorIs(t, err, cuda.ErrInvalid, want)
		assert.True(t, strings.HasPrefix(err.Error(), want), err)
	}
}

func TestADevicesCompileErrorPrintsItsWholeLogWhenAsked(t *testing.T) {
	dev := testDevice(t)
	compile := func() error {
		return second(dev.Compile("__global__ void k() {\n e1();\n e2();\n e3();\n e4();\n}", nil))
	}
	nested := second(dev.Capture(func(*cuda.Stream) error { return fmt.Errorf("mine: %w", compile()) }))
	for prefix, err := range map[string]error{"cuda: Compile: ": compile(), "cuda: Capture: mine: Compile: ": nested} {
		var refusal *cuda.CompileError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, prefix+refusal.Error(), fmt.Sprint(err))
		assert.NotContains(t, fmt.Sprint(err), "e4")
		assert.Equal(t, prefix+fmt.Sprintf("%+v", refusal), fmt.Sprintf("%+v", err))
		assert.Contains(t, fmt.Sprintf("%+v", err), strings.TrimSpace(refusal.Log))
	}
}

func TestAUsersNilPointerErrorPrints(t *testing.T) {
	err := testDevice(t).Stream().Parallel(func(*cuda.Stream) error { return (*fs.PathError)(nil) })
	require.EqualError(t, err, "cuda: Parallel: <nil>")
	assert.Equal(t, "cuda: Parallel: <nil>", fmt.Sprintf("%+v", err))
}

func TestErrorsOfDeeplyNestedCallsPrint(t *testing.T) {
	const depth = 30
	var nest func(s *cuda.Stream, left int) error
	nest = func(s *cuda.Stream, left int) error {
		if left == 0 {
			return s.Fill(nil, 0)
		}
		return s.Parallel(func(s *cuda.Stream) error { return errors.Join(nest(s, left-1)) })
	}
	err := nest(testDevice(t).Stream(), depth)
	require.ErrorContains(t, err, "cuda: "+strings.Repeat("Parallel: ", depth)+"Fill: ")
	assert.Equal(t, err.Error(), fmt.Sprintf("%+v", err))
}
