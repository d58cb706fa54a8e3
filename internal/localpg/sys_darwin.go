package localpg

import (
	"os/exec"

	"golang.org/x/sys/unix"
)

// startAs starts cmd. macOS has no parent-death signal, so an orphan runs until the next Start stops it.
func startAs(cmd *exec.Cmd, a account) error {
	cmd.SysProcAttr = detached(a)
	return cmd.Start()
}

// passKey returns nil, as macOS has no capabilities: a borrowed user needs directories that anyone may enter.
func passKey() []uintptr { return nil }

// commandLine returns a block that holds a process's arguments, each ended by a zero byte, or nil if it has ended.
func commandLine(pid int) []byte {
	args, _ := unix.SysctlRaw("kern.procargs2", pid)
	return args
}
