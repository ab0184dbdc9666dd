package groups

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/processors"
)

var diaryShare = shareOrder{ID: "test", Groups: []string{"diary"}}

func sayingOnce(word string) Batch {
	return Batch{Session: 1, Sequence: 1, Floor: 1, Commands: []Command{saying(word)}}
}

func TestWriteDuringAHoldIsNotInTheCapture(t *testing.T) {
	g := newRig(t)
	g.elect()
	check(holdShare.run(t.Context(), g.engine, diaryShare))(t)
	held, outcome := g.applied.Load(), g.propose(sayingOnce("late"))
	withheld(t, "a write during a hold", outcome)
	if captured := check(captureShare.run(t.Context(), g.engine, diaryShare.ID))(t); captured[0].Index != held {
		t.Fatalf("captured %+v, want entry %d", captured, held)
	}
	await(g, outcome)
	g.wantWords(held+1, "late")
}

func TestAbandonedHoldExpiresAndYieldsNoCapture(t *testing.T) {
	g := newRig(t)
	g.elect()
	s := g.engine.newShare(diaryShare)
	s.holdLimit = 10 * time.Millisecond
	g.ok(s.parts["diary"].start(g.engine, "diary"))
	g.eventually("the hold has expired", func() bool { return s.ctx.Err() != nil })
	if outcome := await(g, g.propose(sayingOnce("a"))); outcome.Verdict != Served {
		t.Fatalf("a write after the hold: %+v", outcome)
	}
	if _, err := captureShare.run(t.Context(), g.engine, s.id); err == nil || !strings.Contains(err.Error(), errHoldExpired.Error()) {
		t.Fatalf("the capture gave %v", err)
	}
}

func TestLeaderThatIsUnknowinglyDeposedYieldsNoCapture(t *testing.T) {
	g := newRig(t)
	g.elect()
	check(holdShare.run(t.Context(), g.engine, diaryShare))(t)
	probes := []<-chan transport.Request{g.n2.hold(transport.Probe), g.n3.hold(transport.Probe)}
	ctx := t.Context()
	for _, held := range probes {
		go func() {
			for {
				select {
				case probe := <-held:
					probe.Reply(numbers(3, 1))
				case <-ctx.Done():
					return
				}
			}
		}()
	}
	if _, err := captureShare.run(ctx, g.engine, diaryShare.ID); err == nil || !strings.Contains(err.Error(), errUnconfirmed.Error()) {
		t.Fatalf("the capture gave %v", err)
	}
}

func TestBackupHeaderNamesOnlyItsDefinitionsGroups(t *testing.T) {
	for _, c := range []struct {
		definition string
		shards     int
		group      string
		index      uint64
		sound      bool
	}{
		{"kv", 1, "kv", 3, true},
		{"kv", 1, "../kv", 3, false},
		{"../kv", 1, "../kv", 3, false},
		{CatalogueGroup, 1, CatalogueGroup, 3, false},
		{"kv", 1 << 30, "kv-0", 3, false},
		{"kv", 1, "kv", 1, false},
	} {
		var stream bytes.Buffer
		w := &backupWriter{out: &stream}
		w.header = backupHeader{
			BackupInfo:  BackupInfo{Cluster: DefaultCluster, Groups: []BackupGroup{{c.group, c.index, 2}}},
			Replication: 1, Definitions: []declaration{{Definition: c.definition, Shards: c.shards, Version: 1}},
		}
		if err := w.begin(); err != nil {
			t.Fatal(err)
		}
		if _, err := openBackup(&stream, nil); errors.Is(err, processors.Invalid) == c.sound {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
