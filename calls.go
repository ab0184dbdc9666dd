package troupe

import (
	"context"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/processors"
)

// Write runs a command on its group's leader, and returns its result once it is
// durable on a majority. It rides out elections until ctx ends.
func Write[C, R any](ctx context.Context, node *Node, op *processors.CommandOp[C, R], command C, options ...WriteOption) (R, error) {
	var s settings
	for _, option := range options {
		s = option.onWrite(s)
	}
	return call(op, command, s, func(group string, p processors.Payload) ([]byte, error) {
		return node.runtime.WritePayload(ctx, &actors.Write{
			Group: group, Op: op.Name(), Key: s.key,
			Entity: s.entity, Expected: s.expected, Correlation: s.correlation,
		}, p)
	})
}

// Read runs a query. Unless an option says otherwise, it sees every write that
// was acknowledged before it began.
func Read[Q, R any](ctx context.Context, node *Node, op *processors.QueryOp[Q, R], query Q, options ...ReadOption) (R, error) {
	var s settings
	for _, option := range options {
		s = option.onRead(s)
	}
	return call(op, query, s, func(group string, p processors.Payload) ([]byte, error) {
		return node.runtime.ReadPayload(ctx, &actors.Read{Group: group, Op: op.Name(), Entity: s.entity, Consistency: s.consistency}, p)
	})
}

// Write is the byte-level form of the function [Write].
func (n *Node) Write(ctx context.Context, w *actors.Write) ([]byte, error) {
	return n.runtime.Write(ctx, w)
}

// Read is the byte-level form of the function [Read].
func (n *Node) Read(ctx context.Context, r *actors.Read) ([]byte, error) {
	return n.runtime.Read(ctx, r)
}

type addressee interface {
	Group(shardKey string) (string, error)
	Shard(int) (string, error)
	EntityType() string
}

// operation is what commands and queries have in common.
type operation[In, Out any] interface {
	addressee
	Prepare(In) (processors.Payload, error)
	Decode([]byte) (Out, error)
}

func call[In, Out any](op operation[In, Out], in In, s settings, send func(group string, p processors.Payload) ([]byte, error)) (out Out, err error) {
	if s.err != nil {
		return out, s.err
	}
	group, err := s.group(op)
	if err != nil {
		return out, err
	}
	payload, err := op.Prepare(in)
	if err != nil {
		return out, err
	}
	data, err := send(group, payload)
	if err != nil {
		return out, err
	}
	return op.Decode(data)
}
