package processors

import (
	stdjson "encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/snapshots"
)

// The default snapshot is one operation with two files.
const (
	stateOperation = "state"
	stateFile      = "state.json"
	// fieldsFile lists the fields that the state's type had, which tells a field
	// that was added since from one that was left out for being zero.
	fieldsFile = "fields.json"
)

// stateCodec writes raw JSON as a string, to keep its spacing and to keep nil
// apart from null: a handler can see both.
var stateCodec = json.JoinOptions(codec,
	json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(quoteRaw[jsontext.Value]), json.MarshalToFunc(quoteRaw[stdjson.RawMessage]))),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(unquoteRaw[jsontext.Value]), json.UnmarshalFromFunc(unquoteRaw[stdjson.RawMessage]))),
)

func quoteRaw[Raw ~[]byte](enc *jsontext.Encoder, raw Raw) error {
	if raw == nil {
		return enc.WriteToken(jsontext.Null)
	}
	return enc.WriteToken(jsontext.String(string(raw)))
}

func unquoteRaw[Raw ~[]byte](dec *jsontext.Decoder, raw *Raw) error {
	var text *string
	err := json.UnmarshalDecode(dec, &text)
	if *raw = nil; text != nil {
		*raw = Raw(*text)
	}
	return err
}

// MarshalState encodes a state as the default snapshot does.
func MarshalState[S any](state *S) ([]byte, error) {
	if err := checkSharing(state); err != nil {
		return nil, err
	}
	data, err := encode(state, stateCodec)
	if err != nil {
		return nil, fmt.Errorf("encode the state: %w", err)
	}
	return data, nil
}

// UnmarshalState reverses MarshalState.
func UnmarshalState[S any](data []byte) (state S, err error) {
	err = json.Unmarshal(data, &state, stateCodec)
	return state, err
}

func captureState[S any](state *S) (snapshots.Save, error) {
	data, err := MarshalState(state)
	if err != nil {
		return nil, err
	}
	return func(w *snapshots.Writer) error {
		var paths []string
		for _, field := range fixedFields(reflect.TypeFor[S]()) {
			paths = append(paths, field.path)
		}
		file, err := w.Create(fieldsFile, nil)
		if err != nil {
			return err
		}
		if err := json.MarshalWrite(file, paths); err != nil {
			return err
		}
		if file, err = w.Create(stateFile, nil); err != nil {
			return err
		}
		_, err = file.Write(data)
		return err
	}, nil
}

// loadState decodes into a zero S, so that what a command removed from the
// initial state stays removed. Only a field that is newer than the snapshot
// keeps its initial value, as it does on a replica that replays the whole log.
func loadState[S any](state *S, r *snapshots.Reader) error {
	var saved []string
	if err := readJSON(r, fieldsFile, &saved); err != nil {
		return err
	}
	var loaded S
	if err := readJSON(r, stateFile, &loaded); err != nil {
		return err
	}
	for _, field := range fixedFields(reflect.TypeFor[S]()) {
		if slices.Contains(saved, field.path) {
			continue
		}
		// An error means that a nil pointer is in the way.
		from, fromErr := reflect.ValueOf(state).Elem().FieldByIndexErr(field.index)
		to, toErr := reflect.ValueOf(&loaded).Elem().FieldByIndexErr(field.index)
		if fromErr == nil && toErr == nil {
			to.Set(from)
		}
	}
	*state = loaded
	return nil
}

func readJSON[T any](r *snapshots.Reader, name string, value *T) error {
	file, err := r.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.UnmarshalRead(file, value, stateCodec); err != nil {
		return fmt.Errorf("%s: %w", name, explain(err))
	}
	return nil
}

// fixedField is a field that is reached through structs and pointers alone.
type fixedField struct {
	path  string // a JSON pointer
	index []int
}

func fixedFields(t reflect.Type, enclosing ...reflect.Type) []fixedField {
	if t.Kind() != reflect.Struct || encodesItself(t) || slices.Contains(enclosing, t) {
		return nil
	}
	var fields []fixedField
	for _, m := range members(t) {
		path := string(jsontext.Pointer("").AppendToken(m.name))
		fields = append(fields, fixedField{path, m.Index})
		for _, inner := range fixedFields(pointee(m.Type), append(enclosing, t)...) {
			fields = append(fields, fixedField{path + inner.path, slices.Concat(m.Index, inner.index)})
		}
	}
	return fields
}
