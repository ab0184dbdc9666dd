package httpapi

import (
	"context"
	"net/http"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

const groupPath = groupsPath + "/" + groupWildcard

type (
	oneNode struct {
		Node string `json:"node"`
	}
	removal struct {
		Nodes []string `json:"nodes"`
	}
	replacement struct {
		Node string `json:"node"`
		Heir string `json:"heir"`
	}
	handover struct {
		To string `json:"to"`
	}
	logEntry struct {
		Index uint64 `json:"index"`
	}
)

// Placement is where a group is to be: on these members, or where the cluster puts it.
type Placement struct {
	Voters   []string `json:"voters"`
	Learners []string `json:"learners"`
	Auto     bool     `json:"auto"`
}

var (
	listNodes = lookup(membersPath, func(admin groups.Admin, ctx context.Context, _ string) ([]groups.NodeStatus, error) {
		return admin.Nodes(ctx)
	})
	removeNodes = change(membersPath+"/remove", func(ctx context.Context, admin groups.Admin, _ string, in removal) error {
		return admin.Remove(ctx, in.Nodes...)
	})
	replaceNode = change(membersPath+"/replace", func(ctx context.Context, admin groups.Admin, _ string, in replacement) error {
		return admin.Replace(ctx, in.Node, in.Heir)
	})
	drainNode = change(membersPath+"/drain", func(ctx context.Context, admin groups.Admin, _ string, in oneNode) error {
		return admin.Drain(ctx, in.Node)
	})
	activateNode = change(membersPath+"/activate", func(ctx context.Context, admin groups.Admin, _ string, in oneNode) error {
		return admin.Activate(ctx, in.Node)
	})

	listMembers  = lookup(groupPath+"/members", groups.Admin.Members)
	inspectGroup = lookup(groupPath+"/inspect", groups.Admin.Inspect)
	placeGroup   = change(groupPath+"/place", func(ctx context.Context, admin groups.Admin, group string, in Placement) error {
		if in.Auto == (len(in.Voters) > 0) { // To Admin, an empty body would mean auto.
			return processors.Invalid.Errorf("give either voters or auto")
		}
		return admin.SetMembers(ctx, group, in.Voters, in.Learners)
	})
	transferGroup = change(groupPath+"/transfer", func(ctx context.Context, admin groups.Admin, group string, in handover) error {
		return admin.Transfer(ctx, group, in.To)
	})
	skipCommand = change(groupPath+"/skip", func(ctx context.Context, admin groups.Admin, group string, in logEntry) error {
		return admin.Skip(ctx, group, in.Index)
	})
	recreateGroup = change(groupPath+"/recreate", func(ctx context.Context, admin groups.Admin, group string, _ nothing) error {
		return admin.Recreate(ctx, group)
	})
	snapshotGroup = endpoint[nothing, []groups.SnapshotReport]{
		http.MethodPost, groupPath + "/snapshot",
		func(ctx context.Context, admin groups.Admin, group string, _ nothing) ([]groups.SnapshotReport, error) {
			return admin.Snapshot(ctx, group)
		},
	}
)

func (a api) maintenance() (routes []route) {
	for _, e := range []interface{ route(api) route }{
		listNodes, removeNodes, replaceNode, drainNode, activateNode,
		listMembers, inspectGroup, placeGroup, transferGroup, skipCommand, recreateGroup, snapshotGroup,
	} {
		routes = append(routes, e.route(a))
	}
	return routes
}

func lookup[Out any](pattern string, method func(groups.Admin, context.Context, string) (Out, error)) endpoint[nothing, Out] {
	return endpoint[nothing, Out]{http.MethodGet, pattern, func(ctx context.Context, admin groups.Admin, group string, _ nothing) (Out, error) {
		return method(admin, ctx, group)
	}}
}

func change[In any](pattern string, perform func(context.Context, groups.Admin, string, In) error) endpoint[In, nothing] {
	return endpoint[In, nothing]{http.MethodPost, pattern, func(ctx context.Context, admin groups.Admin, group string, in In) (nothing, error) {
		return nothing{}, perform(ctx, admin, group, in)
	}}
}
