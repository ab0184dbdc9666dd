package troupe_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/processors/locks"
	"github.com/troupe/troupe/snapshots"
	"github.com/troupe/troupe/testenv"
)

func TestRejectionAndKeysMeanTheSameOnEveryNode(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	stale := kv.CASRequest{Key: "k", Version: 99, Value: []byte("1")}
	for i, node := range c.Nodes() {
		_, err := troupe.Write(t.Context(), node, kv.CAS, stale)
		equal(t, "errors.Is finds the reason", errors.Is(err, kv.ErrVersionMismatch) && !errors.Is(err, kv.ErrOverflow), true)
		fails(t, err, processors.Rejected, "version mismatch")

		spelling := []string{`{"key":"n","delta":5}`, `{ "delta": 5, "key": "n" }`, `{"key":"\u006e","delta":5}`}[i]
		result, err := node.Write(t.Context(), &actors.Write{Group: "kv", Op: "add", Data: []byte(spelling), Key: "once"})
		if err != nil || string(result) != `{"value":5}` {
			t.Fatalf("%s: got %s, %v", spelling, result, err)
		}
		clear(result) // What the caller does with its copy is its own affair.
		_, err = troupe.Write(t.Context(), node, kv.Add, kv.AddRequest{Key: "n", Delta: 6}, troupe.Key("once"))
		fails(t, err, processors.Invalid, "a different command")
	}
}

func TestDefinitionIsRegisteredAfterStart(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	f := newFragile(func(string) {})
	register := func(id string) {
		if err := c.Node(id).Register(f); err != nil {
			t.Fatal(err)
		}
	}
	register("n1")
	register("n2")
	equal(t, "count", write(t, c.Node("n1"), f.bump, ""), 1)
	fails(t, c.Node("n1").Register(f), processors.Invalid, "already registered")
	_, err := troupe.Read(t.Context(), c.Node("n3"), f.count, "")
	fails(t, err, processors.NotFound, "fragile")

	register("n3")
	c.Stop("n1")
	equal(t, "count with the latecomer in the majority", write(t, c.Node("n3"), f.bump, ""), 2)
}

func TestShardsAreIndependentGroups(t *testing.T) {
	t.Parallel()
	def := processors.Define("tally", func() *counter { return &counter{} }, processors.Shards(6))
	bump := processors.Command(def, "bump", func(c *counter, _ processors.Entry, _ struct{}) (int, error) { c.N++; return c.N, nil })
	c := testenv.Start(t, testenv.Config{Definitions: defs(def)})
	counts := map[string]int{}
	for i := range 60 {
		key := fmt.Sprint("user", i)
		shard, err := bump.Group(key)
		if err != nil {
			t.Fatal(err)
		}
		counts[shard]++
		equal(t, shard, write(t, c.Nodes()[i%3], bump, struct{}{}, troupe.ShardKey(key)), counts[shard])
	}
	equal(t, "shards in use", len(counts), 6)

	_, err := troupe.Write(t.Context(), c.Node("n1"), bump, struct{}{})
	fails(t, err, processors.Invalid, "shard")
	clash := processors.Define("tally-3", func() *counter { return &counter{} })
	fails(t, c.Node("n1").Register(clash), processors.Invalid, "already registered, by tally")

	// The catalogue remembers whose the name is, even when no node hosts it.
	c.Stop("n1")
	c.Start("n1", clash)
	awaitError(c, "tally-3", "n1", "holds the data of definition tally")
}

func TestNewVersionWaitsForAllMembers(t *testing.T) {
	t.Parallel()
	version := func(_ *counter, e processors.Entry, _ struct{}) (uint32, error) { return e.Version, nil }
	v1 := processors.Define("app", func() *counter { return &counter{} })
	old := processors.Command(v1, "old", version)
	v2 := processors.Define("app", func() *counter { return &counter{} }, processors.Version(2))
	processors.Command(v2, "old", version)
	added := processors.Command(v2, "added", version, processors.Since(2))

	c := testenv.Start(t, testenv.Config{Definitions: defs(v1)})
	for _, id := range []string{"n1", "n2"} {
		c.Stop(id)
		c.Start(id, v2)
	}
	equal(t, "active version", write(t, c.Node("n1"), old, struct{}{}), 1)
	_, err := troupe.Write(t.Context(), c.Node("n1"), added, struct{}{})
	fails(t, err, processors.Unavailable, "needs version 2")
	equal(t, "a write through the old node", write(t, c.Node("n3"), old, struct{}{}), 1)

	c.Stop("n3")
	c.Start("n3", v2)
	testenv.Eventually(t, func() error {
		_, err := troupe.Write(t.Context(), c.Node("n1"), added, struct{}{})
		return err
	})
	c.Stop("n3")
	c.Start("n3", v1)
	awaitError(c, "app", "n3", "has only version 1")
}

type alarm struct {
	Due, Rang time.Duration
}

func (a *alarm) NextWake() (time.Duration, bool) { return a.Due, a.Due != 0 && a.Rang == 0 }
func (a *alarm) Wake(e processors.Entry) error   { a.Rang = e.Elapsed; return nil }

func TestProcessorIsWokenAcrossAChangeOfLeader(t *testing.T) {
	t.Parallel()
	def := processors.Define("alarm", func() *alarm { return &alarm{} })
	set := processors.Command(def, "set", func(a *alarm, e processors.Entry, after time.Duration) (time.Time, error) {
		a.Due = e.Elapsed + after
		return e.Time, nil
	})
	state := processors.Query(def, "state", func(a *alarm, _ struct{}) (alarm, error) { return *a, nil })
	c := testenv.Start(t, testenv.Config{Definitions: defs(def)})
	const after = 500 * time.Millisecond
	began := time.Now()
	if stamp := write(t, c.Leader("alarm"), set, after); stamp.Before(began) || stamp.After(time.Now()) {
		t.Fatalf("the entry is stamped %v", stamp)
	}
	c.Stop(c.Leader("alarm").ID())
	var rung alarm
	testenv.Eventually(t, func() error {
		if rung = read(t, c.Nodes()[0], state, struct{}{}); rung.Rang == 0 {
			return errors.New("it has not rung")
		}
		return nil
	})
	if rung.Rang < rung.Due || time.Since(began) < after {
		t.Fatalf("it rang early: %+v", rung)
	}
	equal(t, "the other replica", read(t, c.Nodes()[1], state, struct{}{}), rung)
}

// tape is a byte-level processor on disk. Each entry leaves a file, which its
// snapshot links. A command returns its entry's index.
type tape struct {
	dir      string
	replayed *atomic.Int32
}

func (tape) Describe() (processors.Spec, error) {
	return processors.Spec{Name: "tape", Commands: map[string]processors.Operation{"mark": {}}, Queries: map[string]processors.Operation{"length": {}}}, nil
}

func (p tape) New(r processors.Replica) (processors.Processor, error) {
	p.dir = r.Dir
	return p, os.MkdirAll(p.dir, 0o700)
}

func (p tape) marks() []string {
	names, _ := fs.Glob(os.DirFS(p.dir), "*")
	return names
}

func (p tape) Apply(e processors.Entry, _ string, data []byte) ([]byte, error) {
	name := fmt.Sprintf("%09d", e.Index)
	if e.Replayed {
		p.replayed.Add(1)
	} else if err := os.WriteFile(filepath.Join(p.dir, name), data, 0o600); err != nil {
		return nil, processors.Halt(err)
	}
	return []byte(name), nil
}

func (p tape) Query(string, []byte) ([]byte, error) { return fmt.Append(nil, len(p.marks())), nil }
func (tape) Flush() error                           { return nil }

func (p tape) Applied() (index uint64) {
	if marks := p.marks(); len(marks) > 0 {
		_, _ = fmt.Sscanf(marks[len(marks)-1], "%d", &index)
	}
	return index
}

func (p tape) Snapshots() []snapshots.Operation {
	return []snapshots.Operation{{Name: "marks", Capture: func() (snapshots.Save, error) {
		marks := p.marks()
		return func(w *snapshots.Writer) (err error) {
			for _, name := range marks {
				err = errors.Join(err, w.Link(name, filepath.Join(p.dir, name), nil))
			}
			return err
		}, nil
	}, Load: func(r *snapshots.Reader) error {
		for _, mark := range r.Files() {
			file, err := r.Open(mark.Name)
			if err != nil {
				return err
			}
			data, err := io.ReadAll(file)
			if err = errors.Join(err, file.Close(), os.WriteFile(filepath.Join(p.dir, mark.Name), data, 0o600)); err != nil {
				return err
			}
		}
		return nil
	}}}
}

func TestStateOnDiskIsReplayedOrSentButNeverAppliedTwice(t *testing.T) {
	t.Parallel()
	def := tape{replayed: new(atomic.Int32)}
	c := testenv.Start(t, testenv.Config{Definitions: defs(def), Configure: func(c *troupe.Config) { c.SnapshotLogBytes = 4 << 10 }})
	mark := func(size int) {
		if _, err := c.Leader("tape").Write(t.Context(), &actors.Write{Group: "tape", Op: "mark", Data: make([]byte, size)}); err != nil {
			t.Fatal(err)
		}
	}
	awaitLength := func(id, want string) {
		testenv.Eventually(t, func() error {
			got, err := c.Node(id).Read(t.Context(), &actors.Read{Group: "tape", Op: "length", Consistency: "stale"})
			if err == nil && (string(got) != want || group(c.Node(id), "tape").Applied < group(c.Leader("tape"), "tape").Applied) {
				err = fmt.Errorf("%s has %s marks, want %s", id, got, want)
			}
			return err
		})
	}
	id := c.Follower("tape").ID()
	mark(1)
	awaitLength(id, "1")
	c.Restart(id)
	awaitLength(id, "1")
	equal(t, "commands replayed", def.replayed.Load(), 1)

	c.Stop(id)
	for range 5 {
		mark(2 << 10)
	}
	for _, node := range c.Nodes() {
		awaitLength(node.ID(), "6")
		if _, err := node.Snapshot(t.Context(), "tape"); err != nil {
			t.Fatal(err)
		}
	}
	c.Start(id)
	c.Event(eventOf(events.SnapshotLoaded, "tape", id))
	awaitLength(id, "6")
}

func TestLargeAnswersAreAllDelivered(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, kv.Definition)
	const size = 1<<20 - 100
	put(t, node, "big", size)
	const reads = 40 // more than one batch of answers
	replies, mailbox := listen[*actors.Reply](t, node.System(), reads)
	for range reads {
		node.System().Root.RequestWithCustomSender(node.Router(), &actors.Read{Group: "kv", Op: "get", Data: []byte(`{"key":"big"}`), Timeout: time.Minute}, mailbox)
	}
	for range reads {
		if reply := <-replies; reply.Err != nil || len(reply.Data) < size {
			t.Fatalf("got %d bytes and %v", len(reply.Data), reply.Err)
		}
	}
}

// slowTape takes longer to close than a processor without a directory is given.
type slowTape struct{ tape }

func (p slowTape) New(r processors.Replica) (processors.Processor, error) {
	inner, err := p.tape.New(r)
	return slowTape{inner.(tape)}, err
}

func (slowTape) Close() error {
	time.Sleep(1500 * time.Millisecond)
	return nil
}

func TestCloseWaitsForAProcessorToFlush(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, slowTape{})
	succeeds(t, node.WaitReady(t.Context()))
	succeeds(t, node.Close())
}

func TestAStalledLeaderLetsNoLeaseLapse(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(locks.Definition)})
	const ttl = 3 * time.Second
	lease := locks.LeaseRequest{Lease: write(t, c.Node("n1"), locks.Grant, locks.GrantRequest{TTL: locks.TTL(ttl)}).Lease}
	c.SlowDisk("n1", ttl)
	write(t, c.Node("n1"), locks.Revoke, locks.LeaseRequest{Lease: 99}) // The next renewal waits behind this.
	c.Heal()
	write(t, c.Node("n1"), locks.Renew, lease)
}
