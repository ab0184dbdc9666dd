package groups

import (
	"context"
	"errors"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

// A leader may decide commands before it logs them, each batch on top of the ones
// before it, committed or not. So a decided batch names the one that it follows,
// and is applied only straight after it. One that is refused, or turns out to be
// a repeat, thus voids all that were built on it.

// Ruling names a decided batch. Only one node ever leads in a term.
type Ruling struct{ Term, Serial uint64 }

func (r Ruling) write(w *wire.Writer) {
	w.Uint(r.Term)
	w.Uint(r.Serial)
}

func readRuling(r *wire.Reader) Ruling { return Ruling{r.Uint(), r.Uint()} }

// Decided returns the command that logs a decision.
func Decided(d processors.Decision) Command {
	w := make(wire.Writer, 0, len(d.Result)+len(d.Changes)+8)
	Result{d.Result, d.Err}.write(&w)
	return Command{Op: processors.DecisionOp, Data: append(w, d.Changes...)}
}

// applyDecision returns the result that the leader gave, which no replica works out again.
func (m *machine) applyDecision(view processors.Entry, data []byte) (Result, error) {
	m.running.Command = nil // It cannot be skipped: later decisions are built on it.
	r := wire.Read(data)
	result, changes := readResult(r), r.Rest()
	if err := r.End(); err != nil || len(changes) == 0 {
		return result, err
	}
	_, err := m.processor.Apply(view, processors.DecisionOp, changes)
	return result, err
}

// Tenure is one term in which a replica leads.
type Tenure struct{ l *leadership }

// Context ends with the term.
func (t Tenure) Context() context.Context { return t.l.ctx }

// Term is the term's number.
func (t Tenure) Term() uint64 { return t.l.term }

// Host returns the replica's processor, and the last decided batch that it has applied.
func (t Tenure) Host() (processors.Host, Ruling, error) {
	m := t.l.replica.machine
	m.mu.RLock()
	defer m.mu.RUnlock()
	host, ok := m.processor.(processors.Host)
	if !ok {
		return nil, Ruling{}, errors.New("the definition has entities, but its processor is not a Host")
	}
	return host, m.ledger.sessions.ruling, nil
}

// Now is what an entry would be stamped with.
func (t Tenure) Now() processors.Moment {
	t.l.mu.Lock()
	defer t.l.mu.Unlock()
	return processors.Moment{Time: t.l.replica.engine.config.Host.Clock.Wall(), Elapsed: t.l.elapsed(), Version: t.l.version}
}

// Propose is [Replica.Propose], in this term or not at all.
func (t Tenure) Propose(b Batch, done func(Outcome)) { t.l.propose(b, done) }

// Report announces an error that halts nothing.
func (t Tenure) Report(err error) { t.l.replica.report(err) }

// Halt stops the replica.
func (t Tenure) Halt(err error) { t.l.replica.stop(err) }
