package processors

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// codec is the dialect of JSON for payloads, results and the default snapshot.
// Duplicate names and invalid UTF-8 are refused by default.
var codec = json.JoinOptions(
	json.RejectUnknownMembers(true),
	json.Deterministic(true), // Replicas store results, and must store the same.
	json.FormatNilMapAsNull(true),
	json.FormatNilSliceAsNull(true),
	jsontext.PreserveRawStrings(true),
	jsonv1.FormatDurationAsNano(true),
	jsonv1.OmitEmptyWithLegacySemantics(true), // Or omitempty would drop a pointer to "".
)

// codecRefusingNull is slower, and so is kept for data that mentions null.
var codecRefusingNull = json.JoinOptions(codec, json.WithUnmarshalers(json.UnmarshalFromFunc(refuseNull)))

var (
	null     = []byte("null")
	errNull  = errors.New("must not be null")
	errEmpty = errors.New("the payload is empty, and must be JSON")
)

// refuseNull lets null stand only for a value that is itself written as null.
func refuseNull(dec *jsontext.Decoder, target any) error {
	if dec.PeekKind() == 'n' && !nullable(reflect.TypeOf(target).Elem()) {
		return errNull
	}
	return errors.ErrUnsupported // Decode as usual.
}

func nullable(t reflect.Type) bool {
	if !encodesItself(t) {
		return canBeNil(t)
	}
	zero, err := json.Marshal(reflect.New(t).Interface(), codec)
	return err == nil && bytes.Equal(zero, null)
}

func encode[T any](value *T, options json.Options) ([]byte, error) {
	data, err := json.Marshal(value, options)
	if err != nil {
		return nil, explain(err)
	}
	return data, nil
}

func decode[T any](data []byte) (T, error) {
	options := codec
	if bytes.Contains(data, null) {
		options = codecRefusingNull
	}
	var value, zero T
	if err := json.Unmarshal(data, &value, options); err != nil {
		return zero, explain(err)
	}
	return value, nil
}

// withoutBOM drops what editors on Windows put at the start of a file.
func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

func decodePayload[P any](data []byte) (payload P, err error) {
	data = withoutBOM(data)
	kind := reflect.TypeFor[P]().Kind()
	switch text := bytes.Trim(data, " \t\r\n"); {
	case len(text) == 0 && kind == reflect.Struct:
		data = []byte("{}")
	case len(text) == 0:
		return payload, errEmpty
	case kind == reflect.Pointer && bytes.Equal(text, null):
		// The handler would panic, and halt its group.
		return payload, fmt.Errorf("the value %w", errNull)
	}
	return decode[P](data)
}

// vetPayload decodes a payload that comes from a caller, and validates it.
func vetPayload[P any](data []byte) (P, error) {
	payload, err := decodePayload[P](data)
	if err == nil {
		err = validate(&payload)
	}
	if coded, ok := err.(*Error); ok { //nolint:errorlint // Wrapping adds text that must be kept.
		return payload, Invalid.Errorf("%s", coded.Message)
	} else if err != nil {
		return payload, Invalid.Errorf("%v", err)
	}
	return payload, nil
}

func isValid[P any](payload *P) (valid bool) {
	defer func() { _ = recover() }() // Check meets the panic again, and reports it.
	return validate(payload) == nil
}

func validate[P any](payload *P) error {
	var pointer any = payload
	if reflect.TypeFor[P]().Kind() == reflect.Pointer {
		pointer = *payload
	}
	if v, ok := pointer.(interface{ Validate() error }); ok {
		return v.Validate()
	}
	return nil
}

func checkPayload[P any](data []byte) error {
	if err := checkNesting(data); err != nil {
		return err
	}
	_, err := vetPayload[P](data)
	return err
}

// canonicalizer returns the Operation.Canonical of payloads of type P.
func canonicalizer[P any]() func([]byte) ([]byte, error) {
	// Leaving out zero fields keeps the spelling when P gains a field. But the
	// encoder would trust an IsZero method, which may call different values zero.
	options := json.JoinOptions(codec, json.OmitZeroStructFields(!reaches(reflect.TypeFor[P](), definesZero)))
	return func(data []byte) ([]byte, error) {
		payload, err := decodePayload[P](data)
		if err != nil {
			return nil, Invalid.Errorf("%v", err)
		}
		encoded, err := encode(&payload, options)
		if err == nil {
			// Not Canonicalize, which rounds numbers to float64.
			err = (*jsontext.Value)(&encoded).Format(jsontext.ReorderRawObjects(true))
		}
		if err != nil {
			return nil, Invalid.Errorf("%v", err)
		}
		return encoded, nil
	}
}
