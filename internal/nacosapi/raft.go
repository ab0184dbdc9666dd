package nacosapi

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
)

// raftCommand is a request for maintenance.
type raftCommand struct {
	// Group is missing for all groups. An empty name or null is refused, so that no
	// unset variable turns into all of them.
	Group   jsontext.Value `json:"groupId"`
	Command string         `json:"command"`
	// Value names nodes, by id or by peer address, with commas between.
	Value string `json:"value"`
}

func readRaftCommand(f *form) (c raftCommand) {
	if err := json.Unmarshal(f.document(), &c, json.RejectUnknownMembers(true)); err != nil {
		f.fail(processors.Invalid.Errorf("the body must be application/json, with command, value and perhaps groupId: %v", err))
	}
	return c
}

func (a *api) maintain(ctx context.Context, c raftCommand) (restResult[*string], error) {
	done := restOK[*string](nil)
	var group string
	if c.Group != nil {
		_ = json.Unmarshal(c.Group, &group) // Anything but a string leaves it empty.
		if err := processors.CheckName("group", group); err != nil {
			return done, err
		}
	}
	perform, err := raftOperation(c.Command)
	if err != nil {
		return done, err
	}
	ctx, cancel := a.untilStopping(ctx, httpapi.DefaultChangeTimeout) // A change goes on without this node.
	defer cancel()
	admin := a.node.Admin()
	nodes, err := nodesNamed(ctx, admin, c.Value)
	if err != nil {
		return done, err
	}
	if err = perform(ctx, admin, group, nodes); errors.Is(err, processors.NotFound) {
		err = missing(codeNotFound, err.Error())
	}
	return done, err
}

func raftOperation(command string) (func(ctx context.Context, admin groups.Admin, group string, nodes []string) error, error) {
	switch command {
	case "transferLeader":
		return transferLeader, nil
	case "doSnapshot":
		return doSnapshot, nil
	case "removePeer", "removePeers":
		return removePeers, nil
	case "changePeers":
		return changePeers, nil
	case "resetPeers", "resetRaftCluster", "restRaftCluster": // Nacos documents the second spelling, and takes the third.
		return nil, unsupported("a reset of a running node", "with a quorum, use changePeers; if it is lost for good, stop the node and run `troupe recover`")
	}
	return nil, processors.Invalid.Errorf("the command is %.80q; it must be transferLeader, doSnapshot, removePeer, removePeers or changePeers", command)
}

func nodesNamed(ctx context.Context, admin groups.Admin, value string) (ids []string, err error) {
	if value == "" {
		return nil, nil
	}
	all, err := admin.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(value, ",") {
		name = strings.TrimSpace(name)
		matching := slices.DeleteFunc(slices.Clone(all), func(n groups.NodeStatus) bool { return name == "" || n.ID != name && n.Address != name })
		if len(matching) != 1 {
			return nil, processors.Invalid.Errorf("%.80q is not the id or the peer address of one node of this cluster", name)
		}
		ids = append(ids, matching[0].ID)
	}
	return ids, nil
}

func transferLeader(ctx context.Context, admin groups.Admin, group string, nodes []string) error {
	if len(nodes) != 1 {
		return processors.Invalid.Errorf("the value must name the one node that is to lead")
	}
	return admin.Transfer(ctx, group, nodes[0])
}

// doSnapshot has every member save one, and answers for the named nodes, or else for all.
func doSnapshot(ctx context.Context, admin groups.Admin, group string, nodes []string) error {
	reports, err := admin.Snapshot(ctx, group)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if !slices.ContainsFunc(reports, func(r groups.SnapshotReport) bool { return r.Node == node }) {
			return processors.Invalid.Errorf("%s has no replica to take a snapshot of", node)
		}
	}
	for _, r := range reports {
		if r.Error != "" && (nodes == nil || slices.Contains(nodes, r.Node)) {
			return processors.Unavailable.Errorf("%s took no snapshot of %s: %s", r.Node, r.Group, r.Error)
		}
	}
	return nil
}

// removePeers takes nodes out of one group, or else out of the cluster.
func removePeers(ctx context.Context, admin groups.Admin, group string, nodes []string) error {
	if nodes == nil {
		return processors.Invalid.Errorf("the value must name the nodes to remove")
	}
	if group == "" {
		return admin.Remove(ctx, nodes...)
	}
	members, err := admin.Members(ctx, group)
	if err != nil {
		return err
	}
	leaving := func(id string) bool { return slices.Contains(nodes, id) }
	voters, learners := slices.DeleteFunc(members[0].Voters, leaving), slices.DeleteFunc(members[0].Learners, leaving)
	if len(voters) == 0 {
		return processors.Invalid.Errorf("%s would have no voter left", group)
	}
	return admin.SetMembers(ctx, group, voters, learners)
}

func changePeers(ctx context.Context, admin groups.Admin, group string, nodes []string) error {
	if nodes == nil { // To Admin, that would mean that the cluster chooses.
		return processors.Invalid.Errorf("the value must name the new voters")
	}
	return admin.SetMembers(ctx, group, nodes, nil)
}
