package cli

import (
	"context"
	"fmt"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/httpapi"
)

type statusCommand struct{}

func (statusCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	groups, err := client.Groups(ctx)
	if err != nil {
		return err
	}
	err = printRows(p.Stdout, g, groups, []column[events.Group]{
		{"GROUP", func(g events.Group) string { return g.Group }},
		{"LEADER", func(g events.Group) string { return g.Leader }},
		{"TERM", func(g events.Group) string { return number(g.Term) }},
		{"APPLIED", func(g events.Group) string { return number(g.Applied) }},
		{"MEMBERS", func(g events.Group) string { return list(g.Members) }},
	})
	for _, group := range groups {
		if group.Error != "" && !g.JSON && err == nil {
			_, err = fmt.Fprintln(p.Stdout, oneLine(group.Group+": "+group.Error))
		}
	}
	return err
}
