package bridge

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
)

// The headers of a request. Their names are matched without regard to case.
const (
	// KeyHeader gives a write its idempotency key.
	KeyHeader = "Idempotency-Key"
	// ConsistencyHeader makes a read "linearizable", "lease" or "stale".
	ConsistencyHeader = "Troupe-Consistency"
	// EntityHeader has the id of the entity that a call is for. The subject then has its type in place of a group.
	EntityHeader = "Troupe-Entity"
	// ExpectHeader rejects a command unless its entity is at that version.
	ExpectHeader = "Troupe-Expect"
	// CorrelationHeader is stored with the events that come of an entity's command.
	CorrelationHeader = "Troupe-Correlation"
	// DeadlineHeader is an RFC 3339 time. A request that arrives later is not run.
	DeadlineHeader = "Troupe-Deadline"
	// TimeoutHeader is a duration such as "1.5s", counted from the request's arrival.
	TimeoutHeader = "Troupe-Timeout"
)

// ErrorHeader marks a reply as a failure, and holds its [processors.Code].
const ErrorHeader = "Troupe-Error"

// queue is the queue group in which a cluster's nodes share its requests.
const queue = "troupe"

const subjectRoot = "troupe."

// verb is the token after the cluster's name, and says what a request is for.
type verb string

const (
	write verb = "write"
	read  verb = "read"
	meta  verb = "meta"
)

// WriteSubject takes requests to run a command.
func WriteSubject(cluster, group, op string) string { return subject(cluster, write, group, op) }

// ReadSubject takes requests to run a query.
func ReadSubject(cluster, group, op string) string { return subject(cluster, read, group, op) }

// MetaSubject takes requests for one node's view of the groups, a JSON array of [events.Group].
func MetaSubject(cluster string) string { return subject(cluster, meta) }

// ReplaySubject takes requests for a node to publish again the RaftEvents that
// describe the present.
func ReplaySubject(cluster, node string) string { return subject(cluster, "replay", node) }

// EventSubject carries one kind of RaftEvent of one group. To subscribe to
// several, give "*" for either.
func EventSubject(cluster, group string, kind events.Kind) string {
	return subject(cluster, "raft") + "." + group + "." + string(kind)
}

// AllEventsSubject matches every RaftEvent of a cluster.
func AllEventsSubject(cluster string) string { return subject(cluster, "raft") + ".>" }

func subject(cluster string, v verb, names ...string) string {
	tokens := []string{token(cluster), string(v)}
	for _, name := range names {
		tokens = append(tokens, token(name))
	}
	return subjectRoot + strings.Join(tokens, ".")
}

// token keeps a malformed name from reshaping a subject. It stays malformed, so
// the node refuses it.
func token(name string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(".*>", r) {
			return '?'
		}
		return r
	}, cmp.Or(name, "?"))
}

// mayReplyTo is false for a subject of Troupe's own: a client could have a node
// publish there what the client itself may not.
func mayReplyTo(subject string) bool { return !strings.HasPrefix(subject, subjectRoot) }

// Result returns the result in a reply, or else its *processors.Error.
func Result(reply *nats.Msg) ([]byte, error) {
	// nats.go makes an error of this for Request and NextMsg, but hands it to a callback or a channel.
	if reply.Header.Get("Status") == "503" {
		return nil, processors.Unavailable.Errorf("no node is connected to NATS")
	}
	code := processors.Code(reply.Header.Get(ErrorHeader))
	if code == "" {
		return reply.Data, nil
	}
	failure := &processors.Error{Code: code}
	if err := json.Unmarshal(reply.Data, failure); err != nil {
		return nil, code.Errorf("the reply is malformed: %v", err)
	}
	return nil, failure
}

func failureReply(to string, failure *processors.Error) *nats.Msg {
	return &nats.Msg{Subject: to, Header: nats.Header{ErrorHeader: {string(failure.Code)}}, Data: encode(failure)}
}

// encode cannot fail on these types, once stray bytes in an error's text are allowed.
func encode[T *processors.Error | events.RaftEvent | []events.Group](value T) []byte {
	data, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return data
}
