package api_test

import (
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestLaunchTakesBuffersAndSlicesAlike(t *testing.T) {
	f := setUp(t)
	const n = 10_001
	x, y := randomFloats(1, n), randomFloats(2, n)
	want := make([]float32, n)
	for i := range want {
		want[i] = y[i] + 2*x[i]
	}
	pinned, managed := must(f.s.AllocPinned(cuda.Float32, n)), must(f.s.AllocManaged(cuda.Float32, n))
	f.ok(f.s.Copy(pinned, y), f.s.Copy(managed, y))
	for _, result := range []any{f.upload(y), pinned, managed, slices.Clone(y), foreign(f.upload(y))} {
		for _, input := range []any{f.upload(x), x} {
			f.ok(f.s.Copy(result, y), f.s.Launch(f.kernel("saxpy"), cuda.Cover(n), 2, input, result, n))
			require.Equal(t, want, read[float32](t, f.s, result), "%T += 2 * %T", result, input)
		}
	}
}

func TestScalarsReachTheKernelAsItsTypes(t *testing.T) {
	f := setUp(t)
	type celsius float64
	for _, c := range []struct {
		kernel    string
		arg, want any
	}{
		{"bool", true, []bool{true}},
		{"int8_t", -128, []int8{-128}},
		{"int16_t", uint8(200), []int16{200}},
		{"int", 3.0, []int32{3}},
		{"long long", math.MinInt64, []int64{math.MinInt64}},
		{"uint8_t", 255, []uint8{255}},
		{"uint16_t", int64(65535), []uint16{65535}},
		{"unsigned", 1 << 31, []uint32{1 << 31}},
		{"size_t", uint64(math.MaxUint64), []uint64{math.MaxUint64}},
		{"__half", 1.5, []cuda.Half{0x3E00}},
		{"__half", cuda.NewHalf(-2), []cuda.Half{0xC000}},
		{"__nv_bfloat16", 1.5, []cuda.BHalf{0x3FC0}},
		{"float", 2, []float32{2}},
		{"float", celsius(0.1), []float32{0.1}},
		{"double", float32(0.25), []float64{0.25}},
		{"float2", complex(1, -2), []complex64{1 - 2i}},
		{"float2", [2]float32{3, 4}, []complex64{3 + 4i}},
		{"double2", complex(0.1, 0.2), []complex128{0.1 + 0.2i}},
		{"Mode", 1, []int16{1}},
	} {
		out := f.upload(c.want)
		f.ok(f.s.Fill(must(out.View(cuda.Uint8)), 0x55), f.run(f.s, "echo<"+c.kernel+">", out, c.arg))
		assert.Equal(t, c.want, must(f.s.Download(out)), "%T for %s", c.arg, c.kernel)
	}
}

func TestStructsAndVectorsKeepTheDevicesLayout(t *testing.T) {
	f := setUp(t)
	type mixed struct {
		C int8
		D float64
	}
	out := make([]float64, 4)
	f.ok(f.run(f.s, "mixed", out, 7, 0.5, [4]int32{1, 2, 3, 4}, mixed{2, 0.25}))
	assert.Equal(t, []float64{7, 0.5, 4321, 2.25}, out)

	sum := make([]float32, 1)
	f.ok(f.run(f.s, "padded", sum, struct {
		i int32
		_ [12]byte
		v [4]float32
	}{i: 100, v: [4]float32{1, 2, 3, 4}}))
	assert.Equal(t, float32(141), sum[0])

	f.ok(f.run(f.s, "shifted", out, struct {
		A float32
		_ float32
		B complex64
		C float64
	}{A: 1, B: 2 + 3i, C: 4}))
	assert.Equal(t, 4321.0, out[0])

	data := f.upload([]float32{5, 6, 7})
	f.ok(f.run(f.s, "last_of", sum, struct {
		Data cuda.Ptr
		N    int32
	}{data.Ptr(), 3}), data.Close())
	assert.Equal(t, float32(7), sum[0])

	items := f.upload([]mixed{{0, 1}, {2, 10}, {3, 100}})
	f.ok(f.run(f.s, "total", items, 3))
	assert.Equal(t, []mixed{{0, 321}, {2, 10}, {3, 100}}, must(f.s.Download(items)))

	lanes := []float32{1, 2, 3, 4}
	f.ok(f.run(f.s, "lanes", lanes))
	assert.Equal(t, []float32{10, 2, 3, 4}, lanes)
}

func TestWrongArgumentsAreNamedAndNothingRuns(t *testing.T) {
	f := setUp(t)
	x, y := f.upload(repeat[float32](1, 8)), f.upload(repeat[float32](0, 8))
	closed := f.upload(repeat[float32](1, 8))
	readOnly := foreign(y)
	readOnly.ReadOnly = true
	tooLong := foreign(x)
	tooLong.Shape = []int{1 << 40}
	other := must(cuda.OpenCPU(nil))
	defer other.Close()
	elsewhere := must(other.Stream().Alloc(cuda.Float32, 8))
	f.ok(closed.Close())
	type unpadded struct {
		A float32
		B complex64
		C float64
	}
	for name, c := range map[string]struct {
		kernel string
		args   []any
		index  int
		says   []string
	}{
		"too few":        {"saxpy", []any{1, x, y}, -1, []string{"wants 4", "got 3", "const float* x"}},
		"too many":       {"saxpy", []any{1, x, y, 8, 9}, -1, []string{"got 5"}},
		"swapped":        {"saxpy", []any{1, x, 8, y}, 2, []string{"float* y", "int"}},
		"array as value": {"saxpy", []any{x, x, y, 8}, 0, []string{"float a", "Buffer"}},
		"slice as value": {"saxpy", []any{[]float32{1}, x, y, 8}, 0, []string{"[]float32"}},
		"string":         {"saxpy", []any{"2", x, y, 8}, 0, []string{"string"}},
		"nil value":      {"saxpy", []any{nil, x, y, 8}, 0, []string{"nil"}},
		"negative size":  {"saxpy", []any{1, x, y, -1}, 3, []string{" n)", "-1"}},
		"too large":      {"add", []any{x, x, y, 1 << 40}, 3, []string{"int n", "1099511627776"}},
		"fraction":       {"add", []any{x, x, y, 2.5}, 3, []string{"2.5"}},
		"element type":   {"saxpy", []any{1, f.upload([]float64{1}), y, 1}, 1, []string{"float64"}},
		"slice's type":   {"saxpy", []any{1, []int32{1}, y, 1}, 1, []string{"int32"}},
		"strided":        {"saxpy", []any{1, must(x.SliceAxis(0, 0, 8, 2)), y, 4}, 1, []string{"strided", "gocuda::view"}},
		"reversed":       {"saxpy", []any{1, foreign(must(x.SliceAxis(0, 0, 8, -1))), y, 8}, 1, []string{"strided"}},
		"misaligned":     {"lanes", []any{must(y.Slice(1, 5))}, 0, []string{"aligned to 16"}},
		"misaligned Ptr": {"lanes", []any{y.Ptr() + 4}, 0, []string{"aligned to 16"}},
		"closed":         {"saxpy", []any{1, closed, y, 8}, 1, []string{"closed"}},
		"nil Buffer":     {"saxpy", []any{1, (*cuda.Buffer)(nil), y, 8}, 1, []string{"nil"}},
		"nil Array":      {"saxpy", []any{1, (*foreignArray)(nil), y, 8}, 1, []string{"foreignArray"}},
		"read-only":      {"saxpy", []any{1, x, readOnly, 8}, 2, []string{"read-only"}},
		"integer":        {"saxpy", []any{1, uintptr(x.Ptr()), y, 8}, 1, []string{"cuda.Ptr"}},
		"wild address":   {"saxpy", []any{1, cuda.ArrayInterface{Ptr: 4096, DType: cuda.Float32}, y, 1}, 1, []string{"0x1000"}},
		"past the end":   {"saxpy", []any{1, tooLong, y, 8}, 1, []string{"allocation of"}},
		"another device": {"saxpy", []any{1, elsewhere, y, 8}, 1, []string{"another device"}},
		"same size":      {"shifted", []any{[]float64{0}, unpadded{}}, 1, []string{"Shifted s", "4"}},
		"wrong rank":     {"number", []any{y}, 0, []string{"rank 2"}},
		"view's type":    {"number", []any{[][]float64{{1}}}, 0, []string{"float64"}},
		"nil view":       {"number", []any{nil}, 0, []string{"rank 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			err := f.run(f.s, c.kernel, c.args...)
			var argErr *cuda.ArgError
			require.ErrorAs(t, err, &argErr)
			require.ErrorIs(t, err, cuda.ErrInvalid)
			assert.Equal(t, c.kernel, argErr.Kernel)
			assert.Equal(t, c.index, argErr.Index)
			for _, text := range append(c.says, c.kernel) {
				assert.ErrorContains(t, err, text)
			}
		})
	}
	require.ErrorIs(t, f.run(f.s, "saxpy", 1, closed, y, 8), cuda.ErrClosed)
	assert.Equal(t, repeat[float32](0, 8), read[float32](t, f.s, y))
	runtime.KeepAlive(x)
}

func TestNullPointers(t *testing.T) {
	f := setUp(t)
	for arg, want := range map[*[]any]int32{
		{nil}: 1, {cuda.Ptr(0)}: 1, {[]float32(nil)}: 1, {must(f.s.Alloc(cuda.Int8, 0, 5))}: 1, {f.upload([]bool{true})}: 0,
	} {
		out := []int32{-1}
		f.ok(f.run(f.s, "is_null", out, (*arg)[0]))
		assert.Equal(t, want, out[0], "%T", (*arg)[0])
	}
}

func TestGoMemoryOverlapsOnTheDeviceAsInGo(t *testing.T) {
	f := setUp(t)
	data, distance := []float32{1, 2, 3, 4, 5, 6}, []int64{0}
	f.ok(f.run(f.s, "difference", distance, data[1:4], data[3:]))
	assert.Equal(t, int64(2), distance[0])
	f.ok(f.s.Launch(f.kernel("saxpy"), cuda.Cover(6), 1, data, data, 6))
	assert.Equal(t, []float32{2, 4, 6, 8, 10, 12}, data)
	assert.Zero(t, f.dev.Stats())
}

func TestViewsCarryTheirStrides(t *testing.T) {
	f := setUp(t)
	m := f.upload(make([]float32, 12), 3, 4)
	corner := must(must(m.Transpose()).SliceAxis(0, 1, 4, -2)) // columns 3 and 1
	f.ok(f.s.Launch(f.kernel("number"), cuda.Cover2D(3, 2), corner))
	assert.Equal(t, []float32{0, 100, 0, 0, 0, 101, 0, 1, 0, 102, 0, 2}, read[float32](t, f.s, m))

	repeated := must(f.upload([]float32{1, 2}).Broadcast(3, 2))
	err := f.s.Launch(f.kernel("number"), cuda.Cover2D(2, 3), repeated)
	require.ErrorAs(t, err, new(*cuda.ArgError))
	require.ErrorContains(t, err, "several elements in one place")

	nested, rows := [][]float32{{1, 1}, {2, 2}}, [][2]float32{{1, 1}, {2, 2}}
	f.ok(f.s.Launch(f.kernel("number"), cuda.Cover2D(2, 2), nested), f.s.Launch(f.kernel("number"), cuda.Cover2D(2, 2), rows))
	assert.Equal(t, [][]float32{{1, 2}, {102, 103}}, nested)
	assert.Equal(t, [][2]float32{{1, 2}, {102, 103}}, rows)

	vectors := [][4]float32{{1, 0, 0, 2}, {10, 0, 0, 20}}
	for _, arg := range []any{vectors, f.upload(vectors), f.upload([]float32{1, 0, 0, 2, 10, 0, 0, 20}, 2, 4)} {
		sum := []float32{0}
		f.ok(f.run(f.s, "sum_lanes", sum, arg))
		assert.Equal(t, float32(33), sum[0])
	}
}

func TestLaunchConfigs(t *testing.T) {
	f := setUp(t)
	withBlock := cuda.Cover(65)
	withBlock.Block.X = 32
	for want, cfg := range map[[6]uint32]cuda.LaunchConfig{
		{3, 1, 1, 5, 1, 1}:   {Grid: cuda.Dim3{X: 3}, Block: cuda.Dim3{X: 5}},
		{1, 2, 3, 4, 5, 6}:   {Grid: cuda.Dim3{X: 1, Y: 2, Z: 3}, Block: cuda.Dim3{X: 4, Y: 5, Z: 6}},
		{2, 1, 1, 256, 1, 1}: cuda.Cover(257),
		{3, 1, 1, 32, 1, 1}:  withBlock,
		{2, 3, 1, 32, 8, 1}:  cuda.Cover2D(33, 17),
		{1, 2, 3, 32, 4, 2}:  cuda.Cover3D(1, 5, 5),
		{}:                   cuda.Cover2D(9, 0),
	} {
		var got [6]uint32
		f.ok(f.s.Launch(f.kernel("geometry"), cfg, got[:]))
		assert.Equal(t, want, got)
	}
	withGrid := cuda.Cover(1)
	withGrid.Grid.X = 1
	for says, cfg := range map[string]cuda.LaunchConfig{
		"Block is (0, 1, 1)":  {Grid: one.Grid},
		"Grid is (0, 1, 1)":   {Block: one.Block},
		"Grid is (1, -1, 1)":  {Grid: cuda.Dim3{X: 1, Y: -1}, Block: one.Block},
		"Grid is (4294967297": {Grid: cuda.Dim3{X: 1<<32 + 1}, Block: one.Block},
		"has 2048 threads":    {Grid: one.Grid, Block: cuda.Dim3{X: 64, Y: 32}},
		"SharedBytes is -1":   {Grid: one.Grid, Block: one.Block, SharedBytes: -1},
		"SharedBytes is 1048": {Grid: one.Grid, Block: one.Block, SharedBytes: 1 << 20},
		"Priority is 99":      {Grid: one.Grid, Block: one.Block, Priority: 99},
		"all its blocks":      {Grid: cuda.Dim3{X: 1 << 20}, Block: one.Block, Cooperative: true},
		"given -1":            cuda.Cover(-1),
		"Grid is (3602879":    cuda.Cover(math.MaxInt64),
		"also sets Grid":      withGrid,
	} {
		err := f.s.Launch(f.kernel("nothing"), cfg)
		require.ErrorIs(t, err, cuda.ErrInvalid)
		require.ErrorContains(t, err, says)
	}
}

func TestCoverRespectsLaunchBounds(t *testing.T) {
	f := setUp(t)
	threads := []uint32{0}
	f.ok(f.s.Launch(f.kernel("narrow"), cuda.Cover(1000), threads))
	assert.Equal(t, uint32(64), threads[0])
}

func TestLargeSharedMemoryNeedsNoOptingIn(t *testing.T) {
	f := setUp(t)
	for _, bytes := range []int{f.dev.Properties().MaxSharedBytesPerBlock, 4, 60 << 10} {
		cfg, out := one, []int32{0}
		cfg.SharedBytes = bytes
		f.ok(f.s.Launch(f.kernel("use_shared"), cfg, out, bytes/4))
		assert.EqualValues(t, bytes/4, out[0])
	}
}

func TestALaunchOfBuffersAllocatesNothing(t *testing.T) {
	f := setUp(t)
	needGPU(t, f.dev) // the CPU device queues a copy of each launch
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes pools drop things")
	}
	a, b, c, k := f.upload([]float32{1}), f.upload([]float32{2}), f.upload([]float32{0}), f.kernel("add")
	var err error
	assert.Zero(t, testing.AllocsPerRun(500, func() { err = f.s.Launch(k, cuda.Cover(1), a, b, c, 1) }))
	f.ok(err)
}

// Each call may land on another thread, and some goroutines begin with a launch.
func TestGoroutinesNeedNoThreadOfTheirOwn(t *testing.T) {
	f := setUp(t)
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	var wg sync.WaitGroup
	for i := range 64 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			assert.NoError(t, f.run(f.s, "nothing"))
			s := f.stream()
			for round := range 3 {
				x := must(s.Upload([]int32{int32(i)}))
				runtime.Gosched()
				assert.NoError(t, f.run(s, "bump", x, round))
				runtime.Gosched()
				assert.Equal(t, []int32{int32(i + round)}, must(s.Download(x)))
				assert.NoError(t, x.Close())
			}
			assert.NoError(t, s.Close())
		}()
	}
	wg.Wait()
	assert.Zero(t, f.dev.Stats())
}

// A repeated launch takes a shorter way, which must refuse and protect all the same.
func TestRepeatedLaunchesAreCheckedAsTheFirst(t *testing.T) {
	f := setUp(t)
	for range 50 {
		x, closed := f.upload([]int32{0}), make(chan error)
		f.ok(f.run(f.s, "bump", x, 1), f.run(f.s, "bump", x, 1))
		require.ErrorIs(t, f.run(f.s, "bump", x, 0.5), cuda.ErrInvalid)
		require.ErrorIs(t, f.run(f.s, "bump", must(x.View(cuda.Float32)), 1), cuda.ErrInvalid)
		require.ErrorIs(t, f.s.Launch(f.kernel("bump"), cuda.LaunchConfig{}, x, 1), cuda.ErrInvalid)
		go func() { closed <- x.Close() }()
		var err error
		for err == nil {
			err = f.run(f.s, "bump", x, 1)
		}
		require.ErrorIs(t, err, cuda.ErrClosed)
		y := f.upload([]int32{7}) // may have x's bytes
		f.ok(<-closed)
		require.Equal(t, int32(7), f.int32(y))
	}
}
