package app_test

import (
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func startDemo(t *testing.T, temp string) watched {
	demo := command(t, "demo")
	demo.Env = append(demo.Env, "TMPDIR="+temp, "TROUPE_CLUSTER=other", "TROUPE_CONFIG=absent.yaml", "TROUPE_CALL_TIMEOUT=soon", "TROUPE_SERVER=:")
	return watch(t, demo)
}

func wantNothingLeft(t *testing.T, temp, story string) {
	t.Helper()
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v, %v", left, err)
	}
	pids := regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(story, -1)
	if len(pids) != 3 {
		t.Errorf("the demo names %d processes:\n%s", len(pids), story)
	}
	for _, match := range pids {
		pid, _ := strconv.Atoi(match[1])
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("process %d is still there: %v", pid, err)
		}
	}
}

func TestDemo(t *testing.T) {
	temp := t.TempDir()
	demo := startDemo(t, temp)
	story := demo.until("Writing 100 keys", "a follower") + demo.until("SIGKILL") + demo.until("leader_start") + demo.until("No write was lost")
	check(t, demo.Wait())
	if strings.Count(story, "has all 100") != 2 {
		t.Errorf("both survivors should be read:\n%s", story)
	}
	wantNothingLeft(t, temp, story)
}

func TestAnInterruptedDemoCleansUp(t *testing.T) {
	temp := t.TempDir()
	demo := startDemo(t, temp)
	story := demo.until("n3", "pid")
	check(t, demo.Process.Signal(os.Interrupt))
	demo.until("interrupted")
	if demo.Wait() == nil {
		t.Error("an interrupted demo exits 0")
	}
	wantNothingLeft(t, temp, story)
}
