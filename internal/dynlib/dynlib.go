// Package dynlib opens shared libraries at run time.
package dynlib

import "unsafe"

// A Library is an open shared library. It stays loaded for the life of the process, as NVIDIA's libraries
// start threads and register exit handlers.
type Library struct {
	handle unsafe.Pointer
	path   string
}

// Path is the file that the loader chose, with symbolic links resolved.
func (l *Library) Path() string { return l.path }
