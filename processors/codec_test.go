package processors_test

import (
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/troupe/troupe/processors"
)

type order struct {
	SKU   string          `json:"sku"`
	Count int8            `json:"count"`
	Lines []line          `json:"lines"`
	Tags  map[string]uint `json:"tags"`
	Note  *string         `json:"note,omitempty"`
	Wait  time.Duration   `json:"wait"`
	At    time.Time       `json:"at"`
	Big   *big.Int        `json:"big"`
	Raw   json.RawMessage `json:"raw,omitzero"`
}

type line struct {
	Price int64 `json:"price"`
	Gift  bool  `json:"gift"`
}

func (o *order) Validate() error {
	if o.Count < 0 {
		return errors.New("count must not be negative")
	}
	return nil
}

// money calls itself zero in any currency.
type money struct {
	Cents    int64
	Currency string
}

func (m money) IsZero() bool { return m.Cents == 0 }

func echoing[C any](t *testing.T) (*processors.CommandOp[C, C], processors.Operation, processors.Processor) {
	d := processors.Define("test", zero[none])
	op := processors.Command(d, "echo", echo[none, C])
	spec, err := processors.Describe(d)
	check(t, err)
	return op, spec.Commands["echo"], start(t, d)
}

func TestCheckExplainsBadPayloads(t *testing.T) {
	_, op, _ := echoing[order](t)
	for payload, text := range map[string]string{
		`{"skew":1}`:                   `unknown field "skew"; the fields are sku, count, lines`,
		`{"SKU":"a"}`:                  `unknown field "SKU"`,
		`{"sku":"a","sku":"b"}`:        `field "sku" appears twice`,
		`{"sku":5}`:                    `field "sku" must be a string, not a number`,
		`{"sku":null}`:                 `field "sku" must not be null`,
		`{"count":1.5}`:                `field "count" must be an integer, not 1.5`,
		`{"count":"1"}`:                `field "count" must be an integer, not a string`,
		`{"count":300}`:                `field "count" must be an integer from -128 to 127, not 300`,
		`{"count":-1}`:                 `count must not be negative`,
		`{"lines":{}}`:                 `field "lines" must be an array, not an object`,
		`{"lines":[null]}`:             `field "lines.0" must not be null`,
		`{"lines":[{},{"gift":1}]}`:    `field "lines.1.gift" must be true or false`,
		`{"lines":[{"price":null}]}`:   `field "lines.0.price" must not be null`,
		`{"tags":{"a":-1}}`:            `field "tags.a" must be an integer from 0 to`,
		`{"tags":{"a":null}}`:          `field "tags.a" must not be null`,
		`{"wait":"1s"}`:                `field "wait" must be a whole number of nanoseconds`,
		`{"at":"noon"}`:                `field "at": parsing time`,
		`{"at":null}`:                  `field "at" must not be null`,
		`{"raw":{"a":1,"a":2}}`:        `field "raw.a" appears twice`,
		`{"sku":"` + "\xff" + `"}`:     `malformed JSON in field "sku": invalid UTF-8`,
		`{"sku":"a"`:                   `malformed JSON: it ends too soon`,
		`{sku:"a"}`:                    `malformed JSON at byte 1`,
		`{} {}`:                        `malformed JSON at byte 3`,
		`[]`:                           `the value must be an object, not an array`,
		`null`:                         `the value must not be null`,
		`{"sku":"null","count":"one"}`: `field "count" must be an integer`,
	} {
		wantError(t, op.Check([]byte(payload)), processors.Invalid, text)
	}
	for _, payload := range []string{"", " \n", `{"sku":"null","lines":null,"tags":null,"note":null,"big":null,"raw":null}`} {
		check(t, op.Check([]byte(payload)))
	}
}

func TestPayloadsThatAreNotStructs(t *testing.T) {
	_, text, _ := echoing[string](t)
	wantError(t, text.Check(nil), processors.Invalid, "the payload is empty")
	wantError(t, text.Check([]byte("null")), processors.Invalid, "must not be null")
	_, pointer, _ := echoing[*order](t)
	wantError(t, pointer.Check([]byte(" null ")), processors.Invalid, "must not be null")
	wantError(t, pointer.Check([]byte(`{"count":-1}`)), processors.Invalid, "must not be negative")
}

func TestApplyDoesNotValidate(t *testing.T) {
	_, _, p := echoing[order](t)
	_, err := p.Apply(processors.Entry{}, "echo", []byte(`{"count":-1}`))
	check(t, err)
}

func TestEncodeRefusesWhatItWouldChange(t *testing.T) {
	op, _, _ := echoing[order](t)
	_, err := op.Encode(order{SKU: "\xff"})
	wantError(t, err, processors.Invalid, "invalid UTF-8")
}

func TestAnyValueComesBackAsItWent(t *testing.T) {
	type value struct {
		Lines  []line
		ByID   map[int64][]byte
		Note   *string `json:",omitempty"`
		Wait   time.Duration
		Ratio  float64
		Serial uint64
	}
	op, operation, p := echoing[value](t)
	orNil := rapid.Bool()
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.Make[value]().Draw(t, "value")
		if orNil.Draw(t, "nil") {
			sent.Lines, sent.ByID = nil, nil
		}
		data, encodeErr := op.Encode(sent)
		result, applyErr := p.Apply(processors.Entry{}, "echo", data)
		got, decodeErr := op.Decode(result)
		if err := errors.Join(encodeErr, operation.Check(data), applyErr, decodeErr); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(got, sent) || string(result) != string(data) {
			t.Fatalf("sent %s, got %s", data, result)
		}
	})
}

func TestCanonical(t *testing.T) {
	type payment struct{ Sum money }
	_, orders, _ := echoing[order](t)
	_, payments, _ := echoing[payment](t)
	for _, c := range []struct {
		op    processors.Operation
		a, b  string
		equal bool
	}{
		{orders, `{"sku":"a","count":1}`, ` { "count": 1, "sku": "\u0061" }`, true},
		{orders, ``, `{"count":0,"note":null,"at":"0001-01-01T00:00:00Z"}`, true},
		{orders, `{"raw":{"a":[{"x":1,"y":"é"}],"b":2}}`, `{"raw":{"b": 2,"a":[{"y":"\u00e9","x":1}]}}`, true},
		{orders, `{"raw":9007199254740993}`, `{"raw":9007199254740992}`, false},
		{orders, `{"raw":0.10000000000000000001}`, `{"raw":0.1}`, false},
		{orders, `{"big":100000000000000000001}`, `{"big":100000000000000000000}`, false},
		{orders, `{"raw":null}`, `{}`, false},
		{orders, `{"lines":[]}`, `{}`, false},
		{orders, `{"note":""}`, `{}`, false},
		{payments, `{"Sum":{"Currency":"EUR"}}`, `{"Sum":{"Currency":"USD"}}`, false},
		{payments, `{"Sum":{"Cents":0}}`, `{}`, true},
	} {
		a, errA := c.op.Canonical([]byte(c.a))
		b, errB := c.op.Canonical([]byte(c.b))
		check(t, errors.Join(errA, errB))
		if (string(a) == string(b)) != c.equal {
			t.Errorf("%s is %s, and %s is %s", c.a, a, c.b, b)
		}
	}
	// Stored keys depend on this spelling.
	if got, _ := orders.Canonical([]byte(`{"sku":"a","count":1}`)); string(got) != `{"count":1,"sku":"a"}` {
		t.Errorf("got %s", got)
	}
}
