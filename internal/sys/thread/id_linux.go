package thread

import "syscall"

func id() int { return syscall.Gettid() }
