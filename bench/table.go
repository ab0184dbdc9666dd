package main

import (
	"io"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/snapshots"
)

const tableName = "table"

// table is the state of Troupe, Dragonboat and plain Raft alike.
type table map[string]jsontext.Value

func newTable() *table { return &table{} }

func (t *table) put(_ processors.Entry, put kv.PutRequest) (struct{}, error) {
	(*t)[put.Key] = put.Value
	return struct{}{}, nil
}

func (t *table) get(get kv.GetRequest) (kv.GetResult, error) {
	value, found := (*t)[get.Key]
	return kv.GetResult{Found: found, Value: value}, nil
}

func (t table) save(w io.Writer) error  { return json.MarshalWrite(w, t) }
func (t *table) load(r io.Reader) error { return json.UnmarshalRead(r, t) }

func defineTable(groups int, newState func() *table) schema[struct{}] {
	const fileName = tableName + ".json"
	definition := processors.Define(tableName, newState, processors.Shards(groups))
	processors.Snapshot(definition, tableName, func(t *table) (snapshots.Save, error) {
		frozen := maps.Clone(*t)
		return func(w *snapshots.Writer) error {
			file, err := w.Create(fileName, nil)
			if err != nil {
				return err
			}
			return frozen.save(file)
		}, nil
	}, func(t *table, r *snapshots.Reader) error {
		file, err := r.Open(fileName)
		if err != nil {
			return err
		}
		defer file.Close()
		return t.load(file)
	})
	return schema[struct{}]{
		definition, groups,
		processors.Command(definition, "put", (*table).put),
		processors.Query(definition, "get", (*table).get),
	}
}
