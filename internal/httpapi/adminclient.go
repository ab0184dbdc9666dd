package httpapi

import (
	"context"
	"time"

	"github.com/troupe/troupe/groups"
)

// AdminClient is [groups.Admin] over HTTP, except that all groups are [AllGroups].
type AdminClient struct {
	client  *Client
	timeout time.Duration
}

// Admin returns a client whose calls wait for timeout or, if that is 0, for their default.
func (c *Client) Admin(timeout time.Duration) AdminClient { return AdminClient{c, timeout} }

// Nodes lists the cluster's nodes.
func (a AdminClient) Nodes(ctx context.Context) ([]groups.NodeStatus, error) {
	return listNodes.call(ctx, a, "", nothing{})
}

// Remove takes nodes out of the cluster for good.
func (a AdminClient) Remove(ctx context.Context, nodes ...string) error {
	return errorOf(removeNodes.call(ctx, a, "", removal{nodes}))
}

// Replace removes a node, and gives its votes to heir.
func (a AdminClient) Replace(ctx context.Context, node, heir string) error {
	return errorOf(replaceNode.call(ctx, a, "", replacement{node, heir}))
}

// Drain moves every group off a node.
func (a AdminClient) Drain(ctx context.Context, node string) error {
	return errorOf(drainNode.call(ctx, a, "", oneNode{node}))
}

// Activate lets a node have groups again.
func (a AdminClient) Activate(ctx context.Context, node string) error {
	return errorOf(activateNode.call(ctx, a, "", oneNode{node}))
}

// Members lists the members of a group.
func (a AdminClient) Members(ctx context.Context, group string) ([]groups.GroupMembers, error) {
	return listMembers.call(ctx, a, group, nothing{})
}

// Inspect returns what each member says of one group.
func (a AdminClient) Inspect(ctx context.Context, group string) ([]groups.ReplicaReport, error) {
	return inspectGroup.call(ctx, a, group, nothing{})
}

// Place moves a group.
func (a AdminClient) Place(ctx context.Context, group string, placement Placement) error {
	return errorOf(placeGroup.call(ctx, a, group, placement))
}

// Transfer makes a voter the leader of a group.
func (a AdminClient) Transfer(ctx context.Context, group, to string) error {
	return errorOf(transferGroup.call(ctx, a, group, handover{to}))
}

// Skip passes over the command at which one group halts.
func (a AdminClient) Skip(ctx context.Context, group string, index uint64) error {
	return errorOf(skipCommand.call(ctx, a, group, logEntry{index}))
}

// Recreate starts one group that a recovery has lost again, empty.
func (a AdminClient) Recreate(ctx context.Context, group string) error {
	return errorOf(recreateGroup.call(ctx, a, group, nothing{}))
}

// Snapshot has every member of a group save a snapshot.
func (a AdminClient) Snapshot(ctx context.Context, group string) ([]groups.SnapshotReport, error) {
	return snapshotGroup.call(ctx, a, group, nothing{})
}

func errorOf(_ nothing, err error) error { return err }
