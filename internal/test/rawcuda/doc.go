// Package rawcuda calls the driver as a C program would, with none of package cuda's code in between.
// It plays the other library in tests, and the floor in benchmarks. It needs Linux and cgo, and an open GPU.
package rawcuda
