// Package gpu is the back end over NVIDIA's driver, which it opens at first use.
// It is the only code that knows a CUcontext.
package gpu
