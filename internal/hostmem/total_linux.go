package hostmem

import (
	"math"
	"syscall"
)

func readTotal() uint64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return math.MaxInt
	}
	return uint64(info.Totalram+info.Totalswap) * uint64(info.Unit) //nolint:unconvert // the fields are narrower on 32-bit systems
}
