package testenv

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/troupe/troupe/processors"
)

// drill holds the replicas of one group to what the first of them did.
//
// A fault unwinds to try as a panic, the way that the processor's own do.
type drill struct {
	drillScript
	definition processors.Definition
	spec       processors.Spec
	shard      int
	root       string
	evidence   *drillEvidence

	seen     map[string]string // what each place in the script first gave
	lent     []drillLoan       // the bytes that the first replica handed out
	replicas []*drillReplica   // of this trial

	// What to report if something goes wrong now.
	suspicion    drillSuspicion
	place, cause string
}

// drillLoan is bytes that a processor handed out, and what they were then.
type drillLoan struct {
	place, was string
	bytes      []byte
}

// drillSuspicion says how a replica is treated unlike the first, and so what
// must be to blame if it behaves differently.
type drillSuspicion struct{ replica, cause string }

// drillFault is the report of a failed drill.
type drillFault struct {
	drillSuspicion
	place, what, stack string
}

func (f *drillFault) Error() string {
	return fmt.Sprintf("%s\nat %s:\n%s\nUsual cause: %s%s", f.replica, f.place, f.what, f.cause, f.stack)
}

func (d *drill) fault(what string) *drillFault {
	blamed := cmp.Or(d.suspicion, drillSuspicion{"the processor fails on a single replica", d.cause})
	return &drillFault{drillSuspicion: blamed, place: d.place, what: what}
}

func (d *drill) failf(format string, args ...any) { panic(d.fault(fmt.Sprintf(format, args...))) }

func (d *drill) must(err error) {
	if err != nil {
		d.failf("%v", err)
	}
}

func (d *drill) try(work func()) (fault *drillFault) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *drillFault:
			fault = cause
		default:
			fault = d.fault(fmt.Sprint("panic: ", cause))
			fault.stack = "\n\n" + string(debug.Stack())
		}
	}()
	work()
	return nil
}

// expect holds a replica to the first outcome of this aspect at this place.
func (d *drill) expect(aspect, got string) {
	key := d.place + aspect
	if want, ok := d.seen[key]; !ok {
		d.seen[key] = got
	} else if got != want {
		// Long values are shown from just before they part.
		same := 0
		for same < min(len(got), len(want)) && got[same] == want[same] {
			same++
		}
		if same > 100 {
			got, want = "…"+got[same-60:], "…"+want[same-60:]
		}
		d.failf("  %s is  %#.200q\n  %s was %#.200q", aspect, got, aspect, want)
	}
}

func spellDrillCall(c Call) string {
	kind := "command"
	if c.IsQuery {
		kind = "query"
	}
	return fmt.Sprintf("%s %s %#.200q", kind, c.Op, c.Data)
}
