package bridge

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
)

// responder answers requests. It stays in the queue group while the node is not
// ready: groups fail one by one, the router rides out elections, and stale
// reads need no leader.
type responder struct {
	node        *troupe.Node
	link        *link
	log         *quietLog
	admission   admission
	replyPrefix string

	calls   context.Context
	abandon context.CancelCauseFunc // has the calls in flight answered at once

	mu            sync.Mutex
	subscriptions []*nats.Subscription
	leaving       bool
}

func newResponder(node *troupe.Node, link *link, log *quietLog, replyPrefix string) *responder {
	r := &responder{node: node, link: link, log: log, replyPrefix: replyPrefix, admission: admission{node: node, rooms: map[roomName]*room{}}}
	r.calls, r.abandon = context.WithCancelCause(context.Background())
	return r
}

// join enters the queue group on a new connection.
func (r *responder) join(conn *nats.Conn) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leaving {
		return nil
	}
	r.subscriptions = nil
	for _, v := range []verb{write, read, meta} {
		// Subjects of every length, so that a malformed one gets an answer too.
		for _, tail := range []string{"", ".>"} {
			subscription, err := conn.QueueSubscribe(subject(r.node.Cluster(), v)+tail, queue, func(msg *nats.Msg) { r.take(v, msg) })
			if err != nil {
				return err
			}
			r.subscriptions = append(r.subscriptions, subscription)
		}
	}
	return nil
}

// leave quits the queue group for good, and returns once every request that
// NATS had already sent this way is answered.
func (r *responder) leave() {
	r.mu.Lock()
	r.leaving = true
	subscriptions := r.subscriptions
	r.mu.Unlock()
	r.link.unsubscribe(subscriptions)
	r.admission.close()
}

// take runs on its subscription's one goroutine, so it never waits for the node.
func (r *responder) take(v verb, msg *nats.Msg) {
	if !mayReplyTo(msg.Reply) {
		r.log.warn("ignored a NATS request whose reply would pass for an event or a request", "subject", msg.Subject, "reply", msg.Reply)
		return
	}
	if msg.Reply != "" && !strings.HasPrefix(msg.Reply, r.replyPrefix) {
		r.log.warn("ignored a NATS request whose reply no client may hear; give its client the inbox prefix of its token's holder",
			"subject", msg.Subject, "prefix", r.replyPrefix+"HOLDER")
		return
	}
	request, err := parseRequest(r.node.Cluster(), v, msg)
	if err != nil {
		r.refuse(msg, err)
		return
	}
	room, err := r.admission.admit(request, msg.Size())
	if err != nil {
		r.refuse(msg, err)
		return
	}
	go func() {
		defer r.admission.release(room, msg.Size())
		if result, err := request.run(r.calls, r.node); err != nil {
			r.refuse(msg, err)
		} else {
			r.answer(v, msg, result)
		}
	}()
}

func (r *responder) answer(v verb, msg *nats.Msg, result []byte) {
	if msg.Reply == "" {
		return
	}
	switch err := r.send(&nats.Msg{Subject: msg.Reply, Data: result}); {
	case !errors.Is(err, nats.ErrMaxPayload):
	case v == write: // too_large would say that it was not applied.
		r.refuse(msg, processors.Unknown.Errorf("the write was applied, but its result of %d bytes is over the NATS server's max_payload", len(result)))
	default:
		r.refuse(msg, processors.TooLarge.Errorf("the answer of %d bytes is over the NATS server's max_payload", len(result)))
	}
}

func (r *responder) refuse(msg *nats.Msg, err error) {
	failure := processors.AsError(err, processors.Unknown)
	if msg.Reply == "" {
		r.log.warn("a NATS request failed, and has no reply subject to tell", "subject", msg.Subject, "code", string(failure.Code))
		return
	}
	if err := r.send(failureReply(msg.Reply, failure)); errors.Is(err, nats.ErrMaxPayload) {
		_ = r.send(failureReply(msg.Reply, failure.Code.Errorf("the reason is over the NATS server's max_payload")))
	}
}

func (r *responder) send(reply *nats.Msg) error {
	err := r.link.publish(reply)
	if err != nil && !errors.Is(err, nats.ErrMaxPayload) {
		r.log.warn("a reply to a NATS request is lost", "error", err)
	}
	return err
}
