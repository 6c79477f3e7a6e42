// The test generates this program's wrappers, runs it and compares what it prints.
package main

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/gocudacore/cuda"
)

func main() {
	dev := must(cuda.OpenDefault(nil))
	defer dev.Close()
	k, s := must(LoadKernels(dev)), dev.Stream()
	threads := func(n int) cuda.LaunchConfig {
		return cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: n}}
	}

	size := must(AllocInt32(s))
	records := must(UploadRecord(s, []Record{{Tag: 1}, {Tag: 2, Wide: [4]int32{3: 10}}}))
	by := Record{
		Tag: 3, Pair: [2]float32{0, 1.5}, Inner: [2]Inner{1: {D: 2.5}}, Type: true, Target: size.Ptr(),
		Word: Word{Bytes: [4]byte{5}}, Mode: 200, Wide: [4]int32{3: 100},
	}
	check(k.Bump(s, threads(2), records, by, Empty{}, Word{Bytes: [4]byte{0, 1}}))
	r := must(records.Download(s))[1]
	fmt.Println("record", r.Tag, r.Pair, r.Inner[1].D, r.Type, r.Mode, r.Wide, must(size.Download(s))[0] == int32(unsafe.Sizeof(r)))

	x := Float32Slice{1, 2}
	check(k.MathScaleFloat(s, threads(2), x, 2))
	i, d := Int32Slice{4}, Float64Slice{0.25}
	check(k.TwiceIntPtr(s, threads(1), i))
	check(k.TwiceDoublePtr(s, threads(1), d))
	fmt.Println("names", x, i, d)

	check(k.Close2(s, threads(1), nil, i, 200, 0))
	sums := make(Float32Slice, 2)
	check(k.RowSums(s, threads(2), Float32Slice2D{{1, 2, 3}, {4, 5, 6}}, sums))
	z, v, h := Complex64Slice{1 + 2i}, must(UploadFloat32x4(s, [][4]float32{{0, 0, 0, 3}})), must(AllocHalf(s, 1))
	check(k.Mixed(s, threads(1), z, v, h, 0.5))
	fmt.Printf("arrays %v %v %v %v %#x\n", i, sums, z, must(v.Download(s)), uint16(must(h.Download(s))[0]))

	for _, err := range []error{
		k.TwiceIntPtr(s, threads(1), Int32Buffer{Buffer: v.Buffer}),
		k.TuringOnly(s, threads(1)),
		new(Kernels).TwiceIntPtr(s, threads(1), i),
	} {
		fmt.Println("refused", errors.Is(err, cuda.ErrInvalid))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
