package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
)

type watchCommand struct {
	Group  string  `arg:"" help:"The group, such as kv."`
	Prefix string  `env:"-" placeholder:"TEXT" help:"Keep to the keys that start with this."`
	After  *string `env:"-" placeholder:"EPOCH.INDEX" help:"Go on from this position. Default: the present"`
}

func (c *watchCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) (err error) {
	watch := processors.Watch{Prefix: c.Prefix}
	if c.After != nil {
		if watch.After, err = processors.ParsePosition(*c.After); err != nil {
			return err
		}
	}
	for page, err := range client.Watch(ctx, c.Group, watch) {
		if errors.Is(err, processors.Unavailable) && watch.After != nil {
			return processors.Unavailable.Errorf("%s; go on with --after %v", processors.AsError(err, processors.Unavailable).Message, watch.After)
		}
		if err == nil {
			err = printChanges(p.Stdout, page, g.JSON)
		}
		if err != nil {
			return err
		}
		watch.After = &page.Next
	}
	return nil
}

func printChanges(out io.Writer, page processors.Changes, asJSON bool) error {
	if asJSON {
		return printJSON(out, page)
	}
	for _, change := range page.Changes {
		line := fmt.Sprintf("%d %q %s", change.Index, change.Key, cmp.Or(string(change.Value), "deleted"))
		if _, err := fmt.Fprintln(out, printable(line)); err != nil {
			return err
		}
	}
	return nil
}
