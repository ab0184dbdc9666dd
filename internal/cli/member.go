package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/httpapi"
)

// No flag of a change has a variable: one that was left set would redirect it.

type memberCommand struct {
	List     listCommand     `cmd:"" help:"List the cluster's nodes."`
	Remove   removeCommand   `cmd:"" help:"Move every group off these nodes, and shut them out for good."`
	Replace  replaceCommand  `cmd:"" help:"Remove a node, and give its votes to one that has joined."`
	Drain    drainCommand    `cmd:"" help:"Move every group off a node, which stays in the cluster."`
	Activate activateCommand `cmd:"" help:"End a node's draining, or call off its removal."`
}

// wait is what every change has in common.
type wait struct {
	Timeout time.Duration `env:"-" placeholder:"DURATION" default:"${change_timeout}" help:"How long to wait. A change that is recorded goes on after that. Default: ${default}"`
}

// confirm says what a change has done, unless it has failed.
func (p Program) confirm(g *globals, err error, done string) error {
	if err == nil {
		// The change is made, whether or not that can be said.
		fmt.Fprintln(p.Stdout, either(g.JSON, "{}", printable(done)))
	}
	return err
}

type listCommand struct{}

func (listCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	nodes, err := client.Admin(0).Nodes(ctx)
	if err != nil {
		return err
	}
	return printRows(p.Stdout, g, nodes, []column[groups.NodeStatus]{
		{"NODE", func(n groups.NodeStatus) string { return n.ID }},
		{"ADDRESS", func(n groups.NodeStatus) string { return n.Address }},
		{"STATE", func(n groups.NodeStatus) string { return n.State }},
		{"REACHABLE", func(n groups.NodeStatus) string { return either(n.Reachable, "yes", "no") }},
		{"VOTING", func(n groups.NodeStatus) string { return number(n.Voting) }},
		{"LEARNING", func(n groups.NodeStatus) string { return number(n.Learning) }},
		{"LEADING", func(n groups.NodeStatus) string { return number(n.Leading) }},
	})
}

type removeCommand struct {
	Nodes []string `arg:"" name:"node" help:"The nodes, running or not."`
	Wait  wait     `embed:""`
}

func (c *removeCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	return p.confirm(g, client.Admin(c.Wait.Timeout).Remove(ctx, c.Nodes...), "removed "+list(c.Nodes))
}

type replaceCommand struct {
	Node string `arg:"" help:"The node to remove, running or not."`
	Heir string `arg:"" help:"The node that takes its votes."`
	Wait wait   `embed:""`
}

func (c *replaceCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	return p.confirm(g, client.Admin(c.Wait.Timeout).Replace(ctx, c.Node, c.Heir), "replaced "+c.Node+" with "+c.Heir)
}

type drainCommand struct {
	Node string `arg:"" help:"The node."`
	Wait wait   `embed:""`
}

func (c *drainCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	return p.confirm(g, client.Admin(c.Wait.Timeout).Drain(ctx, c.Node), "drained "+c.Node)
}

type activateCommand struct {
	Node string `arg:"" help:"The node."`
	Wait wait   `embed:""`
}

func (c *activateCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	return p.confirm(g, client.Admin(c.Wait.Timeout).Activate(ctx, c.Node), "activated "+c.Node)
}
