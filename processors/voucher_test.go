package processors_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/processors"
)

type booking struct {
	Seats int
	Extra json.RawMessage `json:",omitzero"`
}

func (b booking) Validate() error { return (&order{Count: int8(b.Seats)}).Validate() }

func vouched[C any](t *testing.T, command C) bool {
	handle, operation, _ := echoing[C](t)
	payload, err := handle.Prepare(command)
	check(t, err)
	return operation.Trusts(payload)
}

func TestHandleVouchesOnlyForWhatComesBackUnchanged(t *testing.T) {
	type tree struct{ Kids []tree }
	type tagged struct {
		Tags map[string]string `json:",omitempty"`
	}
	if !vouched(t, booking{}) {
		t.Error("a plain and valid payload is not trusted")
	}
	for name, trusted := range map[string]bool{
		"one that Validate refuses":  vouched(t, booking{Seats: -1}),
		"a nil pointer":              vouched[*booking](t, nil),
		"a map that comes back nil":  vouched(t, tagged{Tags: map[string]string{}}),
		"a type that nests for ever": vouched(t, tree{}),
		"a time, which loses a zone": vouched(t, struct{ At time.Time }{}),
		"raw JSON that becomes null": vouched(t, struct{ Raw json.RawMessage }{}),
	} {
		if trusted {
			t.Errorf("%s is trusted", name)
		}
	}
}

func TestVoucherHoldsOnlyForItsOwnDefinition(t *testing.T) {
	d := processors.Define("test", zero[none])
	payload, err := processors.Command(d, "echo", echo[none, booking]).Prepare(booking{})
	check(t, err)
	wrapped, err := processors.Describe(struct{ processors.Definition }{d})
	check(t, err)
	_, twin, _ := echoing[booking](t)
	if wrapper := wrapped.Commands["echo"]; wrapper.Trusts(payload) || twin.Trusts(payload) {
		t.Errorf("trusted by a wrapper: %v; by another definition: %v", wrapper.Trusts(payload), twin.Trusts(payload))
	}
	if twin.Trusts(processors.Payload{Data: payload.Data}) {
		t.Error("bare bytes are trusted")
	}
}

func TestNoVoucherIsGivenForWhatIsNestedTooDeeply(t *testing.T) {
	handle, operation, _ := echoing[booking](t)
	for depth, allowed := range map[int]bool{processors.MaxNesting - 1: true, processors.MaxNesting: false} {
		payload, err := handle.Prepare(booking{Extra: []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))})
		check(t, err)
		if err := operation.Check(payload.Data); operation.Trusts(payload) != allowed || (err == nil) != allowed {
			t.Errorf("a field that is %d deep: trusted %v, checked %v", depth, operation.Trusts(payload), err)
		}
	}
}
