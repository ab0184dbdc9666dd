package actors

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/tracing"
	"github.com/troupe/troupe/processors"
)

// Spans are named from the definition, never from the text of a call. l is nil
// if the call names no group.

func (l *lane) nameWrite(op string) tracing.Call {
	if l == nil {
		return tracing.Call{Kind: "write"}
	}
	return l.name("write", l.spec.Commands, op)
}

func (l *lane) nameRead(op string, consistency groups.Consistency) tracing.Call {
	if l == nil {
		return tracing.Call{Kind: "read"}
	}
	name := l.name("read", l.spec.Queries, op)
	if consistency.Check() == nil {
		name.Consistency = string(cmp.Or(consistency, groups.Linearizable))
	}
	return name
}

func (l *lane) name(kind string, known map[string]processors.Operation, op string) tracing.Call {
	if _, ok := known[op]; !ok {
		op = ""
	}
	return tracing.Call{Kind: kind, Definition: l.spec.Name, Group: l.group, Op: op}
}

// startSpan lets Troupe's own calls join a trace, and start none.
func (rt *Runtime) startSpan(ctx context.Context, c *call, parent trace.SpanContext, name tracing.Call) {
	if c.privileged || name.Group == groups.CatalogueGroup {
		ctx = tracing.Background(ctx)
	}
	c.span = rt.tracer.Enter(ctx, parent, name)
}

// endSpan is for the caller's goroutine.
func (c *call) endSpan(err error) {
	if c.span != nil {
		tracing.End(c.span, codeOf(err), time.Now())
	}
}

func codeOf(err error) string {
	if err == nil {
		return ""
	}
	return string(processors.AsError(err, processors.Invalid).Code)
}

// parentsOf lists the spans that a peer is to continue.
func parentsOf(calls []*call) (parents []tracing.Parent) {
	for i, c := range calls {
		if c.span != nil && c.span.SpanContext().IsSampled() {
			parents = append(parents, tracing.Parent{Position: i, Span: c.span.SpanContext()})
		}
	}
	return parents
}

// spanUntil wraps the answer to a peer's request, so that it also ends a span under each parent.
func (rt *Runtime) spanUntil(done func(groups.Outcome), parents []tracing.Parent, name func(position int) tracing.Call) func(groups.Outcome) {
	if rt.tracer == nil || len(parents) == 0 {
		return done
	}
	began, names := time.Now(), make([]tracing.Call, len(parents))
	for i, p := range parents {
		names[i] = name(p.Position)
	}
	return func(outcome groups.Outcome) {
		ended := time.Now()
		for i, p := range parents {
			rt.tracer.Served(p.Span, names[i], string(failureAt(outcome, p.Position)), began, ended)
		}
		done(outcome)
	}
}

// failureAt is the code with which one attempt at a call has failed, if it has.
func failureAt(outcome groups.Outcome, position int) processors.Code {
	switch {
	case position < len(outcome.Results) && outcome.Results[position].Err != nil:
		return outcome.Results[position].Err.Code
	case outcome.Verdict == groups.Served:
		return ""
	case outcome.Verdict == groups.InDoubt:
		return processors.Unknown
	default:
		return processors.Unavailable
	}
}
