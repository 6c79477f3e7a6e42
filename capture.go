package cuda

import "github.com/gocudacore/cuda/internal/driver"

type (
	branch       struct{}
	capturePoint struct{}
	placeholder  struct{}
	recorder     struct{ driver.Enqueuer }
)

var (
	errNoCapture    = unsupported("graphs are not available")
	errHostFunction = errNoCapture
)

func inHostFunction() bool { return false }

// Capturing reports whether the stream records a graph.
func (s *Stream) Capturing() bool { return s != nil && s.q != nil && s.q.capture != nil }

func (*branch) check() error                     { return errNoCapture }
func (*branch) add(*work) error                  { return errNoCapture }
func (*branch) waitFor(*branch) error            { return errNoCapture }
func (*branch) waitAt(*capturePoint) error       { return errNoCapture }
func (*branch) native(*work, func() error) error { return errNoCapture }
func (*branch) fork() (*Stream, error)           { return nil, errNoCapture }
func (*branch) point() *capturePoint             { return nil }
func (*branch) defines(*placeholder) bool        { return false }
func (*work) checkOuterStream() error            { return nil }
