package diskcache

import (
	"io/fs"
	"syscall"
)

// changeTime, unlike the time of modification, cannot be set back.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }
