package processors

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/snapshots"
)

// The default snapshot is one operation with these files.
const (
	stateOperation = "state"
	stateFile      = "state.json"
	// fieldsFile lists the fields that the state's type had, which tells a field
	// that was added since from one that was left out for being zero.
	fieldsFile = "fields.json"
	// tablesFile, if the state has any tables, has the path of each and then its rows.
	tablesFile = "tables.jsonl"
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

// captureState encodes all but the tables at once.
func captureState[S any](state *S) (snapshots.Save, error) {
	rest, fields := state, fixedFields(reflect.TypeFor[S]())
	var paths []string
	var tables []any
	for _, field := range fields {
		if paths = append(paths, field.path); field.table {
			if rest == state {
				rest = new(*state)
			}
			tables = append(tables, field.path, field.of(state).Addr().Interface().(freezer).frozen())
			field.of(rest).SetZero()
		}
	}
	data, err := MarshalState(rest)
	if err != nil {
		return nil, err
	}
	return func(w *snapshots.Writer) error {
		if err := writeJSON(w, fieldsFile, paths); err != nil {
			return err
		}
		file, err := w.Create(stateFile, nil)
		if err == nil {
			_, err = file.Write(data)
		}
		if err != nil || tables == nil {
			return err
		}
		return writeJSON(w, tablesFile, tables...)
	}, nil
}

func writeJSON(w *snapshots.Writer, name string, values ...any) error {
	file, err := w.Create(name, nil)
	if err != nil {
		return err
	}
	enc := jsontext.NewEncoder(file, stateCodec, orderedKeys)
	for _, value := range values {
		if err := json.MarshalEncode(enc, value); err != nil {
			return fmt.Errorf("encode the state: %w", explain(err))
		}
	}
	return nil
}

// orderedKeys spares the JSON library a copy of every key: a table's cannot repeat.
var orderedKeys = jsontext.AllowDuplicateNames(true)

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
	fields := fixedFields(reflect.TypeFor[S]())
	if err := loadTables(&loaded, fields, r); err != nil {
		return fmt.Errorf("%s: %w", tablesFile, explain(err))
	}
	for _, field := range fields {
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

func loadTables[S any](state *S, fields []fixedField, r *snapshots.Reader) error {
	if !slices.ContainsFunc(r.Files(), func(f snapshots.File) bool { return f.Name == tablesFile }) {
		return nil
	}
	file, err := r.Open(tablesFile)
	if err != nil {
		return err
	}
	defer file.Close()
	for dec := jsontext.NewDecoder(file, stateCodec, orderedKeys); ; {
		var path string
		if err := json.UnmarshalDecode(dec, &path); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		i := slices.IndexFunc(fields, func(f fixedField) bool { return f.table && f.path == path })
		if i < 0 {
			return fmt.Errorf("the state has no table at %.200q", path)
		}
		if err := json.UnmarshalDecode(dec, fields[i].of(state).Addr().Interface()); err != nil {
			return err
		}
	}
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
	// table is set for a freezer that is reached through no pointer.
	table bool
}

func (f fixedField) of(state any) reflect.Value {
	return reflect.ValueOf(state).Elem().FieldByIndex(f.index)
}

func fixedFields(t reflect.Type, enclosing ...reflect.Type) []fixedField {
	if t.Kind() != reflect.Struct || encodesItself(t) || slices.Contains(enclosing, t) {
		return nil
	}
	var fields []fixedField
	for _, m := range members(t) {
		path := string(jsontext.Pointer("").AppendToken(m.name))
		_, table := asFreezer(m.Type)
		fields = append(fields, fixedField{path, m.Index, table})
		for _, inner := range fixedFields(pointee(m.Type), append(enclosing, t)...) {
			fields = append(fields, fixedField{path + inner.path, slices.Concat(m.Index, inner.index), inner.table && m.Type.Kind() == reflect.Struct})
		}
	}
	return fields
}
