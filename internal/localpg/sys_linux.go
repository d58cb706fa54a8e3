package localpg

import (
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// canPass is set where a process can open an inherited descriptor by a path, whatever the directories above its file allow.
const canPass = true

// startAs starts cmd, which gets a fast shutdown if the calling thread dies. The thread must be locked, and stay so.
func startAs(cmd *exec.Cmd, a account) error {
	cmd.SysProcAttr = detached(a)
	cmd.SysProcAttr.Pdeathsig = fastShutdown
	if a.borrowed {
		if err := bequeathNothing(); err != nil {
			return fmt.Errorf("keep root's capabilities from it: %w", err)
		}
	}
	return cmd.Start()
}

// bequeathNothing keeps the programs that this thread starts as another user from inheriting a capability,
// and from gaining one through a set-user-id file.
func bequeathNothing() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	if err := unix.Capset(&header, &sets[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// commandLine returns a process's arguments, each ended by a zero byte, or nil if it has ended.
func commandLine(pid int) []byte {
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return args
}
