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

// Bind fills table, a C struct of nothing but function pointers, with the named functions in order.
func (l *Library) Bind(table unsafe.Pointer, names []string) (err error) {
	slots := unsafe.Slice((*unsafe.Pointer)(table), len(names))
	for i, name := range names {
		if slots[i], err = l.Symbol(name); err != nil {
			return err
		}
	}
	return nil
}
