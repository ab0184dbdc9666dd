package entity_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/testenv"
)

func TestHistoryAndStateAsOf(t *testing.T) {
	s, words, a := start(t, 1), numbered(40), troupe.Entity("a")
	s.hear("a", words...)
	var records []entity.Record
	for more := true; more; {
		page := read(s, s.History, entity.HistoryRequest{After: uint64(len(records)), Limit: 8}, a)
		records, more = append(records, page.Records...), page.More
	}
	equal(s, "records", len(records), len(words))
	for i, record := range records {
		word, found, err := s.said.In(record)
		equal(s, "record", fmt.Sprint(record.Version, word, found, err), fmt.Sprint(i+1, words[i], true, nil))
		for _, asOf := range []entity.AsOf{{Version: record.Version}, {Time: record.Time}} {
			equal(s, "state", read(s, s.State, asOf, a).State.Words, words[:i+1])
		}
	}
	equal(s, "before the first", read(s, s.State, entity.AsOf{Time: records[0].Time.Add(-1)}, a), entity.Snapshot[diary]{})
	equal(s, "past the last", read(s, s.History, entity.HistoryRequest{After: 1<<64 - 1}, a).Records, []entity.Record{})
}

// feed reads the whole feed of the only shard as "entity:data", in small pages.
func (s stage) feed(node *troupe.Node, after entity.Position) (all []string, end entity.Position) {
	s.Helper()
	for {
		page := must(troupe.Read(s.Context(), node, s.Feed, entity.FeedRequest{After: after, Limit: 3}))(s)
		for _, r := range page.Records {
			all = append(all, r.Entity+":"+strings.Trim(string(r.Data), `"`))
		}
		if after = page.Next; after.Offset == page.End {
			return all, after
		}
	}
}

func TestFeedOutlivesCompactionAndReachesANewNode(t *testing.T) {
	s := start(t, 3, processors.Shards(1))
	var want []string
	for _, word := range numbered(30) {
		id := fmt.Sprint("e", len(want)%4)
		s.hear(id, word)
		want = append(want, id+":"+word)
	}
	must(write(s, s.say, "e0", "bulk"))(s)
	for _, node := range s.cluster.Nodes() {
		must(node.Snapshot(t.Context(), "diary"))(s)
	}
	s.cluster.Stop("n3")
	if err := os.RemoveAll(filepath.Join(s.cluster.Dir("n3"), "state")); err != nil {
		t.Fatal(err)
	}
	node := s.cluster.Start("n3") // It has only its snapshot to go on.
	testenv.Eventually(s, func() error {
		page, err := troupe.Read(t.Context(), node, s.Feed, entity.FeedRequest{Limit: 1}, troupe.Shard(0), troupe.Stale)
		if page.End != 31 {
			return fmt.Errorf("the feed ends at %d: %w", page.End, err)
		}
		return nil
	})
	got, _ := s.feed(node, entity.Position{})
	equal(s, "feed", got[:30], want)
}

func TestLaggingReplicaInstallsTheJournal(t *testing.T) {
	s := startWith(t, defineDiaries(processors.Shards(1)), testenv.Config{Configure: func(c *troupe.Config) { c.SnapshotLogBytes = 1 << 10 }})
	s.hear("a", "early")
	s.cluster.Stop("n3")
	s.hear("a", numbered(50)...)
	for _, node := range s.cluster.Nodes() {
		must(node.Snapshot(t.Context(), "diary"))(s)
	}
	node := s.cluster.Start("n3")
	s.cluster.Event(func(e events.RaftEvent) bool {
		return e.Kind == events.SnapshotLoaded && e.Node == "n3" && e.Group == "diary" && e.Index > 40
	})
	testenv.Eventually(s, func() error { return node.Admin().Transfer(t.Context(), "diary", "n3") })
	equal(s, "count", must(troupe.Write(t.Context(), node, s.count, "late", troupe.Entity("a")))(s), 52)
}

func TestARestoredClusterRefusesThePositionsThatItLost(t *testing.T) {
	s := start(t, 1, processors.Shards(1))
	s.hear("a", "kept")
	_, kept := s.feed(s.node(), entity.Position{})
	var backup bytes.Buffer
	must(s.node().Admin().Backup(t.Context(), &backup, nil))(s)
	s.hear("a", "lost")
	_, lost := s.feed(s.node(), kept)

	config := troupe.Config{Dir: t.TempDir(), ID: "n1", Logger: s.node().Logger()}
	must(troupe.Restore(t.Context(), config, &backup, nil))(s)
	node := must(troupe.Open(t.Context(), config, s.Def))(s)
	defer node.Close()
	fails(troupe.Read(t.Context(), node, s.Feed, entity.FeedRequest{After: lost}))(s, entity.ErrLostPosition, "has not reached offset 2")
	must(troupe.Write(t.Context(), node, s.say, "new", troupe.Entity("a")))(s)
	fails(troupe.Read(t.Context(), node, s.Feed, entity.FeedRequest{After: lost}))(s, entity.ErrLostPosition, ", not 1 and ")
	deposed := kept // as if another leader had logged that offset, and a recovery had kept its entry
	deposed.Term++
	fails(troupe.Read(t.Context(), node, s.Feed, entity.FeedRequest{After: deposed}))(s, entity.ErrLostPosition, "and term")
	rest, _ := s.feed(node, kept)
	equal(s, "feed", rest, []string{"a:new"})
}

func TestDeletionErasesOnceEveryConsumerHasPassed(t *testing.T) {
	s := start(t, 1, processors.Shards(1))
	must(troupe.Write(t.Context(), s.node(), s.Consume, entity.Consumer{Name: "slow"}))(s)
	s.hear("passed", "secret")
	must(write(s, s.burn, "passed", none{}))(s)
	_, position := s.feed(s.node(), entity.Position{})
	must(write(s, s.tell, "x", errand{To: "a", Words: numbered(2100)}))(s) // more than one sweep erases
	s.awaitWords("a", numbered(2100)...)
	equal(s, "version", must(write(s, s.burn, "a", none{}))(s).Version, 2101)
	s.wantWords("a")
	equal(s, "version", must(write(s, s.say, "a", "anew"))(s).Version, 2102)

	awaitErased := func(id string, after uint64) {
		testenv.Eventually(s, func() error {
			if r := read(s, s.History, entity.HistoryRequest{After: after, Limit: 1}, troupe.Entity(id)).Records[0]; !r.Erased || r.Data != nil {
				return fmt.Errorf("%+v", r)
			}
			return nil
		})
	}
	must(troupe.Write(t.Context(), s.node(), s.Consume, entity.Consumer{Name: "slow", Position: position}))(s)
	awaitErased("passed", 0)
	equal(s, "what the consumer has yet to read", read(s, s.State, entity.AsOf{Version: 1}, troupe.Entity("a")).State.Words, []string{"0"})
	must(troupe.Write(t.Context(), s.node(), s.Forget, entity.ConsumerName{Name: "slow"}))(s)
	awaitErased("a", 2099)
	fails(troupe.Read(t.Context(), s.node(), s.State, entity.AsOf{Version: 5}, troupe.Entity("a")))(s, entity.ErrErased, "")
	s.wantWords("a", "anew")
}

func TestNewBuildUpcastsOldEventsAndIgnoresOldCaches(t *testing.T) {
	s := start(t, 1)
	s.hear("a", numbered(20)...)
	s.cluster.Stop("n1")

	type tally struct{ Letters int }
	type written struct{ Letters int }
	next := entity.Define[tally]("diary", processors.Shards(2))
	wrote := entity.Event(next, "wrote", func(t tally, w written) tally { return tally{t.Letters + w.Letters} })
	entity.Upcast(next, "said", wrote, func(word string) written { return written{len(word)} })
	node := s.cluster.Start("n1", next)
	equal(s, "state", must(troupe.Read(t.Context(), node, next.State, entity.AsOf{}, troupe.Entity("a")))(s).State, tally{30})
	last := must(troupe.Read(t.Context(), node, next.History, entity.HistoryRequest{After: 19}, troupe.Entity("a")))(s).Records[0]
	equal(s, "record", last.Event+string(last.Data), `wrote{"Letters":2}`)

	s.cluster.Stop("n1")
	forgetful := entity.Define[tally]("diary", processors.Shards(2))
	node = s.cluster.Start("n1", forgetful)
	fails(troupe.Read(t.Context(), node, forgetful.State, entity.AsOf{}, troupe.Entity("a")))(s, processors.Unavailable, `no event "said"`)
	fails(troupe.Read(t.Context(), node, forgetful.Feed, entity.FeedRequest{}, s.shardOf("a")))(s, processors.Unavailable, "add an entity.Upcast")
}

// counters count how often their events are folded, and how slowly.
type counters struct {
	*entity.Def[int]
	add   *processors.CommandOp[int, int]
	folds atomic.Int64
}

func defineCounters(version uint32, foldTime time.Duration) *counters {
	c := &counters{Def: entity.Define[int]("counter", processors.Shards(1), processors.Version(version))}
	added := entity.Event(c.Def, "added", func(sum, n int) int {
		if c.folds.Add(1)%1000 == 0 {
			time.Sleep(1000 * foldTime)
		}
		return sum + n
	})
	c.add = entity.Request(c.Def, "add", func(sum int, _ entity.Context, times int) (_ int, effect entity.Effect, _ error) {
		return sum, effect.And(slices.Repeat([]entity.Effect{added.Emit(1)}, times)...), nil
	})
	return c
}

func TestReplaysStartFromACachedState(t *testing.T) {
	t.Parallel()
	c, a := defineCounters(1, 0), troupe.Entity("a")
	cluster := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{c.Def}})
	for _, times := range []int{4000, 100, 4000, 1, 1} {
		must(troupe.Write(t.Context(), cluster.Node("n1"), c.add, times, a))(t)
	}
	node := cluster.Restart("n1")
	c.folds.Store(0)
	equal(t, "sum", must(troupe.Write(t.Context(), node, c.add, 0, a))(t), 8102)
	equal(t, "folds to wake", c.folds.Swap(0), 2)
	equal(t, "sum", must(troupe.Read(t.Context(), node, c.State, entity.AsOf{Version: 4110}, a))(t).State, 4110)
	equal(t, "folds to look back", c.folds.Load(), 10)
}

func TestALongReplayHoldsUpNoOtherEntity(t *testing.T) {
	t.Parallel()
	old, slow, a := defineCounters(1, 0), defineCounters(2, 600*time.Microsecond), troupe.Entity("a")
	cluster := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{old.Def}})
	must(troupe.Write(t.Context(), cluster.Node("n1"), old.add, 3000, a))(t)
	cluster.Stop("n1")
	node := cluster.Start("n1", slow.Def) // The new version passes over the cache.
	fails(troupe.Read(t.Context(), node, slow.State, entity.AsOf{}, a))(t, entity.ErrLongReplay, "")
	fails(troupe.Write(t.Context(), node, slow.add, 1, a))(t, processors.Unavailable, "being replayed")
	must(troupe.Write(t.Context(), node, slow.add, 1, troupe.Entity("b")))(t)
	testenv.Eventually(t, func() error {
		_, err := troupe.Write(t.Context(), node, slow.add, 1, a)
		return err
	})
	equal(t, "sum", must(troupe.Read(t.Context(), node, slow.State, entity.AsOf{}, a))(t).State, 3001)
}

func TestNoCommandCanMakeTheFeedUnreadable(t *testing.T) {
	d := defineDiaries(processors.Shards(1))
	pasted := entity.Event(d.Def, "pasted", func(s diary, _ json.RawMessage) diary { return s })
	paste := entity.Command(d.Def, "paste", func(_ diary, _ entity.Context, depth int) (entity.Effect, error) {
		return pasted.Emit([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))), nil
	})
	s := startWith(t, d, testenv.Config{Nodes: 1})
	fails(write(s, paste, "a", 9999))(s, processors.Rejected, "nests too deeply")
	must(write(s, paste, "a", 9990, troupe.Key("\xff")))(s)
	equal(s, "causation", read(s, s.Feed, entity.FeedRequest{}, troupe.Shard(0)).Records[0].Causation, "key:\uFFFD")
}

func TestAFailingDiskHaltsTheJournalUntilItIsMended(t *testing.T) {
	s := start(t, 1, processors.Shards(1))
	for _, fault := range []func(){func() { s.cluster.FillDisk("n1", 100) }, func() { s.cluster.FailDisk("n1") }} {
		before := read(s, s.words, none{}, troupe.Entity("a"))
		s.hear("a", "safe")
		fault()
		fails(s.node().Snapshot(t.Context(), "diary"))(s, processors.Unavailable, "")
		s.cluster.Heal()
		s.awaitWords("a", append(before, "safe")...)
	}
	if !s.cluster.Logged("the journal's disk has failed") {
		t.Error("the journal met no failure")
	}
}

func TestADamagedJournalIsRefilledFromItsPeers(t *testing.T) {
	s := start(t, 3, processors.Shards(1))
	s.hear("a", numbered(10)...)
	s.cluster.Settle()
	s.cluster.Stop("n3")
	tables := must(filepath.Glob(filepath.Join(s.cluster.Dir("n3"), "state", "diary", "journal", "*.sst")))(s)
	data := must(os.ReadFile(tables[0]))(s)
	data[rand.New(rand.NewPCG(1, 1)).IntN(50)] ^= 1 // in its first block of data
	if err := os.WriteFile(tables[0], data, 0o600); err != nil {
		t.Fatal(err)
	}
	node := s.cluster.Start("n3")
	testenv.Eventually(s, func() error {
		words, err := troupe.Read(t.Context(), node, s.words, none{}, troupe.Entity("a"), troupe.Stale)
		if err == nil && len(words) > 0 {
			equal(s, "words", words, numbered(len(words)))
		}
		if !s.cluster.Logged("set a damaged replica aside") || len(words) < 10 {
			return fmt.Errorf("%v, %w", words, err)
		}
		return nil
	})
}

func TestEventsNeverGoBackInTime(t *testing.T) {
	s := start(t, 1)
	s.hear("a", "first")
	s.cluster.SetClock("n1", -time.Hour)
	s.hear("a", "second")
	records := read(s, s.History, entity.HistoryRequest{}, troupe.Entity("a")).Records
	equal(s, "time", records[1].Time, records[0].Time)
}
