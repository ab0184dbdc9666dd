package processors

import (
	"context"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/troupe/troupe/internal/wire"
)

// This file is the contract between the runtime and package entity.

// MaxIDLength is the most bytes in an entity's id, and in a correlation id.
const MaxIDLength = 256

// DecisionOp is the command under which Apply is given a [Decision]'s changes.
const DecisionOp = "_decision"

// Host is the Processor of a definition that has entities. A command for an
// entity runs on the leader alone, and what it decides is logged in its place.
type Host interface {
	// Activate does no I/O. The entity lives until its leader has no more use for it.
	Activate(id string) Entity
	// Tend does a leader's chores, until ctx ends.
	Tend(ctx context.Context, leader Leader)
}

// Entity decides commands, one at a time, and each on top of all its earlier
// decisions. If one of those fails to commit, so do the later ones, and the
// Entity is dropped. Neither method may panic.
type Entity interface {
	Decide(*Turn) Decision
	// Settle says what the next Turn's Settled would, to free large decisions sooner.
	Settle(serial uint64)
}

// Turn is one command, as its entity sees it.
type Turn struct {
	Op string
	Envelope
	Key         string
	Fingerprint [16]byte
	Moment
	// Serial numbers the batch that the command is in. Those up to Settled are applied.
	Serial, Settled uint64
	// Shunned, if not nil, says why none of the entity's handlers may run.
	Shunned error
}

// Moment is a leader's clocks and its group's version, as in [Entry].
type Moment struct {
	Time    time.Time
	Elapsed time.Duration
	Version uint32
}

// Decision is a command's result, and the changes that go with it, if any.
type Decision struct {
	Result  []byte
	Err     *Error
	Changes []byte
}

// Leader is what a Host's chores may do.
type Leader interface {
	Now() Moment
	// Post sends letters in order, and waits for all. It says of each whether it failed.
	Post(context.Context, []Letter) []error
	// Report tells the operator of a chore that keeps failing.
	Report(error)
}

// Letter is a command from a Host. To is a type of entity, or a group if Entity is empty.
type Letter struct {
	To, Entity, Op string
	Data           []byte
}

// Envelope is what a call for an entity carries in place of a bare payload.
type Envelope struct {
	Entity, Correlation string
	// Expected, if not nil, is the version that the entity must be at.
	Expected *uint64
	Payload  []byte
}

// Check refuses ids that could not stand in a path or a header.
func (e Envelope) Check() error {
	if err := CheckID("entity id", e.Entity); err != nil || e.Correlation == "" {
		return err
	}
	return CheckID("correlation id", e.Correlation)
}

// CheckID refuses an id that is empty, long, or not plain text. kind says what it names.
func CheckID(kind, id string) error {
	switch {
	case len(id) > MaxIDLength:
		return TooLarge.Errorf("the %s has %d bytes; the limit is %d", kind, len(id), MaxIDLength)
	case id == "":
		return Invalid.Errorf("the %s must not be empty", kind)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) || id != strings.TrimSpace(id):
		return Invalid.Errorf("the %s %q must be UTF-8 text, with no control character and no space at either end", kind, id)
	}
	return nil
}

// Encode returns e's binary form.
func (e Envelope) Encode() []byte {
	w := make(wire.Writer, 0, len(e.Entity)+len(e.Correlation)+len(e.Payload)+16)
	w.Text(e.Entity)
	w.Text(e.Correlation)
	if w.Bool(e.Expected != nil); e.Expected != nil {
		w.Uint(*e.Expected)
	}
	return append(w, e.Payload...)
}

// DecodeEnvelope reverses Encode. The payload aliases data.
func DecodeEnvelope(data []byte) (Envelope, error) {
	r := wire.Read(data)
	e := Envelope{Entity: r.Text(), Correlation: r.Text()}
	if r.Bool() {
		e.Expected = new(r.Uint())
	}
	e.Payload = r.Rest()
	return e, r.End()
}
