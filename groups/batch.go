package groups

import (
	"crypto/sha256"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

// A Batch is full at either of these limits.
const (
	MaxBatchCommands = 1024
	MaxBatchBytes    = 1 << 20
)

// Command is one write.
type Command struct {
	Op   string
	Data []byte
	// Since is the version that the group must have reached.
	Since uint32
	// Key is the idempotency key, if any, and Fingerprint tells a repeat under
	// that key from a different command.
	Key         string
	Fingerprint Fingerprint
}

// Fingerprint identifies an operation and its payload.
type Fingerprint [16]byte

// FingerprintOf hashes an operation and its canonical payload.
func FingerprintOf(op string, payload []byte) Fingerprint {
	hash := sha256.New()
	hash.Write(append([]byte(op), 0))
	hash.Write(payload)
	return Fingerprint(hash.Sum(nil))
}

// Size is about the number of bytes that c takes in the log.
func (c Command) Size() int { return len(c.Op) + len(c.Data) + len(c.Key) + 8 }

// Batch is the unit of retry: however often it is proposed, it is applied at
// most once. A Batch with no Session opens one, and has no commands.
type Batch struct {
	Session uint64
	// Sequence rises with each new batch of the session, from 1.
	Sequence uint64
	// After is the sequence that must be applied first, unless it is below Floor.
	After uint64
	// Floor is the lowest sequence that the sender still waits for. Lower ones
	// are never applied afterwards, and their results are forgotten.
	Floor    uint64
	Commands []Command
	// Decided is set by a leader that has put decisions in place of commands. The
	// batch is then refused unless Basis is the last decided batch that was applied.
	Decided, Basis Ruling
}

func (b Batch) size() int {
	size := 48
	for i := range b.Commands {
		size += b.Commands[i].Size()
	}
	return size
}

// Encode returns b's binary form.
func (b Batch) Encode() []byte {
	w := make(wire.Writer, 0, b.size())
	b.write(&w)
	return w
}

func (b Batch) write(w *wire.Writer) {
	w.Uint(b.Session)
	w.Uint(b.Sequence)
	w.Uint(b.After)
	w.Uint(b.Floor)
	b.Decided.write(w)
	b.Basis.write(w)
	w.Count(len(b.Commands))
	for i := range b.Commands {
		c := &b.Commands[i]
		w.Text(c.Op)
		w.Bytes(c.Data)
		w.Uint(uint64(c.Since))
		w.Text(c.Key)
		if c.Key != "" {
			w.Bytes(c.Fingerprint[:])
		}
	}
}

// ReadBatch reverses Encode. The payloads alias r's data.
func ReadBatch(r *wire.Reader) Batch {
	b := Batch{Session: r.Uint(), Sequence: r.Uint(), After: r.Uint(), Floor: r.Uint(), Decided: readRuling(r), Basis: readRuling(r)}
	b.Commands = make([]Command, r.Count())
	var op string
	for i := range b.Commands {
		if name := r.Bytes(); string(name) != op { // Runs of one operation share a string.
			op = string(name)
		}
		c := &b.Commands[i]
		c.Op, c.Data, c.Since, c.Key = op, r.Bytes(), uint32(r.Uint()), r.Text()
		if c.Key != "" {
			copy(c.Fingerprint[:], r.Bytes())
		}
	}
	return b
}

// Result is the answer to one command or query. The group may keep it for a
// retry, so it must not be changed.
type Result struct {
	Data []byte
	Err  *processors.Error
}

func (res Result) write(w *wire.Writer) {
	if res.Err.Write(w); res.Err == nil {
		w.Bytes(res.Data)
	}
}

func readResult(r *wire.Reader) Result {
	if err := processors.ReadError(r); err != nil {
		return Result{Err: err}
	}
	return Result{Data: r.Bytes()}
}

func writeResults(w *wire.Writer, results []Result) {
	w.Count(len(results))
	for _, result := range results {
		result.write(w)
	}
}

func readResults(r *wire.Reader) []Result {
	results := make([]Result, r.Count())
	for i := range results {
		results[i] = readResult(r)
	}
	return results
}

// Verdict says what one attempt achieved. It says nothing of other attempts
// with the same Batch, unless it is Served.
type Verdict byte

// The verdicts. Their numbers are part of the wire format.
const (
	// Served means that Results, or Session, hold the answer.
	Served Verdict = iota + 1
	// Refused means that this attempt had no effect and never will.
	Refused
	// Expired is Refused because the group has forgotten the session.
	Expired
	// InDoubt means that this attempt may take effect, now or later.
	InDoubt
)

// Outcome is the answer to a Batch, or to a list of queries.
type Outcome struct {
	Verdict Verdict
	// Reason explains any verdict but Served.
	Reason  string
	Session uint64
	Results []Result
	// Fresh says that this very attempt was applied. It does not cross the network.
	Fresh bool
}

// Refusal is the Outcome of an attempt that err kept from having any effect.
func Refusal(err error) Outcome { return Outcome{Verdict: Refused, Reason: err.Error()} }

// Doubt is the Outcome of an attempt that err kept from being followed to its end.
func Doubt(err error) Outcome { return Outcome{Verdict: InDoubt, Reason: err.Error()} }

// Encode returns o's binary form.
func (o Outcome) Encode() []byte {
	var w wire.Writer
	w.Byte(byte(o.Verdict))
	w.Text(o.Reason)
	w.Uint(o.Session)
	writeResults(&w, o.Results)
	return w
}

// DecodeOutcome reverses Encode. The results alias data.
func DecodeOutcome(data []byte) (Outcome, error) {
	r := wire.Read(data)
	o := Outcome{Verdict: Verdict(r.Byte()), Reason: r.Text(), Session: r.Uint(), Results: readResults(r)}
	return o, r.End()
}
