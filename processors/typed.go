package processors

import (
	"fmt"
	"io"

	"github.com/troupe/troupe/snapshots"
)

// typed is the Processor of a Def.
type typed[S any] struct {
	def   *Def[S]
	state *S
}

// waking is a typed processor whose state is a Waker.
type waking[S any] struct {
	*typed[S]
	Waker
}

func (p *typed[S]) Apply(e Entry, op string, data []byte) ([]byte, error) {
	apply, ok := p.def.commands[op]
	if !ok {
		// The leader knew it, so other replicas apply it: refusing would diverge.
		return nil, Halt(fmt.Errorf("this build of %q has no command %q", p.def.spec.Name, op))
	}
	return apply(p.state, e, data)
}

func (p *typed[S]) Query(op string, data []byte) ([]byte, error) {
	query, ok := p.def.queries[op]
	if !ok {
		return nil, NotFound.Errorf("%q has no query %.80q", p.def.spec.Name, op)
	}
	return query(p.state, data)
}

func (p *typed[S]) Snapshots() []snapshots.Operation {
	ops := make([]snapshots.Operation, len(p.def.snapshots))
	for i, s := range p.def.snapshots {
		ops[i] = p.def.bind(s, p.state)
	}
	return ops
}

func (p *typed[S]) Close() error {
	if closer, ok := any(p.state).(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
