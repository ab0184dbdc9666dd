package testenv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// witnessed is a definition whose replicas report to a witness. A command's
// payload starts with its callID, and a query's answer with the replica's position.
type witnessed struct {
	processors.Definition
	witness *witness
}

const (
	callIDSize = 8
	// checksumQuery sums up the state, as far as its snapshot operations are canonical.
	checksumQuery = "testenv-checksum"
	// positionQuery only asks for the position.
	positionQuery = "testenv-position"
	positionFile  = "testenv-position"
)

func (id callID) before(payload []byte) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(id)), payload...)
}

// Describe implements processors.Definition.
func (d witnessed) Describe() (processors.Spec, error) {
	inner, err := d.Definition.Describe()
	spec := inner
	spec.Commands, spec.Queries = map[string]processors.Operation{}, map[string]processors.Operation{checksumQuery: {}, positionQuery: {}}
	maps.Copy(spec.Queries, inner.Queries)
	for name, op := range inner.Commands {
		outer := processors.Operation{Since: op.Since}
		if op.Check != nil {
			outer.Check = func(data []byte) error { return op.Check(data[callIDSize:]) }
		}
		spec.Commands[name] = outer
	}
	return spec, err
}

// New implements processors.Definition.
func (d witnessed) New(r processors.Replica) (processors.Processor, error) {
	inner, err := d.Definition.New(r)
	if err != nil {
		return nil, err
	}
	p := &informant{inner: inner, witness: d.witness, group: r.Group}
	if durable, ok := inner.(processors.Durable); ok {
		p.position = d.witness.positionAt(r.Group, durable.Applied())
		return struct {
			*informant
			processors.Durable
		}{p, durable}, nil
	}
	return p, nil
}

// informant is the processor of a witnessed definition.
type informant struct {
	inner    processors.Processor
	witness  *witness
	group    string
	position int
}

// Commit implements processors.Committer.
func (p *informant) Commit(index uint64) error {
	if committer, ok := p.inner.(processors.Committer); ok {
		return committer.Commit(index)
	}
	return nil
}

func (p *informant) report(s step, err error) {
	if !s.entry.Replayed && !errors.Is(err, processors.ErrHalt) {
		p.position++
		p.witness.saw(p.group, p.position, s)
	}
}

func (p *informant) Apply(e processors.Entry, op string, data []byte) ([]byte, error) {
	result, err := p.inner.Apply(e, op, data[callIDSize:])
	p.report(step{entry: e, call: callID(binary.BigEndian.Uint64(data)), op: op, data: data[callIDSize:], outcome: outcomeOf(result, err)}, err)
	return result, err
}

func (p *informant) NextWake() (time.Duration, bool) {
	if waker, ok := p.inner.(processors.Waker); ok {
		return waker.NextWake()
	}
	return 0, false
}

func (p *informant) Wake(e processors.Entry) error {
	err := p.inner.(processors.Waker).Wake(e)
	if err == nil {
		p.report(step{entry: e}, nil)
	}
	return err
}

func (p *informant) Query(op string, data []byte) ([]byte, error) {
	answer := answerOf(p.inner, op, data)
	var w wire.Writer
	w.Uint(uint64(p.position))
	w.Bool(answer.rejected)
	w.Text(answer.text)
	return w, nil
}

func decodeAnswer(data []byte) (position int, answer outcome) {
	r := wire.Read(data)
	return int(r.Uint()), outcome{rejected: r.Bool(), text: r.Text()}
}

func answerOf(p processors.Processor, op string, data []byte) outcome {
	switch op {
	case positionQuery:
		return outcome{}
	case checksumQuery:
		return outcomeOf(checksumOf(p))
	}
	return outcomeOf(p.Query(op, data))
}

func checksumOf(p processors.Processor) ([]byte, error) {
	captured, err := snapshots.Capture(slices.DeleteFunc(slices.Clone(p.Snapshots()), func(op snapshots.Operation) bool { return !op.Canonical }))
	if err != nil {
		return nil, err
	}
	sum, err := captured.Checksum()
	return fmt.Appendf(nil, "checksum %016x", sum), err
}

func (p *informant) Snapshots() []snapshots.Operation {
	inner := p.inner.Snapshots()
	if len(inner) == 0 {
		return nil
	}
	return append(slices.Clip(inner), snapshots.Operation{Name: positionFile, Capture: p.capture, Load: p.load, Canonical: true})
}

func (p *informant) capture() (snapshots.Save, error) {
	position := p.position
	return func(w *snapshots.Writer) error {
		file, err := w.Create(positionFile, nil)
		if err == nil {
			_, err = fmt.Fprint(file, position)
		}
		return err
	}, nil
}

func (p *informant) load(r *snapshots.Reader) error {
	file, err := r.Open(positionFile)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fscan(file, &p.position)
	return err
}

func (p *informant) Close() error {
	if closer, ok := p.inner.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
