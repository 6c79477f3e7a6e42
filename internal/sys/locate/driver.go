package locate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/dynlib"
)

// The unversioned name is often the toolkit's link-time stub.
const driverName = "libcuda.so.1"

// Driver opens the NVIDIA driver's library. The error is ErrNoDriver only if there is none: one that is present
// but does not load, or a GOCUDA_DRIVER that is wrong, is a different error.
func Driver() (*dynlib.Library, error) {
	if !dynlib.Supported {
		return nil, errclass.Errorf(errclass.ErrNoDriver, "no NVIDIA driver: using a GPU needs a build for Linux with CGO_ENABLED=1")
	}
	if file := os.Getenv("GOCUDA_DRIVER"); file != "" {
		if !filepath.IsAbs(file) {
			return nil, errclass.Invalid("GOCUDA_DRIVER is %q; it must be the absolute path of %s", file, driverName)
		}
		lib, err := dynlib.Open(file)
		if err != nil {
			return nil, fmt.Errorf("the driver named by GOCUDA_DRIVER does not load: %w; correct or unset the variable", err)
		}
		return lib, nil
	}
	files := driverFiles()
	var broken error
	for _, file := range files {
		if file != driverName && !exists(file) {
			continue
		}
		lib, err := dynlib.Open(file)
		if err == nil {
			return lib, nil
		}
		if broken == nil && (file != driverName || !isAbsent(err)) {
			broken = fmt.Errorf("the NVIDIA driver's %s is present but does not load: %w; reinstall the driver, "+
				"or name a working one in GOCUDA_DRIVER", file, err)
		}
	}
	if broken != nil {
		return nil, broken
	}
	for i, file := range files {
		if files[i] = filepath.Dir(file); file == driverName {
			files[i] = "the system loader's path"
		}
	}
	return nil, errclass.Errorf(errclass.ErrNoDriver, "no NVIDIA driver: %s is not in %s; install the driver, "+
		"start the container with --gpus all, or name the file in GOCUDA_DRIVER", driverName, strings.Join(files, ", "))
}

// DriverVersion returns the newest CUDA that the driver supports, as 12040 for 12.4, or 0 without a working driver.
// It does not initialise the driver.
func DriverVersion() int {
	lib, err := Driver()
	if err != nil {
		return 0
	}
	version, _ := lib.QueryInt("cuDriverGetVersion") // The link-time stub fails here, and is no driver.
	return version
}

func driverFiles() []string {
	var files []string
	for _, prefix := range listFromEnv("GOCUDA_PATH") {
		if filepath.IsAbs(prefix) {
			for _, dir := range []string{"lib64", "lib", "."} {
				files = append(files, filepath.Join(prefix, dir, driverName))
			}
		}
	}
	// Under WSL, a Linux driver installed by mistake would otherwise hide the one that Windows provides.
	files = append(files, "/usr/lib/wsl/lib/"+driverName, driverName)
	for _, dir := range []string{"/usr/local/nvidia/lib64", "/usr/local/nvidia/lib", "/usr/lib64-nvidia", "/run/opengl-driver/lib"} {
		files = append(files, filepath.Join(dir, driverName))
	}
	return files
}

// isAbsent tells a missing driver from a missing dependency of it, by the words of glibc and musl.
func isAbsent(err error) bool {
	return strings.HasPrefix(err.Error(), driverName+": cannot open shared object file: No such file") ||
		strings.HasSuffix(err.Error(), "library "+driverName+": No such file or directory")
}

// DriverFor returns this host's driver version if some installation of c suits it, and otherwise 0, as code that is
// compiled ahead of time may be meant for another host.
func DriverFor(c *Component) int {
	version := DriverVersion()
	if _, _, err := Find(c, version); err != nil {
		return 0
	}
	return version
}

// ChosenDevice returns GOCUDA_DEVICE in lower case, without surrounding space, so that all its readers agree.
func ChosenDevice() string { return strings.ToLower(strings.TrimSpace(os.Getenv("GOCUDA_DEVICE"))) }
