package hostcc

import (
	"os/exec"
	"syscall"
)

// killChildrenOnCancel reaches the programs that the compiler's driver starts.
func killChildrenOnCancel(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
