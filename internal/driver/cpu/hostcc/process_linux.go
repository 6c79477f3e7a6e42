package hostcc

import (
	"os/exec"
	"syscall"
)

// killChildrenOnCancel makes a cancellation also kill the programs that the compiler starts.
func killChildrenOnCancel(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
