package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
)

type recoverCommand struct {
	Data string `required:"" placeholder:"DIR" help:"The data directory of the stopped node."`
	Yes  bool   `env:"-" help:"Act on the plan without asking."`
}

func (c *recoverCommand) Run(ctx context.Context, p Program, g *globals) error {
	var refusal error
	config := troupe.Config{Dir: c.Data, Logger: slog.New(slog.DiscardHandler)}
	err := troupe.Recover(ctx, config, func(plan groups.RecoveryPlan) bool {
		if refusal = p.printPlan(g, plan); refusal == nil && !c.Yes {
			refusal = p.askFor(ctx, g, "recover "+plan.Node)
		}
		return refusal == nil
	})
	switch {
	case errors.Is(err, groups.ErrDeclined):
		return processors.Rejected.Errorf("%v: %v", err, refusal)
	case err != nil:
		return withContext(err)
	case !g.JSON:
		fmt.Fprintln(p.Stdout, printable("recovered "+c.Data))
	}
	return nil
}

func (p Program) printPlan(g *globals, plan groups.RecoveryPlan) error {
	if g.JSON {
		return printJSON(p.Stdout, plan)
	}
	for line := range strings.SplitSeq(strings.TrimSpace(plan.String()), "\n") {
		if _, err := fmt.Fprintln(p.Stdout, printable(line)); err != nil {
			return err
		}
	}
	return nil
}

// askFor returns nil if the operator types the phrase.
func (p Program) askFor(ctx context.Context, g *globals, phrase string) error {
	if g.JSON {
		return errors.New("with --json, only --yes confirms")
	}
	fmt.Fprintf(p.Stderr, "\nTo go on, type %q:\n", phrase)
	typed, err := interruptibly(ctx, func() ([]byte, error) {
		lines := bufio.NewScanner(p.Stdin)
		lines.Scan()
		return lines.Bytes(), lines.Err()
	})
	if err == nil && strings.TrimSpace(string(typed)) != phrase {
		return fmt.Errorf("neither %q nor --yes was given", phrase)
	}
	return err
}

type recreateCommand struct {
	Group string `arg:"" help:"The group."`
	Wait  wait   `embed:""`
}

func (c *recreateCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	return p.confirm(g, client.Admin(c.Wait.Timeout).Recreate(ctx, c.Group), "recreated "+c.Group+", empty")
}
