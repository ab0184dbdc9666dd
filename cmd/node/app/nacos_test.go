package app_test

import (
	"strings"
	"syscall"
	"testing"
)

func TestNacosBringsItsGroupsAndStopsCleanly(t *testing.T) {
	for _, flag := range []string{"--nacos=", "--nacos=127.0.0.1:0"} {
		node, on := serve(t, "--data", t.TempDir(), flag), flag != "--nacos="
		status := call(t, node, "status")
		if strings.Contains(status, "config") != on || strings.Contains(status, "naming-ephemeral") != on || (node.Nacos != "") != on {
			t.Errorf("with %s, Nacos is at %q, and the groups are:\n%s", flag, node.Nacos, status)
		}
		check(t, node.Stop(syscall.SIGTERM))
		if log := node.Log(); strings.Contains(log, "cut off") || strings.Contains(log, `"level":"ERROR"`) {
			t.Errorf("with %s, the stop was not clean", flag)
		}
	}
}
