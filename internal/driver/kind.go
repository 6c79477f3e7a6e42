package driver

import "fmt"

// Go is the kind of an array in ordinary host memory, which to a back end is Unknown.
const Go = Unknown

func (k MemoryKind) String() string {
	if k < Device || k > Go {
		return fmt.Sprintf("MemoryKind(%d)", int(k))
	}
	return [...]string{"device", "pinned", "managed", "Go"}[k] + " memory"
}

// DefaultStream is the handle of CUDA's legacy default stream, on every GPU.
const DefaultStream = 1
