package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// column is a heading, and the way to fill a cell under it.
type column[Row any] struct {
	heading string
	text    func(Row) string
}

// printRows prints a table for people, or JSON for programs.
func printRows[Row any](out io.Writer, g *globals, rows []Row, columns []column[Row]) error {
	if g.JSON {
		return printJSON(out, rows)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.heading
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
	for _, row := range rows {
		for i, c := range columns {
			cells[i] = cell(c.text(row))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func cell(text string) string { return cmp.Or(printable(text), "-") }

func list(names []string) string { return strings.Join(names, ",") }

func number[N int | uint64](n N) string { return fmt.Sprint(n) }

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
