package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
)

type groupCommand struct {
	Members  membersCommand  `cmd:"" help:"Show a group's members, or set them."`
	Transfer transferCommand `cmd:"" help:"Make a voter the leader of a group."`
	Snapshot snapshotCommand `cmd:"" help:"Have every member save a snapshot, and compact its log."`
	Inspect  inspectCommand  `cmd:"" help:"Show each replica of a group, and the command at which it halts."`
	Skip     skipCommand     `cmd:"" help:"Pass over the command at which every replica of a group halts."`
	Recreate recreateCommand `cmd:"" help:"Start a group that a recovery has lost again, empty."`
}

// selection is one group, or all.
type selection struct {
	Group string `arg:"" optional:"" help:"The group, such as kv."`
	All   bool   `env:"-" help:"Every group."`
}

func (s selection) Validate() error {
	if s.All == (s.Group != "") {
		return errors.New("give either a group or --all")
	}
	return nil
}

func (s selection) name() string { return either(s.All, httpapi.AllGroups, s.Group) }

type membersCommand struct {
	Selection selection `embed:""`
	Voters    nodeList  `env:"-" placeholder:"ID,..." help:"Move the group to these voters, and keep it there."`
	Learners  nodeList  `env:"-" placeholder:"ID,..." help:"With --voters: its read replicas."`
	Auto      bool      `env:"-" help:"Let the cluster place the group again."`
	Wait      wait      `embed:""`
}

func (c *membersCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	if c.Auto || c.Voters != nil || c.Learners != nil {
		placement := httpapi.Placement{Voters: c.Voters, Learners: c.Learners, Auto: c.Auto}
		if err := client.Admin(c.Wait.Timeout).Place(ctx, c.Selection.name(), placement); err != nil {
			return err
		}
	}
	members, err := client.Admin(0).Members(ctx, c.Selection.name())
	if err != nil {
		return err
	}
	return printRows(p.Stdout, g, members, []column[groups.GroupMembers]{
		{"GROUP", func(m groups.GroupMembers) string { return m.Group }},
		{"LEADER", func(m groups.GroupMembers) string { return m.Leader }},
		{"VOTERS", func(m groups.GroupMembers) string { return list(m.Voters) }},
		{"LEARNERS", func(m groups.GroupMembers) string { return list(m.Learners) }},
		{"LEAVING", func(m groups.GroupMembers) string { return list(m.Leaving) }},
		{"PLACEMENT", func(m groups.GroupMembers) string { return either(m.Pinned, "pinned", "auto") }},
		{"MOVING", func(m groups.GroupMembers) string { return either(m.Moving, "yes", "no") }},
	})
}

type transferCommand struct {
	Selection selection `embed:""`
	To        string    `env:"-" required:"" placeholder:"ID" help:"The node that is to lead."`
	Wait      wait      `embed:""`
}

func (c *transferCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	err := client.Admin(c.Wait.Timeout).Transfer(ctx, c.Selection.name(), c.To)
	return p.confirm(g, err, c.To+" leads "+either(c.Selection.All, "every group that it votes in", c.Selection.Group))
}

type snapshotCommand struct {
	Selection selection `embed:""`
	Wait      wait      `embed:""`
}

func (c *snapshotCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	reports, err := client.Admin(c.Wait.Timeout).Snapshot(ctx, c.Selection.name())
	if err != nil {
		return err
	}
	err = printRows(p.Stdout, g, reports, []column[groups.SnapshotReport]{
		{"GROUP", func(r groups.SnapshotReport) string { return r.Group }},
		{"NODE", func(r groups.SnapshotReport) string { return r.Node }},
		{"INDEX", func(r groups.SnapshotReport) string { return number(r.Index) }},
		{"ERROR", func(r groups.SnapshotReport) string { return r.Error }},
	})
	if slices.ContainsFunc(reports, func(r groups.SnapshotReport) bool { return r.Error != "" }) {
		return processors.Unavailable.Errorf("not every member saved a snapshot")
	}
	return err
}
