package bridge

import (
	"context"
	"net/textproto"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/tracing"
	"github.com/troupe/troupe/processors"
)

// request is what a message asks for. The router judges its names and payload.
type request struct {
	verb                verb
	group, op           string
	data                []byte
	key                 string
	entity, correlation string
	expected            *uint64
	consistency         groups.Consistency
	deadline            time.Time
	timeout             time.Duration
	trace               trace.SpanContext
}

var invalid = processors.Invalid.Errorf

func parseRequest(cluster string, v verb, msg *nats.Msg) (*request, error) {
	r := &request{verb: v, data: msg.Data, trace: tracing.FromHeaders(msg.Header)}
	switch tokens := strings.Split(msg.Subject, "."); {
	case v == meta && len(tokens) != 3:
		return nil, invalid("the subject is %q; it must be %s", msg.Subject, MetaSubject(cluster))
	case v != meta && len(tokens) != 5:
		return nil, invalid("the subject is %q; it must be %s.GROUP.OP", msg.Subject, subject(cluster, v))
	case v != meta:
		r.group, r.op = tokens[3], tokens[4]
	}
	// nats.go delivers a message without its headers if it cannot parse them,
	// and a key may be among them.
	if msg.Header == nil && msg.Size() > len(msg.Subject)+len(msg.Reply)+len(msg.Data) {
		return nil, invalid("the headers are malformed")
	}
	return r, r.setHeaders(msg.Header)
}

func (r *request) setHeaders(header nats.Header) error {
	seen := map[string]bool{}
	for name, values := range header {
		name = textproto.CanonicalMIMEHeaderKey(strings.TrimSpace(name))
		if name != KeyHeader && !strings.HasPrefix(name, "Troupe-") {
			continue
		}
		if seen[name] || len(values) != 1 {
			return invalid("the header %s is given more than once", name)
		}
		seen[name] = true
		if err := r.setHeader(name, strings.TrimSpace(values[0])); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) setHeader(name, value string) (err error) {
	switch {
	case value == "":
		return invalid("the header %s is empty", name)
	case name == KeyHeader && r.verb == write:
		r.key = value
	case name == ConsistencyHeader && r.verb == read:
		r.consistency = groups.Consistency(value)
	case name == EntityHeader && r.verb != meta:
		r.entity = value
	case name == CorrelationHeader && r.verb == write:
		r.correlation = value
	case name == ExpectHeader && r.verb == write:
		r.expected, err = actors.ParseExpected(value)
		return err
	case name == DeadlineHeader:
		if r.deadline, err = time.Parse(time.RFC3339, value); err != nil || r.deadline.IsZero() {
			return invalid("%s is %.80q; it must be an RFC 3339 time, such as 2030-01-02T15:04:05.5Z", name, value)
		}
	case name == TimeoutHeader:
		if r.timeout, err = time.ParseDuration(value); err != nil || r.timeout <= 0 {
			return invalid("%s is %.80q; it must be a positive duration, such as 1.5s", name, value)
		}
	default:
		return invalid("a %s request takes no header %.80s", r.verb, name)
	}
	return nil
}

func (r *request) run(ctx context.Context, node *troupe.Node) ([]byte, error) {
	if !r.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.deadline)
		defer cancel()
	}
	switch r.verb {
	case write:
		return node.Write(ctx, &actors.Write{
			Group: r.group, Op: r.op, Data: r.data, Key: r.key, Timeout: r.timeout,
			Entity: r.entity, Expected: r.expected, Correlation: r.correlation, Trace: r.trace,
		})
	case read:
		return node.Read(ctx, &actors.Read{
			Group: r.group, Op: r.op, Data: r.data, Entity: r.entity, Consistency: r.consistency, Timeout: r.timeout, Trace: r.trace,
		})
	default:
		return encode(node.Groups()), nil
	}
}
