package nacosapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
	"github.com/troupe/troupe/testenv"
)

const (
	poll    = "POST /v1/cs/configs/listener"
	forLong = "Long-Pulling-Timeout: 60000"
)

func (s site) awaitListened(want int) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		ls := s.server.api.listeners
		ls.mu.Lock()
		defer ls.mu.Unlock()
		if ls.count != want || want == 0 && len(ls.byKey) > 0 {
			return fmt.Errorf("%d configs are listened to, under %d keys", ls.count, len(ls.byKey))
		}
		return nil
	})
}

func (s site) startPoll(lines ...string) <-chan answer {
	answered := make(chan answer, 1)
	go func() { answered <- s.do(poll, listening(lines...), forLong) }()
	s.awaitListened(len(lines))
	return answered
}

func TestLongPoll(t *testing.T) {
	s := soleSite(t)
	s.publish("a", "1")
	s.do(poll, listening("a g ", "b g ", "a g  public", "a g  other"), forLong).is("a%02g%01a%02g%02public%01")
	s.do(poll, listening("a g "+md5Of("1")), "Long-Pulling-Timeout: 510").is("")
	s.do(poll, listening("a g "+md5Of("1")), forLong, "Long-Pulling-Timeout-No-Hangup: true").is("")
	s.do(poll, listening("a g")).has("400", "each must be")

	answered := s.startPoll("a g "+md5Of("1"), "b g ")
	s.publish("a", "1")
	s.publish("b", "2")
	(<-answered).is("b%02g%01")
	s.awaitListened(0)

	answered = s.startPoll("c g ")
	check(t, s.server.Shutdown(t.Context()))
	(<-answered).is("")
}

func TestNoChangeFallsBetweenAListenAndItsCheck(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3)
	leader, follower := cluster.Leader(configGroup), cluster.Follower(configGroup)
	cluster.Delay(leader.ID(), follower.ID(), 10*time.Millisecond, 10*time.Millisecond)
	writer, lagging := serve(t, leader), serve(t, follower)
	held := ""
	for i := range 30 {
		answered := make(chan answer, 1)
		go func() { answered <- lagging.do(poll, listening("a g "+held), forLong) }()
		writer.publish("a", fmt.Sprint(i))
		(<-answered).is("a%02g%01")
		held = md5Of(fmt.Sprint(i))
	}
}

// A watch that starts late is like one that starts again after ErrCompacted.
func TestANewWatchChecksEverything(t *testing.T) {
	s := soleSite(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	ls, a, b := newListeners(s.node, maxListened), configName{DataID: "a", Group: "g"}, configName{DataID: "b", Group: "g"}
	l := ls.open()
	if changed, err := l.listen(ctx, []holding{{a, ""}, {b, ""}}); changed != nil || err != nil {
		t.Fatal(changed, err)
	}
	s.publish("b", "unwatched")
	go ls.follow(ctx)
	if changed := l.next(ctx); !slices.Equal(changed, []configName{b}) {
		t.Errorf("got %v, want %v", changed, b)
	}
}

func TestAListenerHearsOfAChangeThatWasCompactedAway(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3)
	leader, follower := cluster.Leader(configGroup), cluster.Follower(configGroup)
	writer, lagging := serve(t, leader), serve(t, follower)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	l, a := lagging.server.api.listeners.open(), configName{DataID: "a", Group: "g"}
	_, err := l.listen(ctx, []holding{{a, ""}})
	check(t, err)
	writer.publish("a", "1")
	l.next(ctx) // So the watch has begun.
	_, err = l.listen(ctx, []holding{{a, md5Of("1")}, {configName{DataID: "b", Group: "g"}, ""}})
	check(t, err)

	cluster.Partition(follower.ID())
	writer.publish("b", "unseen")
	padding := config.ImportRequest{Policy: config.Overwrite}
	for i := range shortLog / config.MaxDataID / 2 {
		padding.Documents = append(padding.Documents, config.Document{Key: config.Key{DataID: fmt.Sprintf("%0*d", config.MaxDataID, i)}, Content: "x"})
	}
	for range 2 {
		write(t, leader, config.Import, padding)
	}
	for _, node := range cluster.Nodes() {
		if node != follower {
			_, err := node.Snapshot(ctx, configGroup)
			check(t, err)
		}
	}
	cluster.ResetConnections(follower.ID()) // Or the entries that are on their way would arrive.
	cluster.Heal()
	if changed := l.next(ctx); len(changed) != 1 || changed[0].DataID != "b" {
		t.Errorf("got %v, want b", changed)
	}
}

func TestPushesRepeatUntilTheClientListensAgain(t *testing.T) {
	s := soleSite(t)
	c := s.connect()
	listen := func(on bool, dataID, md5 string) answer {
		return c.call("ConfigBatchListenRequest", fmt.Sprintf(`{"listen":%t,"configListenContexts":[{"dataId":%q,"group":"g","md5":%q},{"dataId":"*"}]}`, on, dataID, md5)).
			has("ConfigChangeBatchListenResponse", succeeded)
	}
	listen(true, "a", "").has("ConfigChangeBatchListenResponse", `"changedConfigs":[]`)
	listen(true, "b", "")
	s.publish("a", "1")
	c.await("ConfigChangeNotifyRequest", `"dataId":"a","group":"g","tenant":""`)
	c.await("ConfigChangeNotifyRequest", `"dataId":"a"`)
	listen(true, "a", "").has("ConfigChangeBatchListenResponse", `"changedConfigs":[{"dataId":"a"`)

	listen(false, "a", "")
	s.awaitListened(1)
	check(t, c.conn.Close())
	s.awaitListened(0)
}

func TestLimitsOnAListener(t *testing.T) {
	s := soleSite(t)
	longest := config.Key{Namespace: strings.Repeat("🍵", config.MaxNamespace), Group: strings.Repeat("🍵", config.MaxGroup)}
	var holdings []holding
	for i := range maxListened + 1 {
		name := configName{DataID: fmt.Sprintf("%05d", i)}
		if i < keysPerRead {
			name = configName{name.DataID + strings.Repeat("🍵", config.MaxDataID-5), longest.Group, longest.Namespace}
		}
		holdings = append(holdings, holding{name, ""})
	}
	l := s.server.api.listeners.open()
	_, err := l.listen(t.Context(), holdings[:maxListened])
	check(t, err)
	if _, err := l.listen(t.Context(), holdings[maxListened:]); !errors.Is(err, processors.TooLarge) {
		t.Errorf("one more gives %v", err)
	}
	l.close()
	s.awaitListened(0)
}
