package app_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/testenv"
)

// Two commands with bugs. The first panics until a file exists, which stands for
// fixed code; the second counts double, once, in one process.
var (
	skewed atomic.Bool

	_ = processors.Command(tallies, "poison", func(t *tally, _ processors.Entry, cure string) (int, error) {
		t.Total++
		if _, err := os.Stat(cure); err != nil {
			panic("poisoned")
		}
		return t.Total, nil
	})
	_ = processors.Command(tallies, "skew", func(t *tally, _ processors.Entry, pid int) (int, error) {
		if t.Total++; pid == os.Getpid() && !skewed.Swap(true) {
			t.Total++
		}
		return 0, nil
	})
	_ = processors.Query(tallies, "total", func(t *tally, _ struct{}) (int, error) { return t.Total, nil })
)

func damage(pattern string) func(dir string) error {
	return func(dir string) error {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			if bytes.Contains(data, []byte("marker")) {
				return os.WriteFile(path, bytes.ReplaceAll(data, []byte("marker"), []byte("m4rker")), 0o600)
			}
		}
		return fmt.Errorf("no marker is in %v", paths)
	}
}

func awaitLog(t *testing.T, node *local.Node, mention string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if !strings.Contains(node.Log(), mention) {
			return fmt.Errorf("%s has not logged %q", node.ID, mention)
		}
		return nil
	})
}

// crashLeader kills and restarts a group's leader or, if there is none but n1,
// which is being repaired, another node.
func (f *fleet) crashLeader(group string) {
	other := "n2"
	if rows[groups.GroupMembers](f.t, f.node(other), "group", "members", group)[0].Leader == "n3" {
		other = "n3"
	}
	f.kill(other)
	f.restart(other)
}

func TestALostOrDamagedDiskIsRefilledThoughTheLeaderDies(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		harm     func(dir string) error
		setAside bool
	}{
		"empty":    {os.RemoveAll, false},
		"log":      {damage("wal/*.wal"), true},
		"snapshot": {damage("snapshots/kv/*/*.zip"), true},
	} {
		t.Run(name, func(t *testing.T) {
			f := startTrio(t)
			call(t, f.node("n1"), "write", "kv", "put", putOwnName("marker"))
			writes := f.keepWriting()
			wantKeys(t, f.node("n1"), []string{"marker"})
			writes.awaitMore()
			call(t, f.node("n1"), "group", "snapshot", "kv")
			f.kill("n1")
			check(t, c.harm(f.dir("n1")))
			f.restart("n1")
			awaitLog(t, f.node("n1"), `"msg":"members_changed","node":"n1","group":"kv"`) // Its new replica has begun.
			f.crashLeader("kv")
			f.settle(trio...)
			if aside, _ := filepath.Glob(filepath.Join(f.dir("n1"), "damaged", "*")); len(aside) > 0 != c.setAside {
				t.Errorf("n1 has set aside %v", aside)
			}
			wantVoters(t, f, trio...)

			f.kill("n3") // From here on, the refilled node is needed.
			writes.finish()
			wantKeys(t, f.node("n1"), []string{"marker"})
		})
	}
}

func startTrioWith(t *testing.T, flags ...string) *fleet {
	f := startTrio(t)
	for _, id := range trio {
		f.kill(id)
		f.start(id, append(f.flags[id], flags...)...)
	}
	f.settle(trio...)
	return f
}

func wantTotal(t *testing.T, f *fleet, want int) {
	t.Helper()
	for _, node := range f.nodes() {
		testenv.Eventually(t, func() error {
			total, err := command(t, "read", "tally", "total", "--consistency=stale", "--server", node.HTTP).CombinedOutput()
			if got := strings.TrimSpace(string(total)); got != strconv.Itoa(want) {
				return errors.Join(err, fmt.Errorf("the total on %s is %s, want %d", node.ID, got, want))
			}
			return nil
		})
	}
}

func TestAPoisonCommandIsSkippedOrCured(t *testing.T) {
	t.Parallel()
	f := startTrioWith(t, "--stall-timeout=1s")
	writes := f.keepWriting()
	poison := func(cure string) (index string) {
		if command(t, "write", "tally", "poison", strconv.Quote(cure), "--timeout=2s", "--server", f.node("n1").HTTP).Run() == nil {
			t.Fatal("the poison was applied")
		}
		testenv.Eventually(t, func() error {
			reports := rows[groups.ReplicaReport](t, f.node("n1"), "group", "inspect", "tally")
			if slices.ContainsFunc(reports, func(r groups.ReplicaReport) bool { return r.Halt == nil || !bytes.Contains(r.Halt.Data, []byte(cure)) }) {
				return fmt.Errorf("not all have halted at it: %+v", reports)
			}
			index = fmt.Sprint(reports[0].Halt.Index)
			return nil
		})
		return index
	}

	skipped := filepath.Join(f.root, "first")
	index := poison(skipped)
	awaitLog(t, f.node("n2"), "quarantined")
	f.crashLeader(groups.CatalogueGroup)
	testenv.Eventually(t, func() error { return command(t, "group", "skip", "tally", index, "--server", f.node("n1").HTTP).Run() })
	f.crashLeader("tally")
	f.settle(trio...)
	wantTotal(t, f, 0)

	cured := filepath.Join(f.root, "second")
	poison(cured)
	check(t, errors.Join(os.WriteFile(skipped, nil, 0o600), os.WriteFile(cured, nil, 0o600)))
	for _, id := range trio {
		f.kill(id)
		f.restart(id)
	}
	f.settle(trio...)
	wantTotal(t, f, 1) // The first stays skipped.
	writes.finish()
}

func TestAReplicaThatDiffersIsRefilled(t *testing.T) {
	t.Parallel()
	f := startTrioWith(t, "--audit-interval=500ms")
	writes := f.keepWriting()
	odd := f.node("n1")
	call(t, odd, "write", "tally", "skew", strconv.Itoa(odd.PID))
	testenv.Eventually(t, func() error {
		call(t, f.node("n2"), "write", "tally", "count", "0") // Only a group that changes is audited.
		if !strings.Contains(odd.Log(), "which agree") {
			return errors.New("no audit has found the difference")
		}
		return nil
	})
	f.crashLeader("tally")
	awaitLog(t, odd, "set a damaged replica aside")
	f.settle(trio...)
	wantTotal(t, f, 1)
	writes.finish()
}
