//go:build !linux || !cgo

package link

import "github.com/gocudacore/cuda/internal/errclass"

type jitLink struct {
	path    string
	version int
}

func openJitLink(int) (*jitLink, error) {
	return nil, errclass.Unsupported("linking needs a build for Linux with CGO_ENABLED=1")
}

func (l *jitLink) link(Job) ([]byte, string, error) { return nil, "", errclass.ErrNotSupported }
