package app_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func startCluster(t *testing.T) *local.Cluster {
	t.Helper()
	cluster, err := local.NewCluster(t.TempDir(), 3)
	check(t, err)
	t.Cleanup(cluster.Kill)
	restart(t, cluster)
	return cluster
}

func restart(t *testing.T, cluster *local.Cluster) {
	t.Helper()
	err := cluster.Start(patiently(t))
	logOnFailure(t, cluster.Nodes()...)
	check(t, err)
}

// putOwnName is a put whose value is its key.
func putOwnName(key string) string { return fmt.Sprintf(`{"key":%q,"value":%[1]q}`, key) }

func wantKeys(t *testing.T, node *local.Node, keys []string) {
	t.Helper()
	list, err := kv.List.Decode([]byte(call(t, node, "read", "kv", "list")))
	check(t, err)
	values := map[string]string{}
	for _, item := range list.Items {
		values[item.Key] = string(item.Value)
	}
	for _, key := range keys {
		if values[key] != strconv.Quote(key) {
			t.Errorf("on %s, the value of %s is %q", node.ID, key, values[key])
		}
	}
}

func TestEveryWayInSurvivesTheLeader(t *testing.T) {
	cluster := startCluster(t)
	_, followers, err := cluster.Leader(patiently(t), "kv")
	check(t, err)
	follower := followers[0]

	call(t, follower, "write", "kv", "put", putOwnName("cli"))
	response, err := http.Post(follower.HTTP+"/v1/groups/kv/write/put", "", strings.NewReader(putOwnName("http")))
	check(t, err)
	check(t, response.Body.Close())
	reply, err := connect(t, follower.NATS).Request(bridge.WriteSubject("default", "kv", "put"), []byte(putOwnName("nats")), patience)
	check(t, err)
	if _, err := bridge.Result(reply); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("NATS answers %v, and HTTP %s", err, response.Status)
	}

	leader, followers, err := cluster.Leader(patiently(t), "kv") // A busy machine may have moved it.
	check(t, err)
	// Each survivor has a client that listens for the other, so one hears the winner.
	heard := make(chan *nats.Msg, 1024)
	streams := map[string]watched{}
	for i, node := range followers {
		hearFrom(t, connect(t, node.NATS), followers[1-i].ID, heard)
		streams[node.ID] = watch(t, command(t, "events", "--json", "--server", node.HTTP))
		streams[node.ID].until(`"group":"kv"`, `"leader":"`+leader.ID)
	}
	leader.Kill()

	won := nextEvent(t, heard)
	streams[won.Node].until(`"kind":"leader_start","group":"kv"`, fmt.Sprintf(`"term":%d,`, won.Term))
	for _, node := range followers {
		wantKeys(t, node, []string{"cli", "http", "nats"})
	}
	for _, node := range followers {
		check(t, node.Stop(syscall.SIGTERM))
		streams[node.ID].until(`"code":"unavailable"`, "has ended")
		if streams[node.ID].Wait() == nil {
			t.Error("events exits 0 though its node has gone")
		}
	}
}

// hearFrom passes on one node's events, and returns once they can reach conn.
func hearFrom(t *testing.T, conn *nats.Conn, node string, heard chan<- *nats.Msg) {
	t.Helper()
	_, err := conn.Subscribe(bridge.EventSubject("default", "kv", events.LeaderStart), func(msg *nats.Msg) {
		if strings.Contains(string(msg.Data), `"node":"`+node+`"`) {
			heard <- msg
		}
	})
	check(t, err)
	testenv.Eventually(t, func() error {
		_, err := conn.Request(bridge.ReplaySubject("default", node), nil, time.Second)
		return err
	})
}

func nextEvent(t *testing.T, heard <-chan *nats.Msg) (event events.RaftEvent) {
	t.Helper()
	select {
	case msg := <-heard:
		check(t, json.Unmarshal(msg.Data, &event))
	case <-time.After(patience):
		t.Fatal("no event came over NATS")
	}
	return event
}

func TestAcknowledgedWritesSurviveACrashOfEveryNode(t *testing.T) {
	cluster := startCluster(t)
	const writersPerNode, enough = 4, 300
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()

	var count atomic.Int64
	acknowledged := make([][]string, 3*writersPerNode)
	for w := range acknowledged {
		client := cluster.Nodes()[w%3].Client
		writers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				key := fmt.Sprint(w, "-", i)
				if _, err := client.Write(ctx, &actors.Write{Group: "kv", Op: "put", Data: []byte(putOwnName(key))}); err != nil {
					if !errors.Is(err, processors.Unknown) && !errors.Is(err, processors.Unavailable) {
						t.Error(err)
					}
					return // The port of a dead node may become someone else's.
				}
				acknowledged[w] = append(acknowledged[w], key)
				count.Add(1)
			}
		})
	}
	once := []string{"write", "kv", "add", `{"key":"n","delta":1}`, "--key=once"}
	first := call(t, cluster.Nodes()[0], once...)
	testenv.Eventually(t, func() error {
		if n := count.Load(); n < enough {
			return fmt.Errorf("only %d writes are acknowledged", n)
		}
		return nil
	})
	cluster.Kill()
	writers.Wait()

	restart(t, cluster)
	for _, node := range cluster.Nodes() {
		wantKeys(t, node, slices.Concat(acknowledged...))
	}
	if again := call(t, cluster.Nodes()[1], once...); again != first {
		t.Errorf("a repeat under one key gives %s, then %s", first, again)
	}
}
