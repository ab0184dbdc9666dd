package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
)

// A report of a halt speaks of the past, and the replica's next try may succeed.
// So a skip has two steps. First the catalogue suspends the group: no replica
// runs on a node that knows of that. Then, with every member at rest and still
// failing at the command, the catalogue records the skip, or else just resumes.

type suspension struct {
	Group string `json:"group"`
	// Token is random, so that no other attempt can conclude this one.
	Token string `json:"token"`
}

var suspend = defineAmendment("suspend", func(d *directory, c suspension) error {
	g, err := d.group(c.Group)
	if err == nil {
		g.Suspended = c.Token
		d.Groups[c.Group] = g
	}
	return err
})

type resumption struct {
	Of   suspension `json:"of"`
	Skip *skip      `json:"skip"`
	// Unheard are the nodes, being removed, whose replicas are given up unasked.
	Unheard []string `json:"unheard"`
}

var resume = defineAmendment("resume", func(d *directory, c resumption) error {
	g := d.Groups[c.Of.Group]
	if g.Suspended == "" || g.Suspended != c.Of.Token {
		return processors.Rejected.Errorf("another skip in %s has overtaken this one", c.Of.Group)
	}
	if g.Suspended = ""; c.Skip != nil {
		g.Skips = append(slices.Clone(g.Skips), *c.Skip)
	}
	d.Groups[c.Of.Group] = g
	for _, node := range c.Unheard {
		d.reseat(c.Of.Group, node)
	}
	return nil
})

// reportAtRest waits until this node has stored the suspension, and its replica heeds it.
var reportAtRest = defineProcedure("rest", func(ctx context.Context, e *Engine, c suspension) (ReplicaReport, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // longer than a restart's backoff
	defer cancel()
	if _, err := e.refresh(ctx, Linearizable); err != nil {
		return ReplicaReport{}, err
	}
	for e.directory().Groups[c.Group].Suspended == c.Token {
		r := e.replica(c.Group)
		if r == nil || r.resting.Load() && isClosed(r.dirFree()) {
			return e.report(c.Group), nil
		}
		if err := wake.After(ctx, 5*time.Millisecond); err != nil {
			return ReplicaReport{}, err
		}
	}
	return ReplicaReport{}, errors.New("another skip has overtaken this one")
})

// Skip has every replica pass over the one command at which a group halts, in
// the entry at index, now and on every replay. Its caller is told Rejected.
//
// Unless every member is failing at that command, Skip is refused: one of them
// may have applied it. A member that is still empty need not be, nor one that
// does not answer and is being removed. If Skip is cut short, the group may stay
// suspended until it is called again.
func (a Admin) Skip(ctx context.Context, group string, index uint64) error {
	e := a.engine
	if group == CatalogueGroup {
		return processors.Forbidden.Errorf("the commands of %s cannot be skipped", group)
	}
	if group == "" {
		return processors.NotFound.Errorf("a skip is in one group, and none is named")
	}
	reports, err := a.Inspect(ctx, group)
	if err != nil {
		return err
	}
	// A first look, so that a mistaken call does not suspend a healthy group.
	order := resumption{Of: suspension{group, e.directory().Groups[group].Suspended}}
	if _, _, refusal := agreeOnHalt(e.directory(), reports, index); refusal != nil {
		if order.Of.Token != "" {
			_ = resume.submit(ctx, e, order) // The refusal says more.
		}
		return refusal
	}

	order.Of.Token = newToken()
	if err := suspend.submit(ctx, e, order.Of); err != nil {
		return err
	}
	reports = nil
	for _, node := range e.directory().Groups[group].nodes(voter, learner, leaving) {
		report, err := reportAtRest.call(ctx, e, node, order.Of)
		if err != nil {
			report = silentReport(group, node)
		}
		reports = append(reports, report)
	}
	var refusal error
	order.Skip, order.Unheard, refusal = agreeOnHalt(e.directory(), reports, index)
	if err := resume.submit(context.WithoutCancel(ctx), e, order); err != nil {
		return err
	}
	return refusal
}

func agreeOnHalt(d *directory, reports []ReplicaReport, index uint64) (agreed *skip, unheard []string, err error) {
	for _, report := range reports {
		switch halt := report.Halt; {
		case halt != nil && halt.Index == index && halt.Position >= 0 && (agreed == nil || agreed.Position == halt.Position):
			agreed = &skip{index, halt.Position}
		case halt != nil:
			err = fmt.Errorf("%s does not report failing at one and the same command of entry %d, but at entry %d: %s", report.Node, index, halt.Index, halt.Cause)
		case report.Empty:
		case report.Silent && d.Nodes[report.Node].Removing:
			unheard = append(unheard, report.Node)
		case report.Silent:
			err = fmt.Errorf("%s does not answer; start it, or remove it", report.Node)
		default:
			err = fmt.Errorf("%s does not report failing at entry %d", report.Node, index)
		}
	}
	if err == nil && agreed == nil {
		err = fmt.Errorf("the group does not report failing at entry %d", index)
	}
	if err != nil {
		return nil, nil, processors.Rejected.Errorf("%v", err)
	}
	return agreed, unheard, nil
}
