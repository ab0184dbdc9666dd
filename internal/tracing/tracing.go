// Package tracing makes the OpenTelemetry spans of calls, and carries their
// contexts from clients and between nodes.
//
// A span holds only names that a definition has declared, and an error's code:
// payloads, keys, entities' ids and errors' texts belong to users.
package tracing

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

const (
	scope = "github.com/troupe/troupe"
	// maxBacklog bounds the work that waits for a slow provider. Beyond it, spans are lost.
	maxBacklog = 1 << 14
	// closePatience is how long Close waits for such a provider.
	closePatience = time.Second
)

// Tracer makes one node's spans.
type Tracer struct {
	tracer trace.Tracer
	node   attribute.KeyValue

	// A provider may export as a span ends. The router and the replicas must not
	// wait for that, so they leave it to a goroutine.
	backlog          chan func()
	closing, drained chan struct{}
}

// New returns nil if provider is.
func New(provider trace.TracerProvider, node string) *Tracer {
	if provider == nil {
		return nil
	}
	t := &Tracer{
		tracer: provider.Tracer(scope), node: attribute.String("troupe.node", node),
		backlog: make(chan func(), maxBacklog), closing: make(chan struct{}), drained: make(chan struct{}),
	}
	go t.work()
	return t
}

func (t *Tracer) work() {
	defer close(t.drained)
	for {
		select {
		case job := <-t.backlog:
			job()
		case <-t.closing:
			for range len(t.backlog) {
				(<-t.backlog)()
			}
			return
		}
	}
}

func (t *Tracer) later(job func()) {
	select {
	case t.backlog <- job:
	default:
	}
}

// Close gives the provider the spans that it does not have yet. t may be nil.
func (t *Tracer) Close() {
	if t == nil {
		return
	}
	close(t.closing)
	select {
	case <-t.drained:
	case <-time.After(closePatience):
	}
}

// Call names a span. Definition, Group and Op are empty if the node has no such thing.
type Call struct {
	Kind                  string // "write" or "read"
	Definition, Group, Op string
	Consistency           string
}

func (t *Tracer) start(ctx context.Context, prefix string, c Call, options ...trace.SpanStartOption) trace.Span {
	name := prefix + c.Kind
	if c.Op != "" {
		name += " " + c.Definition + "." + c.Op
	}
	attributes := append(make([]attribute.KeyValue, 0, 4), t.node)
	for _, a := range [...]attribute.KeyValue{
		attribute.String("troupe.group", c.Group), attribute.String("troupe.operation", c.Op), attribute.String("troupe.consistency", c.Consistency),
	} {
		if a.Value.AsString() != "" {
			attributes = append(attributes, a)
		}
	}
	_, span := t.tracer.Start(ctx, name, append(options, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attributes...))...)
	return span
}

// Enter starts the span of a call that enters the cluster here, under parent if
// that is valid, and else under the span of ctx. It is nil unless it is recorded.
func (t *Tracer) Enter(ctx context.Context, parent trace.SpanContext, c Call) trace.Span {
	if parent.IsValid() {
		ctx = trace.ContextWithSpanContext(ctx, parent)
	} else if isBackground(ctx) {
		return nil
	}
	if span := t.start(ctx, "", c); span.IsRecording() {
		return span
	}
	return nil
}

// End ends a span. failure is an error's code, or empty.
func End(span trace.Span, failure string, at time.Time) {
	if failure != "" {
		span.SetAttributes(attribute.String("error.type", failure))
		span.SetStatus(codes.Error, failure)
	}
	span.End(trace.WithTimestamp(at))
}

// EndLater is End for a goroutine that must not block.
func (t *Tracer) EndLater(span trace.Span, failure string, at time.Time) {
	t.later(func() { End(span, failure, at) })
}

// Served records one attempt at a call that a peer has forwarded. It does not block.
func (t *Tracer) Served(parent trace.SpanContext, c Call, failure string, began, ended time.Time) {
	t.later(func() {
		ctx := trace.ContextWithRemoteSpanContext(context.Background(), parent)
		End(t.start(ctx, "forwarded ", c, trace.WithTimestamp(began)), failure, ended)
	})
}

type backgroundKey struct{}

// Background marks ctx as that of polling or upkeep, whose calls start no traces.
// They still join one that is begun under it.
func Background(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

func isBackground(ctx context.Context) bool {
	return ctx.Value(backgroundKey{}) != nil && !trace.SpanContextFromContext(ctx).IsValid()
}
