package troupe_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func present(t *testing.T, node *troupe.Node, group string) *processors.Position {
	t.Helper()
	page, err := node.Poll(t.Context(), group, processors.Watch{})
	succeeds(t, err)
	return &page.Next
}

// watched returns the next changes of kv, as "key=value".
func watched(t *testing.T, node *troupe.Node, w processors.Watch, count int) string {
	t.Helper()
	var seen []string
	for page, err := range node.Watch(within(t, 30*time.Second), "kv", w) {
		succeeds(t, err)
		for _, change := range page.Changes {
			seen = append(seen, change.Key+"="+string(change.Value))
		}
		if len(seen) >= count {
			break
		}
	}
	return strings.Join(seen, " ")
}

func set(t *testing.T, node *troupe.Node, key, value string) {
	t.Helper()
	write(t, node, kv.Put, kv.PutRequest{Key: key, Value: []byte(value)})
}

func TestAWatchResumesOnAnyNodeAndAcrossSnapshots(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 4, Definitions: defs(kv.Definition)})
	set(t, c.Node("n1"), "a/0", "0")
	w := processors.Watch{Prefix: "a/", After: present(t, c.Node("n2"), "kv")}
	set(t, c.Node("n1"), "a/1", "1")
	set(t, c.Node("n1"), "b", "2")
	set(t, c.Node("n1"), "a/2", "null")
	write(t, c.Node("n1"), kv.Delete, kv.DeleteRequest{Key: "a/1"})
	for _, id := range c.IDs() { // One of the four has no replica.
		equal(t, id, watched(t, c.Node(id), w, 3), "a/1=1 a/2=null a/1=")
	}
	_, err := c.Node("n1").Admin().Snapshot(t.Context(), "kv")
	succeeds(t, err)
	for _, id := range c.IDs() {
		c.Restart(id)
	}
	set(t, c.Node("n1"), "a/3", "3")
	for _, id := range c.IDs() {
		equal(t, id, watched(t, c.Node(id), w, 4), "a/1=1 a/2=null a/1= a/3=3")
	}
}

func TestAFollowersWatcherWaitsForNoHeartbeat(t *testing.T) {
	t.Parallel()
	c := timelessCluster(t, 3)
	leader, follower := c.Leader("kv"), c.Follower("kv")
	w := processors.Watch{After: present(t, follower, "kv")}
	_, err := follower.Poll(within(t, time.Millisecond), "kv", w)
	succeeds(t, err)
	add(t, leader, 1)
	equal(t, "changes", watched(t, follower, w, 1), "n=1")
}

// hasty records its payload, which is its key, and keeps few changes.
var (
	hasty   = processors.Define("hasty", func() *int { return new(0) }, processors.WatchHistory(1000))
	mention = processors.Command(hasty, "mention", func(_ *int, e processors.Entry, key string) (bool, error) {
		if e.Record(key, []byte("1")); key == "garbage" {
			e.Record(key, []byte("{"))
		}
		return true, nil
	})
)

func TestAWatchThatFallsBehindIsToldSo(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, hasty)
	start := present(t, node, "hasty")
	for range 30 {
		write(t, node, mention, "noise")
	}
	var ended error
	for _, ended = range node.Watch(t.Context(), "hasty", processors.Watch{Prefix: "other", After: start}) {
		equal(t, "compacted", errors.Is(ended, processors.ErrCompacted), true)
	}
	fails(t, ended, processors.Rejected, fmt.Sprint("the watch is at ", start.Index))
}

func TestBadWatchesAreRefused(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, hasty)
	start := present(t, node, "hasty")
	write(t, node, mention, "garbage")
	for payload, want := range map[string]struct {
		code processors.Code
		text string
	}{
		`{"from":1}`: {processors.Invalid, `unknown field "from"`},
		`{"prefix":"` + strings.Repeat("p", 5000) + `"}`:   {processors.Invalid, "the limit is 4096"},
		`{"after":{"epoch":2,"index":1}}`:                  {processors.Rejected, "no such position"},
		fmt.Sprintf(`{"after":{"index":%d}}`, start.Index): {processors.Rejected, "not JSON"},
	} {
		_, err := node.Read(t.Context(), &actors.Read{Group: "hasty", Op: processors.WatchOp, Data: []byte(payload)})
		fails(t, err, want.code, want.text)
	}
	_, err := node.Poll(t.Context(), "nowhere", processors.Watch{After: start})
	fails(t, err, processors.NotFound, "nowhere")
}

func TestAnActorWatchesByReads(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, kv.Definition)
	start := present(t, node, "kv")
	request := &actors.Read{Group: "kv", Op: processors.WatchOp, Data: fmt.Appendf(nil, `{"after":{"epoch":1,"index":%d}}`, start.Index), ID: 7}
	add(t, node, 4)
	answer, err := node.System().Root.RequestFuture(node.Router(), request, time.Minute).Result()
	succeeds(t, err)
	reply, index := answer.(*actors.Reply), present(t, node, "kv").Index
	equal(t, "reply", fmt.Sprint(reply.ID, reply.Err, string(reply.Data)),
		fmt.Sprintf(`7 <nil>{"changes":[{"index":%d,"key":"n","value":4}],"next":{"epoch":1,"index":%[1]d}}`, index))
}

func TestAWatchOnANodeThatIsCutOffFailsOrWaits(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	leader, node := c.Leader("kv"), c.Follower("kv")
	w := processors.Watch{After: present(t, node, "kv")}
	c.Partition(node.ID())
	add(t, leader, 1)
	testenv.Eventually(t, func() error {
		if page, err := node.Poll(within(t, 100*time.Millisecond), "kv", w); !errors.Is(err, processors.Unavailable) {
			return fmt.Errorf("got %v, %w", page, err)
		}
		return nil
	})
	c.Heal()
	equal(t, "changes", watched(t, node, w, 1), "n=1")
}

func TestAWatchEndsWithItsNode(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, kv.Definition)
	var ended error
	for _, ended = range node.Watch(context.WithoutCancel(t.Context()), "kv", processors.Watch{}) {
		succeeds(t, node.Close())
	}
	fails(t, ended, processors.Unavailable, "closed")
}

func TestARestoreRefusesEarlierPositions(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, kv.Definition)
	add(t, node, 1)
	var backup bytes.Buffer
	_, err := node.Admin().Backup(t.Context(), &backup, nil)
	succeeds(t, err)
	add(t, node, 10)
	undone := present(t, node, "kv")

	for range 2 { // The second restore undoes all of the first.
		config := troupe.Config{Dir: t.TempDir()}
		_, err = troupe.Restore(t.Context(), config, bytes.NewReader(backup.Bytes()), nil)
		succeeds(t, err)
		restored := open(t, config, kv.Definition)
		for range 3 {
			add(t, restored, 1)
		}
		equal(t, "changes", watched(t, restored, processors.Watch{After: &processors.Position{}}, 4), "n=1 n=2 n=3 n=4")
		_, err = restored.Poll(t.Context(), "kv", processors.Watch{After: undone})
		equal(t, fmt.Sprint("lost: ", err), errors.Is(err, processors.ErrLostPosition), true)
		undone = present(t, restored, "kv")
	}
}
