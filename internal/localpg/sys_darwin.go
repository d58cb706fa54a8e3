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

// canPass is false, as macOS can't open a file below an inherited directory by a path.
// So a borrowed user needs directories that anyone may enter.
const canPass = false

// commandLine returns a block that holds a process's arguments, each ended by a zero byte, or nil if it has ended.
func commandLine(pid int) []byte {
	args, _ := unix.SysctlRaw("kern.procargs2", pid)
	return args
}
