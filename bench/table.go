package main

import (
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/snapshots"
)

// table is the state machine of both sides of the comparison. Both take a
// snapshot by cloning it, and save that as JSON.
type table map[string]jsontext.Value

var (
	tableDefinition = processors.Define("table", func() *table { return &table{} })

	tablePut = processors.Command(tableDefinition, "put", func(t *table, _ processors.Entry, put kv.PutRequest) (struct{}, error) {
		(*t)[put.Key] = put.Value
		return struct{}{}, nil
	})

	_ = processors.Snapshot(tableDefinition, "table", func(t *table) (snapshots.Save, error) {
		frozen := maps.Clone(*t)
		return func(w *snapshots.Writer) error {
			file, err := w.Create("table.json", nil)
			if err != nil {
				return err
			}
			return json.MarshalWrite(file, frozen)
		}, nil
	}, func(t *table, r *snapshots.Reader) error {
		file, err := r.Open("table.json")
		if err != nil {
			return err
		}
		defer file.Close()
		return json.UnmarshalRead(file, t)
	})
)
