package disturb

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gocudacore/cuda"
)

// The first three close what they make. The rest use an object once, and leave it to the garbage collector.
var all = []Disturbance{
	{"compile", 250 * time.Millisecond, compileNewSource},
	{"streams", 2 * time.Millisecond, useStreams(1)},
	{"bursts", time.Second, useStreams(300)},
	{"buffers", 5 * time.Millisecond, dropBuffer((*cuda.Stream).Alloc)},
	{"pinned", 50 * time.Millisecond, dropBuffer((*cuda.Stream).AllocPinned)},
	{"managed", 50 * time.Millisecond, dropBuffer((*cuda.Stream).AllocManaged)},
	{"programs", 200 * time.Millisecond, dropProgram("")},
	{"printing", 500 * time.Millisecond, dropProgram(`printf("%s", "");`)}, // It keeps the report readable.
	{"pools", 100 * time.Millisecond, dropPool},
	{"graphs", 100 * time.Millisecond, dropGraph},
	{"events", 2 * time.Millisecond, dropEvent},
	{"textures", 50 * time.Millisecond, dropTexture},
}

// compileNewSource has a source that the driver's own cache has not seen either.
func compileNewSource(s *cuda.Stream, _ int) error {
	program, err := compileAndRun(s, rand.Int32(), "", &cuda.CompileOptions{NoCache: true})
	return errors.Join(err, cuda.Close(program))
}

func dropProgram(statement string) func(*cuda.Stream, int) error {
	return func(s *cuda.Stream, _ int) error {
		_, err := compileAndRun(s, 1, statement, nil)
		return err
	}
}

// compileAndRun checks a kernel that runs statement and stores value.
func compileAndRun(s *cuda.Stream, value int32, statement string, opts *cuda.CompileOptions) (*cuda.Program, error) {
	program, err := s.Device().Compile(fmt.Sprintf("__global__ void store(int *x) { %s *x = %d; }", statement, value), opts)
	if err != nil {
		return nil, err
	}
	store, err := program.Kernel("store")
	if err != nil {
		return program, err
	}
	stored := []int32{-1}
	if err = s.Launch(store, cuda.Blocks(1, 1), stored); err == nil && stored[0] != value {
		err = fmt.Errorf("a kernel stored %d, want %d", stored[0], value)
	}
	return program, err
}

// useStreams has count streams open at once, and gives each a little work.
func useStreams(count int) func(*cuda.Stream, int) error {
	return func(own *cuda.Stream, _ int) (err error) {
		var opened []*cuda.Stream
		defer func() {
			for _, s := range opened {
				err = errors.Join(err, s.Sync(), s.Close())
			}
		}()
		for range count {
			s, err := own.Device().NewStream(nil)
			if err != nil {
				return err
			}
			opened = append(opened, s)
			b, err := s.Alloc(cuda.Int32, 256)
			if err != nil {
				return err
			}
			if err := errors.Join(s.Fill(b, 1), b.Close()); err != nil {
				return err
			}
		}
		return nil
	}
}

// dropBuffer takes 1 MiB, and now and then 32 MiB, as large blocks are allocated and freed in other ways.
func dropBuffer(alloc func(*cuda.Stream, cuda.DType, ...int) (*cuda.Buffer, error)) func(*cuda.Stream, int) error {
	return func(s *cuda.Stream, n int) error {
		bytes := 1 << 20
		if n%32 == 31 {
			bytes = 32 << 20
		}
		b, err := alloc(s, cuda.Uint8, bytes)
		if err != nil {
			return err
		}
		return s.Fill(b, 1)
	}
}

func dropPool(s *cuda.Stream, _ int) error {
	pool, err := s.Device().NewPool(nil)
	if err != nil {
		return err
	}
	b, err := s.AllocFrom(pool, cuda.Int32, 256)
	if err != nil {
		return err
	}
	return s.Fill(b, 1)
}

// dropGraph runs a loop of one pass, inside an If.
func dropGraph(s *cuda.Stream, _ int) error {
	flag, err := s.Upload([]int32{1})
	if err != nil {
		return err
	}
	reset := func(s *cuda.Stream) error { return s.Fill(flag, 0) }
	loop := func(s *cuda.Stream) error { return s.While(flag, reset) }
	graph, err := s.Device().Capture(func(s *cuda.Stream) error { return s.If(flag, loop, nil) })
	if err != nil {
		return err
	}
	return s.LaunchGraph(graph)
}

func dropEvent(s *cuda.Stream, _ int) error {
	_, err := s.Record(nil)
	return err
}

func dropTexture(s *cuda.Stream, _ int) error {
	const side = 256
	array, err := s.Device().NewTextureArray(cuda.Float32, nil, side, side)
	if err != nil {
		return err
	}
	if err := s.CopyToTextureArray(array, make([]float32, side*side)); err != nil {
		return err
	}
	_, err = array.NewTexture(nil)
	return err
}
