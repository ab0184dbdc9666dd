package app_test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestABackupUnderWritesIsRestoredIntoANewCluster(t *testing.T) {
	t.Parallel()
	old, file := startTrio(t), filepath.Join(t.TempDir(), "backup")
	call(t, old.node("n1"), "write", "tally", "count", "7")
	writes := old.keepWriting()
	before := writes.acknowledged.Load()
	call(t, old.node("n2"), "backup", file)
	after := sum(t, old.node("n2"))
	writes.finish()
	old.kill(trio...)

	restored := newFleet(t)
	run(t, "", "restore", file, "--data", restored.dir("r1"), "--id=r1", "--replication=2")
	restored.start("r1")
	restored.join("r1", "r2")
	restored.settle("r1", "r2")
	wantVoters(t, restored, "r1", "r2")
	if got := sum(t, restored.node("r2")); got < before || got > after {
		t.Errorf("the sum is %d; it was %d before the backup and %d after", got, before, after)
	}
	if got := call(t, restored.node("r2"), "write", "tally", "count", "1"); got != "8" {
		t.Errorf("the tally is %s", got)
	}
}

func TestTheLastNodeIsRecoveredAndJoined(t *testing.T) {
	t.Parallel()
	f := startTrio(t)
	// With two voters, each acknowledged write is on n1, whichever node leads.
	call(t, f.node("n1"), "group", "members", "kv", "--voters=n1,n2")
	call(t, f.node("n1"), "group", "members", "tally", "--voters=n2,n3")
	writes := f.keepWriting()
	f.kill("n2", "n3", "n1")

	if plan := run(t, "recover n1\n", "recover", "--data", f.dir("n1")); !strings.Contains(plan, "n2, n3") {
		t.Errorf("the plan does not name the abandoned nodes:\n%s", plan)
	}
	f.start("n1")
	call(t, f.node("n1"), "group", "recreate", "tally")
	f.join("n1", "n4", "n5")
	f.settle("n1", "n4", "n5")
	wantVoters(t, f, "n1", "n4", "n5")
	writes.finish()
}
