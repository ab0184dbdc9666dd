package processors

import (
	"bytes"
	"errors"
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

// codecRefusingNull is slower, and so is kept for payloads that mention null.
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

func decodeResult[R any](data []byte) (R, error) {
	var result, zero R
	if err := json.Unmarshal(data, &result, codec); err != nil {
		return zero, explain(err)
	}
	return result, nil
}

func decodePayload[P any](data []byte, payload *P, options json.Options) error {
	if len(bytes.TrimLeft(data, " \t\r\n")) == 0 {
		if reflect.TypeFor[P]().Kind() != reflect.Struct {
			return errEmpty
		}
		data = []byte("{}")
	}
	if err := json.Unmarshal(data, payload, options); err != nil {
		return explain(err)
	}
	return nil
}

type validator interface{ Validate() error }

// vetPayload decodes a payload that comes from a caller, and validates it.
func vetPayload[P any](data []byte) (P, error) {
	var payload P
	options := codec
	if bytes.Contains(data, null) {
		options = codecRefusingNull
	}
	if err := decodePayload(data, &payload, options); err != nil {
		return payload, Invalid.Errorf("%v", err)
	}
	var pointer any = &payload
	if value := reflect.ValueOf(pointer).Elem(); value.Kind() == reflect.Pointer {
		if value.IsNil() { // The handler would panic, and halt its group.
			return payload, Invalid.Errorf("the value %v", errNull)
		}
		pointer = payload
	}
	if v, ok := pointer.(validator); ok {
		if err := v.Validate(); err != nil {
			return payload, Invalid.Errorf("%v", err)
		}
	}
	return payload, nil
}

func checkPayload[P any](data []byte) error {
	_, err := vetPayload[P](data)
	return err
}

// canonicalizer returns the Operation.Canonical of payloads of type P.
func canonicalizer[P any]() func([]byte) ([]byte, error) {
	// Leaving out zero fields keeps the spelling when P gains a field. But the
	// encoder would trust an IsZero method, which may call different values zero.
	options := json.JoinOptions(codec, json.OmitZeroStructFields(!reaches(reflect.TypeFor[P](), definesZero)))
	return func(data []byte) ([]byte, error) {
		var payload P
		if err := decodePayload(data, &payload, codec); err != nil {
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
