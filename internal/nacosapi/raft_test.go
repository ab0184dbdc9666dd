package nacosapi

import (
	"fmt"
	"slices"
	"testing"

	"github.com/troupe/troupe/events"
)

func TestRaftMaintenance(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 4)
	s := serve(t, cluster.Node("n1"))
	ops := func(version, body string) answer {
		return s.do("POST /"+version+"/core/ops/raft", body, "Content-Type: application/json")
	}
	onConfig := func(command, value string) answer {
		return ops("v1", fmt.Sprintf(`{"groupId":"config","command":%q,"value":%q}`, command, value))
	}
	wantVoters := func(want ...string) {
		t.Helper()
		members, err := s.node.Admin().Members(t.Context(), configGroup)
		check(t, err)
		if got := slices.Sorted(slices.Values(members[0].Voters)); !slices.Equal(got, want) {
			t.Fatalf("the voters are %v, want %v", got, want)
		}
	}
	const done = `{"code":200,"message":"success","data":null}`

	onConfig("changePeers", "n2, n3,"+s.node.Backstage().Transport.Address("n4")).is(done)
	wantVoters("n2", "n3", "n4")
	for _, node := range []string{"n2", "n3"} {
		onConfig("transferLeader", node).is(done)
		cluster.Event(func(e events.RaftEvent) bool {
			return e.Kind == events.LeaderStart && e.Group == configGroup && e.Node == node
		})
	}
	s.publish("a", "1")
	onConfig("doSnapshot", "n2").is(done)
	cluster.Event(func(e events.RaftEvent) bool {
		return e.Kind == events.SnapshotSaved && e.Group == configGroup && e.Node == "n2"
	})

	onConfig("doSnapshot", "n1").has("400", "no replica")
	onConfig("removePeers", "n2,n3,n4").has("400", "no voter left")
	onConfig("removePeer", "").has("400", "must name")
	onConfig("changePeers", "").has("400", "must name")
	onConfig("changePeers", "n2,").has("400", "not the id")
	onConfig("transferLeader", "n2,n3").has("400", "the one node")
	onConfig("resetPeers", "n2").has("501", "troupe recover")
	onConfig("reboot", "").has("400", "it must be")
	ops("v2", `{"groupId":"","command":"removePeer","value":"n4"}`).has("400", "group")
	ops("v2", `{"groupId":null,"command":"removePeer","value":"n4"}`).has("400", "group")
	ops("v2", `{"group":"config","command":"removePeer","value":"n4"}`).has("400", "unknown")
	ops("v2", `{"groupId":"absent","command":"doSnapshot"}`).has("404", "absent")
	wantVoters("n2", "n3", "n4")

	onConfig("removePeer", "n2").is(done)
	wantVoters("n3", "n4")
	ops("v2", `{"command":"removePeers","value":"n2"}`).is(done)
	onConfig("transferLeader", "n2").has("400", "not the id")
	s.do("GET /v1/cs/configs?group=g&dataId=a", "").is("1")
}
