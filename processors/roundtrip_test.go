package processors_test

import (
	"encoding/json"
	"math/big"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

type (
	secretive struct {
		Shown  int
		hidden int
	}
	Base    struct{ ID int }
	base    struct{ Name string }
	oneWay  int
	stamped struct {
		time.Time
		Note string
	}
	// ownStamp embeds a time too, but speaks for itself.
	ownStamp struct {
		time.Time
		note string
	}
	tree struct{ Children []*tree }
)

func (oneWay) MarshalText() ([]byte, error) { return nil, nil }

func (s ownStamp) MarshalJSON() ([]byte, error)     { return json.Marshal(s.note) }
func (s *ownStamp) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &s.note) }

func asState[S any]() error { return describe(processors.Define("test", zero[S])) }

func TestDescribeRefusesStateThatWouldBeLost(t *testing.T) {
	for text, err := range map[string]error{
		"secretive.hidden: the field is unexported": asState[secretive](),
		"struct.A[][].hidden":                       asState[struct{ A map[string][]*secretive }](),
		"struct.secretive.hidden":                   asState[struct{ secretive }](),
		"struct.A[]: an interface":                  asState[struct{ A map[string]any }](),
		"struct.A: a chan":                          asState[struct{ A chan int }](),
		"struct.A: a func":                          asState[struct{ A func() }](),
		"struct.A: a complex128":                    asState[struct{ A complex128 }](),
		"or a type with text methods, not bool":     asState[map[bool]int](),
		"text methods, not processors_test.Base":    asState[map[Base]int](),
		"text methods, not *big.Int":                asState[map[*big.Int]int](),
		"struct.A: a pointer to a nil []int":        asState[struct{ A *[]int }](),
		"has MarshalText, but no method":            asState[struct{ A oneWay }](),
		"struct.A: it would be encoded by the Mars": asState[struct{ A stamped }](),
		"struct.stamped: it would be encoded":       asState[struct{ stamped }](),
		"its embedded *big.Int alone":               asState[struct{ *big.Int }](),
		"struct.Base: only a struct can be embed":   asState[struct{ *Base }](),
		`struct.ID: its JSON name "ID" is also that of Base.ID`: asState[struct {
			Base
			ID string
		}](),
		`struct.B: its JSON name "A"`: asState[struct {
			A int
			B int `json:"A"`
		}](),
		`struct.A: the field is tagged json:"-"`: asState[struct {
			A int `json:"-"`
		}](),
		"struct.A: omitempty would turn an empty map": asState[struct {
			A map[int]int `json:",omitempty"`
		}](),
		"struct.A: omitzero would drop": asState[struct {
			A money `json:",omitzero"`
		}](),
		"specify `omitempty` instead": asState[struct {
			A int `json:",omitEmpty"` //nolint:staticcheck // The mistake under test.
		}](),
		"struct.A: the option string": asState[struct {
			A bool `json:",string"`
		}](),
		"`format` tag option": asState[struct {
			A time.Time `json:",format:unix"`
		}](),
	} {
		wantError(t, err, processors.Invalid, text)
	}
	// Two embedded times promote no method, and JSON would write neither.
	type other struct{ time.Time }
	type another struct{ time.Time }
	wantError(t, asState[struct {
		other
		another
	}](), processors.Invalid, "struct.other")
}

func TestDescribeAcceptsWhatComesBack(t *testing.T) {
	check(t, asState[struct {
		Base
		base
		_       none
		At      time.Time `json:",omitzero"`
		Wrapped struct{ time.Time }
		Own     ownStamp
		Sum     big.Int
		Raw     json.RawMessage
		Value   jsontext.Value
		IP      *net.IP
		Hosts   map[netip.Addr]none `json:",omitzero"`
		Tree    tree
		Serial  int64   `json:",string"`
		Note    *string `json:",omitempty"`
		Hash    [4]byte
	}]())
	check(t, asState[map[string]int]())
}

func TestPayloadsAndResultsAreAuditedToo(t *testing.T) {
	d := processors.Define("test", func() *secretive { return &secretive{hidden: 1} })
	processors.Snapshot(d, "own",
		func(*secretive) (snapshots.Save, error) { return nil, nil },
		func(*secretive, *snapshots.Reader) error { return nil })
	processors.Command(d, "fine", echo[secretive, struct {
		Tags []string `json:"tags,omitempty"`
	}])
	processors.Command(d, "c", func(*secretive, processors.Entry, secretive) (int, error) { return 0, nil })
	processors.Query(d, "q", func(*secretive, int) ([]any, error) { return nil, nil })
	want := `invalid: definition "test": command "c": JSON cannot carry secretive.hidden: the field is unexported` + "\n" +
		`query "q": JSON cannot carry []interface {}[]: an interface loses its type, and large integers their digits; use a concrete type or json.RawMessage`
	if err := describe(d); err == nil || err.Error() != want {
		t.Errorf("got  %v\nwant %s", err, want)
	}
}
