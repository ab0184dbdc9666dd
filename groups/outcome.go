package groups

import (
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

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
