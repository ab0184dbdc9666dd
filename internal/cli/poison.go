package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/httpapi"
)

type inspectCommand struct {
	Group string `arg:"" help:"The group."`
}

func (c *inspectCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	reports, err := client.Admin(0).Inspect(ctx, c.Group)
	if err != nil {
		return err
	}
	err = printRows(p.Stdout, g, reports, []column[groups.ReplicaReport]{
		{"NODE", func(r groups.ReplicaReport) string { return r.Node }},
		{"LEADER", func(r groups.ReplicaReport) string { return r.Leader }},
		{"TERM", func(r groups.ReplicaReport) string { return number(r.Term) }},
		{"APPLIED", func(r groups.ReplicaReport) string { return number(r.Applied) }},
		{"ERROR", func(r groups.ReplicaReport) string { return r.Error }},
	})
	if err != nil || g.JSON {
		return err
	}
	return printHalts(p.Stdout, reports)
}

// printHalts prints each halt once, under the nodes that report it.
func printHalts(out io.Writer, reports []groups.ReplicaReport) error {
	var halts []string
	nodes := map[string][]string{}
	for _, report := range reports {
		if report.Halt == nil {
			continue
		}
		halt := describeHalt(report.Halt)
		if nodes[halt] = append(nodes[halt], report.Node); !slices.Contains(halts, halt) {
			halts = append(halts, halt)
		}
	}
	for _, halt := range halts {
		if _, err := fmt.Fprintf(out, "\nHalted on %s:\n%s", printable(list(nodes[halt])), halt); err != nil {
			return err
		}
	}
	return nil
}

func describeHalt(halt *groups.HaltReport) string {
	var text strings.Builder
	field := func(name, value string) { fmt.Fprintf(&text, "  %-9s %s\n", name, cell(value)) }
	field("index", number(halt.Index))
	field("cause", halt.Cause)
	if halt.Position >= 0 {
		field("operation", halt.Op)
		field("key", halt.Key)
		field("payload", string(halt.Data))
	}
	return text.String()
}

type skipCommand struct {
	Group string `arg:"" help:"The group."`
	Index uint64 `arg:"" help:"The index that inspect shows."`
	Wait  wait   `embed:""`
}

func (c *skipCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	err := client.Admin(c.Wait.Timeout).Skip(ctx, c.Group, c.Index)
	return p.confirm(g, err, fmt.Sprintf("%s skips the failing command of entry %d", c.Group, c.Index))
}
