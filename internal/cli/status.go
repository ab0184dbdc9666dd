package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/troupe/troupe/internal/httpapi"
)

type statusCommand struct{}

func (statusCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	groups, err := client.Groups(ctx)
	if err != nil {
		return err
	}
	if g.JSON {
		return printJSON(p.Stdout, groups)
	}
	table := tabwriter.NewWriter(p.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GROUP\tLEADER\tTERM\tAPPLIED\tMEMBERS")
	for _, group := range groups {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\n", cell(group.Group), cell(group.Leader), group.Term, group.Applied, cell(strings.Join(group.Members, ",")))
	}
	for _, group := range groups {
		if group.Error != "" {
			fmt.Fprintln(table, printable(group.Group+": "+group.Error))
		}
	}
	return table.Flush()
}

func cell(text string) string { return cmp.Or(printable(text), "-") }
