//go:build !linux

package compile

import "io/fs"

func changeTime(fs.FileInfo) int64 { return 0 }
