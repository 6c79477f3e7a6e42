// Package inject makes a back end's calls fail one at a time, and counts the objects that it has made and not destroyed.
// It is for tests. A Backend wraps the interfaces of package driver, and a Libcuda stands between the GPU back end
// and NVIDIA's driver.
//
// A call that makes or does something fails without happening. A call that releases something happens and then
// reports the failure, as no caller could do anything about an object that the driver keeps.
package inject

// A Plan says which call is to fail. Calls are told apart by name and number, which background work and polling
// disturb less than they would one count of all.
type Plan struct {
	// Spared is how many calls of each name succeed. The first call beyond that fails, and no other.
	Spared map[string]int
	// OutOfMemory counts only the calls that make something, and fails all of those from the first on.
	OutOfMemory bool
}

// An Injector carries out one Plan at a time.
type Injector interface {
	Arm(Plan)
	Disarm()
	// Failed names the call that failed since Arm, if one did.
	Failed() string
	// Live counts the objects that exist, by kind, and any misuse of them.
	Live() map[string]int
}

// The text of every injected failure has one of these.
const (
	GenericText     = "CUDA_ERROR_UNKNOWN"
	OutOfMemoryText = "CUDA_ERROR_OUT_OF_MEMORY"
)
