package hostmem

import "syscall"

func readSizes() (ram, swap uint64) {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return 0, 0
	}
	unit := uint64(info.Unit)
	return uint64(info.Totalram) * unit, uint64(info.Totalswap) * unit //nolint:unconvert // the fields are narrower on 32-bit systems
}
