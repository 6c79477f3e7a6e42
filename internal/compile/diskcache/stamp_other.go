//go:build !linux

package diskcache

import "io/fs"

func changeTime(fs.FileInfo) int64 { return 0 }
