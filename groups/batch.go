package groups

import (
	"crypto/sha256"

	"github.com/troupe/troupe/internal/wire"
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
