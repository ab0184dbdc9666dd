package groups

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// bench applies batches to a machine, through their encoded form.
type bench struct {
	*testing.T
	*machine
	now time.Duration
}

const (
	testKeyWindow = time.Minute
	testMaxKeys   = 2
)

func newBench(t *testing.T) *bench {
	founders := groupRecord{Version: 1, Founders: []member{{"n1", "x"}}}
	m := &machine{stopped: t.Context().Err, skips: func() []skip { return nil }, processor: check(diaryDefinition.New(processors.Replica{}))(t), ledger: newLedger(founders), known: 1}
	return &bench{T: t, machine: m}
}

func (b *bench) apply(batch Batch) Outcome {
	b.Helper()
	b.index++
	e := entry{term: 2, wall: time.Now(), elapsed: b.now, keyWindow: testKeyWindow, maxKeys: testMaxKeys, batches: []Batch{batch}}
	outcome := check(b.applyEntry(&raft.Log{Index: b.index, Term: 2}, check(decodeEntry(e.encode()))(b)))(b)[0]
	return check(DecodeOutcome(outcome.Encode()))(b)
}

// want checks a batch of one command: its result, its error code, or its verdict.
func (b *bench) want(batch Batch, c Command, want string) {
	b.Helper()
	batch.Commands = []Command{c}
	outcome := b.apply(batch)
	got := map[Verdict]string{Refused: "refused", Expired: "expired"}[outcome.Verdict]
	if outcome.Verdict == Served {
		if got = string(outcome.Results[0].Data); outcome.Results[0].Err != nil {
			got = string(outcome.Results[0].Err.Code)
		}
	}
	if got != want {
		b.Fatalf("batch %d of session %d: got %s, want %s", batch.Sequence, batch.Session, got, want)
	}
}

// reload goes on from a snapshot, as a restarted replica would.
func (b *bench) reload() {
	store := check(snapshots.OpenStore(host.OS{}, b.TempDir()))(b)
	defer store.Close()
	check(store.Save(b.index, 2, check(snapshots.Capture(b.operations()))(b)))(b)
	snapshot := check(store.Latest())(b)
	defer snapshot.Close()
	before := b.ledger
	b.machine = newBench(b.T).machine
	if err := b.load(snapshot); err != nil {
		b.Fatal(err)
	}
	if after := b.ledger; !reflect.DeepEqual(before.members, after.members) || before.elapsed != after.elapsed || before.keys.bytes != after.keys.bytes {
		b.Fatalf("saved %+v, loaded %+v", before, after)
	}
}

func TestBatchTakesEffectOnceAndInOrder(t *testing.T) {
	b := newBench(t)
	s := b.apply(Batch{}).Session
	second := Batch{Session: s, Sequence: 2, After: 1, Floor: 1}
	b.want(second, saying("b"), "refused")
	b.want(Batch{Session: s, Sequence: 1, Floor: 1}, saying("a"), "1")
	b.want(second, saying("b"), "2")
	b.reload()
	b.want(Batch{Session: s, Sequence: 1, Floor: 1}, saying("a"), "1")
	b.want(second, saying("b"), "2")

	// The sender gives up on 3. It must not take effect after 4 has.
	b.want(Batch{Session: s, Sequence: 4, After: 3, Floor: 4}, saying("d"), "3")
	b.want(Batch{Session: s, Sequence: 3, Floor: 3}, saying("c"), "refused")
	b.want(second, saying("b"), "refused")
	if kept := len(b.ledger.sessions.byID[s].receipts); kept != 1 {
		t.Fatalf("%d receipts are kept above the floor", kept)
	}
}

func TestForgottenSessionIsRefused(t *testing.T) {
	b := newBench(t)
	idle := b.apply(Batch{}).Session
	b.want(Batch{Session: idle, Sequence: 1}, saying("a"), "1")
	b.now += sessionIdleLimit + 1
	oldest := b.apply(Batch{}).Session
	b.want(Batch{Session: idle, Sequence: 1}, saying("a"), "expired")

	b.reload()
	b.now++
	for range maxSessions {
		if s := b.apply(Batch{}).Session; s <= oldest {
			t.Fatalf("session %d was given out again", s)
		}
	}
	b.want(Batch{Session: oldest, Sequence: 1}, saying("b"), "expired")
	b.want(Batch{Session: oldest + 1, Sequence: 1}, saying("b"), "2")
}

func TestKeysAreKeptForTheirWindowAndNeverForgottenEarly(t *testing.T) {
	b := newBench(t)
	batch := Batch{Session: b.apply(Batch{}).Session}
	keyed := func(key, word, want string) {
		t.Helper()
		c := saying(word)
		c.Key, c.Fingerprint = key, FingerprintOf(c.Op, c.Data)
		batch.Sequence++
		b.want(batch, c, want)
	}
	keyed("k1", "a", "1")
	keyed("k1", "other", "invalid")
	b.now += testKeyWindow
	keyed("k2", "b", "2")
	keyed("k3", "c", "overloaded")
	b.reload()
	keyed("k1", "a", "1")
	b.now++
	keyed("k3", "c", "3")
	keyed("k2", "b", "2")
}

func TestEntryOfANewerFormatOrVersionHalts(t *testing.T) {
	b := newBench(t)
	data := entry{term: 2, version: 2}.encode()
	if _, err := b.applyEntry(&raft.Log{}, check(decodeEntry(data))(t)); err == nil || !strings.Contains(err.Error(), "runs version 2") {
		t.Errorf("a newer definition: %v", err)
	}
	data[0] = entryFormat + 1
	if _, err := decodeEntry(data); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("a newer format: %v", err)
	}
}

func TestProcessorThatHasRunNeverSaysNotApplied(t *testing.T) {
	for _, err := range []error{processors.Unavailable.Errorf("no"), fmt.Errorf("wrapped: %w", processors.Invalid)} {
		if result := commandResult("op", nil, err); result.Err.Code != processors.Rejected {
			t.Errorf("%v became %v", err, result.Err)
		}
	}
	if result := commandResult("op", nil, errors.Join(processors.Unavailable.Errorf("no"), processors.Unknown)); result.Err.Code != processors.Unknown {
		t.Errorf("a mix of codes became %v", result.Err)
	}
	if result := commandResult("op", make([]byte, processors.MaxPayload+1), nil); !errors.Is(result.Err, processors.Unknown) {
		t.Errorf("an oversized result became %v", result.Err)
	}
}

func TestADecidedBatchIsAppliedOnlyStraightAfterItsBasis(t *testing.T) {
	b := newBench(t)
	s := b.apply(Batch{}).Session
	decided := func(sequence uint64, ruling, basis Ruling, want string) {
		t.Helper()
		decision := Decided(processors.Decision{Result: fmt.Append(nil, ruling.Serial)})
		b.want(Batch{Session: s, Sequence: sequence, Floor: 1, Decided: ruling, Basis: basis}, decision, want)
	}
	decided(1, Ruling{2, 1}, Ruling{}, "1")
	decided(1, Ruling{2, 2}, Ruling{2, 1}, "1") // a repeat, which was decided again
	decided(2, Ruling{2, 3}, Ruling{2, 2}, "refused")
	b.reload()
	decided(2, Ruling{3, 1}, Ruling{}, "refused")
	decided(2, Ruling{3, 2}, Ruling{2, 1}, "2")
}
