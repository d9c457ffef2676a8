package queue

import "syscall"

// The server is in a process group of its own, so that Ctrl-C leaves it running
// while runs are handed on, and it does not outlive a Steward that is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
