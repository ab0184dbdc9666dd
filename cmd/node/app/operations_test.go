package app_test

import (
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/groups"
)

func wantVoters(t *testing.T, f *fleet, want ...string) {
	t.Helper()
	for _, g := range rows[groups.GroupMembers](t, f.nodes()[0], "group", "members", "--all") {
		if !slices.Equal(g.Voters, want) || g.Moving {
			t.Errorf("got %+v, want the voters %v", g, want)
		}
	}
}

func TestAClusterGrowsShrinksAndOutlivesItsFirstNodes(t *testing.T) {
	f := newFleet(t)
	f.start("n1")
	f.settle("n1")
	client := connect(t, f.node("n1").NATS)
	writes := f.keepWriting()

	f.join("n1", "n2", "n3")
	f.settle(trio...)
	wantVoters(t, f, trio...)
	writes.awaitMore()
	f.join("n2", "n4", "n5", "n6", "n7")
	f.settle("n1", "n2", "n3", "n4", "n5", "n6", "n7")
	writes.awaitMore()

	heard := make(chan *nats.Msg, 1024)
	hearFrom(t, client, "n7", heard)
	call(t, f.node("n5"), "group", "members", "kv", "--voters=n1,n2,n7")
	call(t, f.node("n5"), "group", "transfer", "kv", "--to=n7")
	if event := nextEvent(t, heard); event.Leader != "n7" {
		t.Errorf("a client of n1 hears %+v", event)
	}
	call(t, f.node("n5"), "group", "members", "kv", "--auto")

	replaced := f.withdraw("n1")
	call(t, f.node("n6"), "member", "replace", "n1", "n5")
	check(t, replaced.Stop(syscall.SIGTERM))
	writes.awaitMore()
	for _, id := range []string{"n2", "n3", "n4"} {
		f.withdraw(id) // They go on running, and must disturb nothing.
	}
	call(t, f.node("n6"), "member", "remove", "n2", "n3", "n4")
	f.settle("n5", "n6", "n7")
	wantVoters(t, f, "n5", "n6", "n7")
	writes.finish()
}

func TestARollingRestartFailsNoCall(t *testing.T) {
	t.Parallel()
	f := startTrio(t)
	writes := f.keepWriting()
	followsAnother := regexp.MustCompile(`"msg":"follow_start".*"group":"kv","leader":"n\d"`)
	for _, id := range trio {
		call(t, f.node(id), "group", "transfer", "kv", "--to", id)
		leader := f.withdraw(id)
		check(t, leader.Stop(syscall.SIGTERM))
		// Only a node that hands over is still there to follow its successor.
		if _, farewell, _ := strings.Cut(leader.Log(), `"msg":"stopping"`); !followsAnother.MatchString(farewell) {
			t.Errorf("%s did not hand over", id)
		}
		writes.awaitMore()
		f.restart(id)
		f.settle(trio...)
	}
	writes.finish()
	check(t, writes.failure())
}

func TestEveryNodeComesBackOnANewPort(t *testing.T) {
	t.Parallel()
	f := startTrio(t)
	writes := f.keepWriting()
	for _, comeBack := range []func(){
		func() { f.startAsPeers(trio...) },
		func() { f.join("n2", trio...) },
	} {
		f.kill(trio...)
		clear(f.addresses)
		comeBack()
		f.settle(trio...)
		writes.awaitMore()
	}
	writes.finish()
}
