package tracing

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe/troupe/internal/wire"
)

// The W3C's headers.
const (
	parentHeader = "traceparent"
	stateHeader  = "tracestate"
)

// FromHeaders reads a client's span from headers of HTTP or NATS, in any case. As
// the W3C asks, one that is malformed or repeated counts as none, and fails nothing.
func FromHeaders(headers map[string][]string) trace.SpanContext {
	var parents, states []string
	for name, values := range headers {
		if strings.EqualFold(name, parentHeader) {
			parents = append(parents, values...)
		} else if strings.EqualFold(name, stateHeader) {
			states = append(states, values...)
		}
	}
	if len(parents) != 1 {
		return trace.SpanContext{}
	}
	return parse(strings.TrimSpace(parents[0]), strings.Join(states, ","))
}

func parse(parent, state string) trace.SpanContext {
	carrier := propagation.MapCarrier{parentHeader: parent, stateHeader: state}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// Parent is the span of one of the calls in a request to a peer. Parents follow the
// request's own fields, so they take no room unless there are any, and are never logged.
type Parent struct {
	Position int
	Span     trace.SpanContext
}

// WriteParents ends a request.
func WriteParents(w *wire.Writer, parents []Parent) {
	for _, p := range parents {
		carrier := propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), p.Span), carrier)
		w.Uint(uint64(p.Position))
		w.Text(carrier[parentHeader])
		w.Text(carrier[stateHeader])
	}
}

// ReadParents reads the rest of a request of so many calls. It leaves out a
// parent that is malformed, or belongs to none of them.
func ReadParents(r *wire.Reader, calls int) (parents []Parent) {
	for r.Len() > 0 {
		if position, span := r.Uint(), parse(r.Text(), r.Text()); position < uint64(calls) && span.IsValid() {
			parents = append(parents, Parent{int(position), span})
		}
	}
	return parents
}
