//go:build !linux

package hostcc

import "os/exec"

func killChildrenOnCancel(*exec.Cmd) {}
