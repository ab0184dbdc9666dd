package local

import (
	"os/exec"
	"syscall"
)

// endWithParent leaves no child behind, even if this process is killed outright.
func endWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
