package embedded_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/bridge/embedded"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestEveryServerHearsEveryNode(t *testing.T) {
	t.Parallel()
	var log logBuffer
	cluster := testenv.Start(t, config(3))
	members, audiences := map[string]member{}, map[string]*audience{}
	for _, node := range cluster.Nodes() {
		members[node.ID()] = start(t, node, &log)
		audiences[node.ID()] = listen(t, members[node.ID()].server)
	}
	hearAll := func() {
		for _, a := range audiences {
			for _, node := range cluster.Nodes() {
				a.awaitSnapshot(t, node)
			}
		}
	}
	hearAll()

	leader := cluster.Leader("kv").ID()
	members[leader].stop(t)
	cluster.Stop(leader)
	delete(audiences, leader)
	for _, a := range audiences {
		a.await(t, leader, func(e events.RaftEvent) bool { return e.Kind == events.LeaderStop })
		successor := cluster.Leader("kv").ID()
		a.await(t, successor, func(e events.RaftEvent) bool { return e.Kind == events.LeaderStart })
	}

	restarted := cluster.Start(leader)
	audiences[leader] = listen(t, start(t, restarted, &log).server)
	hearAll()
	if noise := regexp.MustCompile(`.*(level=(WARN|ERROR)|://troupe:).*`).FindAllString(log.String(), -1); noise != nil {
		t.Errorf("the log holds warnings or passwords:\n%s", strings.Join(noise, "\n"))
	}
}

func TestRoutesFollowNodesThatJoinAndLeave(t *testing.T) {
	t.Parallel()
	cluster := testenv.Start(t, config(1))
	founder := start(t, cluster.Node("n1"), &logBuffer{})
	early := listen(t, founder.server)
	newcomer := start(t, cluster.Join(), &logBuffer{})
	cluster.Settle()
	early.awaitSnapshot(t, newcomer.node)
	listen(t, newcomer.server).awaitSnapshot(t, founder.node)

	// A removed node that still runs would take its share of requests, and fail them.
	must(t, founder.node.Admin().Remove(t.Context(), "n2"))
	testenv.Eventually(t, func() error {
		if _, err := early.Request(bridge.ReplaySubject("default", "n2"), nil, time.Second); !errors.Is(err, nats.ErrNoResponders) {
			return errors.Join(errors.New("there is still a route to n2"), err)
		}
		return nil
	})
}

func TestEarlySubscriberLearnsOfEarlierLeader(t *testing.T) {
	t.Parallel()
	cluster := testenv.Start(t, config(2))
	leader, follower := cluster.Leader("kv"), cluster.Follower("kv")
	early := listen(t, startServer(t, follower, &logBuffer{}))

	// The leader's bridge connects, and publishes to no one, before there is a route.
	cluster.Partition(leader.ID())
	start(t, leader, &logBuffer{})
	cluster.Heal()
	early.await(t, leader.ID(), func(e events.RaftEvent) bool { return e.Kind == events.MembersChanged })
	early.await(t, leader.ID(), func(e events.RaftEvent) bool { return e.Term > 0 && e.Kind != events.MembersChanged })

	// The follower has no bridge, so the route carries requests too.
	testenv.Eventually(t, func() error {
		_, err := early.Request(bridge.MetaSubject("default"), nil, time.Second)
		return err
	})
}

func TestRoutesNeedThePassword(t *testing.T) {
	t.Parallel()
	cluster := testenv.Start(t, config(2))
	startServer(t, cluster.Node("n1"), &logBuffer{})
	var announced string
	testenv.Eventually(t, func() (err error) {
		announced, err = cluster.Node("n2").Backstage().Transport.Announced(t.Context(), "n1", "nats-route")
		return err
	})
	route, err := url.Parse(announced)
	must(t, err)
	socket, err := net.Dial("tcp", route.Host)
	must(t, err)
	defer socket.Close()
	must(t, socket.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprint(socket, `CONNECT {"user":"troupe","pass":"wrong","cluster":"default"}`+"\r\n")
	must(t, err)
	if answer, _ := io.ReadAll(socket); !bytes.Contains(answer, []byte("Authorization Violation")) {
		t.Fatalf("the route answered %q", answer)
	}
}

func TestPayloadsUpToTroupesLimits(t *testing.T) {
	t.Parallel()
	type state struct{ Unused int }
	filler := processors.Define("filler", func() *state { return &state{} })
	processors.Query(filler, "fill", func(_ *state, size int) (string, error) { return strings.Repeat("x", size-len(`""`)), nil })
	node := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{kv.Definition, filler}}).Node("n1")
	client := listen(t, start(t, node, &logBuffer{}).server)
	call := func(subject string, body []byte) ([]byte, error) {
		reply, err := client.Request(subject, body, patience)
		must(t, err)
		return bridge.Result(reply)
	}
	if _, err := call(bridge.WriteSubject("default", "kv", "put"), make([]byte, processors.MaxPayload+1)); !errors.Is(err, processors.TooLarge) {
		t.Errorf("a command just over the limit: got %v", err)
	}
	if answer, err := call(bridge.ReadSubject("default", "filler", "fill"), fmt.Append(nil, processors.MaxAnswer)); len(answer) != processors.MaxAnswer {
		t.Errorf("an answer at the limit: got %d bytes, %v", len(answer), err)
	}
}

func TestFaultyConfig(t *testing.T) {
	t.Parallel()
	node := testenv.New(t, config(2)).Start("n1")
	taken := node.Addr().String()
	for _, config := range []embedded.Config{{Listen: taken}, {Listen: anyPort, RouteListen: taken}} {
		if _, err := embedded.Start(node, config); !errors.Is(err, syscall.EADDRINUSE) || !strings.Contains(err.Error(), taken) {
			t.Errorf("%+v: got error %v, want one that names the address in use", config, err)
		}
	}
	for config, mention := range map[embedded.Config]string{
		{}:                                   "HOST:PORT",
		{Listen: "4222"}:                     "HOST:PORT",
		{Listen: "0.0.0.0:0"}:                "--insecure",
		{Listen: anyPort, RouteListen: ":0"}: "routes: :0 is beyond loopback",
	} {
		if _, err := embedded.Start(node, config); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%+v: got error %v, want one that mentions %q", config, err, mention)
		}
	}
}
