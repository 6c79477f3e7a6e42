//go:build !linux

package worker

import "errors"

func (*Worker) spawn() error { return errors.ErrUnsupported }
