//go:build !linux

package queue

import "syscall"

// The server is in a process group of its own, so that Ctrl-C leaves it running
// while runs are handed on. If Steward is killed, its next start finds the server again.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
