// Package locate finds NVIDIA's libraries and headers, however they were installed. It never looks in the
// working directory.
package locate

import "fmt"

// A Component is one of NVIDIA's libraries.
type Component struct {
	Name string
	// override names the variable that can give its exact file.
	override string
	// sonames are in order of preference.
	sonames []soname
	// wheel is its directory under site-packages/nvidia, where it has one of its own.
	wheel        string
	conda        string
	pip12, pip13 string
}

type soname struct {
	file string
	// release is the major version of CUDA that ships it, or 0 where several do.
	release int
}

// The libraries that can be opened.
var (
	NVRTC = &Component{
		Name: "NVRTC", override: "GOCUDA_NVRTC", sonames: []soname{{"libnvrtc.so.13", 13}, {"libnvrtc.so.12", 12}},
		wheel: "cuda_nvrtc", conda: "cuda-nvrtc", pip12: "nvidia-cuda-nvrtc-cu12", pip13: "nvidia-cuda-nvrtc",
	}
	NVJitLink = &Component{
		Name: "nvJitLink", sonames: []soname{{"libnvJitLink.so.13", 13}, {"libnvJitLink.so.12", 12}},
		wheel: "nvjitlink", conda: "libnvjitlink", pip12: "nvidia-nvjitlink-cu12", pip13: "nvidia-nvjitlink",
	}
	CuBLAS = &Component{
		Name: "cuBLAS", sonames: []soname{{"libcublas.so.13", 13}, {"libcublas.so.12", 12}},
		wheel: "cublas", conda: "libcublas", pip12: "nvidia-cublas-cu12", pip13: "nvidia-cublas",
	}
	CuSOLVER = &Component{
		Name: "cuSOLVER", sonames: []soname{{"libcusolver.so.12", 13}, {"libcusolver.so.11", 12}},
		wheel: "cusolver", conda: "libcusolver", pip12: "nvidia-cusolver-cu12", pip13: "nvidia-cusolver",
	}
	CuFFT = &Component{
		Name: "cuFFT", sonames: []soname{{"libcufft.so.12", 13}, {"libcufft.so.11", 12}},
		wheel: "cufft", conda: "libcufft", pip12: "nvidia-cufft-cu12", pip13: "nvidia-cufft",
	}
	CuRAND = &Component{
		Name: "cuRAND", sonames: []soname{{"libcurand.so.10", 0}},
		wheel: "curand", conda: "libcurand", pip12: "nvidia-curand-cu12", pip13: "nvidia-curand",
	}
	NCCL = &Component{
		Name: "NCCL", sonames: []soname{{"libnccl.so.2", 0}},
		wheel: "nccl", conda: "nccl", pip12: "nvidia-nccl-cu12", pip13: "nvidia-nccl-cu13",
	}
)

// installAdvice says how to install a package for a driver of that major version, or for any if it is 0.
func installAdvice(conda, pip12, pip13 string, release int) string {
	pip := pip13
	if release == 12 {
		pip = pip12
	}
	if release != 0 {
		conda += fmt.Sprintf(" cuda-version=%d", release)
	}
	return fmt.Sprintf("install the CUDA toolkit, or run `conda install -c conda-forge %s` or `pip install %s`; "+
		"if it is installed elsewhere, add its prefix to GOCUDA_PATH", conda, pip)
}
