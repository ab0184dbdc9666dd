package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/httpapi"
)

type eventsCommand struct{}

func (eventsCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	for event, err := range client.Events(ctx) {
		switch {
		case err != nil:
		case g.JSON:
			err = printJSON(p.Stdout, event)
		default:
			_, err = fmt.Fprintln(p.Stdout, event.Time.Local().Format("15:04:05.000"), describe(event))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describe gives an event's kind, and the fields that matter for that kind.
func describe(e events.RaftEvent) string {
	line := fmt.Sprintf("%-15s group=%s node=%s term=%d", e.Kind, e.Group, e.Node, e.Term)
	switch e.Kind {
	case events.FollowStart:
		line += " leader=" + cell(e.Leader)
	case events.MembersChanged:
		line += " members=" + strings.Join(e.Members, ",")
	case events.SnapshotSaved, events.SnapshotLoaded:
		line += fmt.Sprintf(" index=%d", e.Index)
	case events.Error:
		line += fmt.Sprintf(" error=%q", e.Error)
	}
	return printable(line)
}
