package localpg

import (
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// secbitNoSetuidFixup is SECBIT_NO_SETUID_FIXUP of capabilities(7).
const secbitNoSetuidFixup = 1 << 2

// startAs starts cmd, which gets a fast shutdown if the calling thread dies. The thread must be locked.
func startAs(cmd *exec.Cmd, a account) error {
	cmd.SysProcAttr = detached(a)
	cmd.SysProcAttr.Pdeathsig = fastShutdown
	cmd.SysProcAttr.AmbientCaps = a.passKey
	if a.passKey != nil {
		// PostgreSQL checks its own programs with access(2), which ignores capabilities without this bit.
		bits, err := unix.PrctlRetInt(unix.PR_GET_SECUREBITS, 0, 0, 0, 0)
		if err == nil {
			err = unix.Prctl(unix.PR_SET_SECUREBITS, uintptr(bits|secbitNoSetuidFixup), 0, 0, 0)
		}
		if err != nil {
			return fmt.Errorf("set security bits: %w", err)
		}
	}
	return cmd.Start()
}

// passKey returns the weakest capability that we can hand on and that opens root's directories, or nil.
// A default Docker container has only the stronger of the two, and no user or mount namespaces.
func passKey() []uintptr {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil {
		return nil
	}
	have := func(capability uintptr) bool { return sets[0].Effective&(1<<capability) != 0 }
	for _, c := range []uintptr{unix.CAP_DAC_READ_SEARCH, unix.CAP_DAC_OVERRIDE} {
		ambientWorks := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_IS_SET, c, 0, 0) == nil
		if ambientWorks && have(c) && have(unix.CAP_SETPCAP) {
			return []uintptr{c}
		}
	}
	return nil
}

// commandLine returns a process's arguments, each ended by a zero byte, or nil if it has ended.
func commandLine(pid int) []byte {
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return args
}
