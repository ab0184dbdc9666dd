package processors_test

import (
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

func TestDefaultSnapshotKeepsEveryDetail(t *testing.T) {
	type state struct {
		Maps   []map[string]int
		Slices [][]byte
		Raw    []json.RawMessage
		Values map[string]jsontext.Value
		Serial uint64
		Sum    *big.Int
		At     time.Time
		Wait   time.Duration
		Note   *string `json:",omitempty"`
	}
	saved := state{
		Maps:   []map[string]int{nil, {}, {"a": 1}},
		Slices: [][]byte{nil, {}, {0xff}},
		Raw:    []json.RawMessage{nil, {}, []byte("null"), []byte(`{ "a": "\u00e9" }`)},
		Values: map[string]jsontext.Value{"nil": nil, "null": []byte("null"), "spaced": []byte("[1, 2]")},
		Serial: math.MaxUint64,
		Sum:    new(big.Int).Lsh(big.NewInt(3), 100),
		At:     time.Unix(1e9, 1).UTC(),
		Wait:   time.Hour,
		Note:   new(""),
	}
	var loaded state
	check(t, transfer(t, holding(t, &saved), holding(t, &loaded)))
	if !reflect.DeepEqual(loaded, saved) {
		t.Errorf("saved  %+v\nloaded %+v", saved, loaded)
	}
}

func TestOnlyNewFieldsKeepTheirInitialValues(t *testing.T) {
	type oldRules struct{ Fee int }
	type newRules struct {
		Fee    int
		Exempt map[string]bool
	}
	type v1 struct {
		Stock   map[string]int
		Cleared map[string]int `json:",omitzero"`
		Rules   *oldRules
		Gone    *oldRules
	}
	type v2 struct {
		Stock   map[string]int
		Cleared map[string]int `json:",omitzero"`
		Rules   *newRules
		Gone    *newRules
		Holds   map[string]int
		Limit   int
	}
	loaded := v2{
		Stock: map[string]int{"default": 1}, Cleared: map[string]int{"default": 1},
		Rules: &newRules{Fee: 5, Exempt: map[string]bool{}}, Gone: &newRules{},
		Holds: map[string]int{}, Limit: 100,
	}
	check(t, transfer(t, holding(t, &v1{Stock: map[string]int{"tea": 2}, Rules: &oldRules{}}), holding(t, &loaded)))
	want := v2{Stock: map[string]int{"tea": 2}, Rules: &newRules{Exempt: map[string]bool{}}, Holds: map[string]int{}, Limit: 100}
	if !reflect.DeepEqual(loaded, want) {
		t.Errorf("loaded %+v, want %+v", loaded, want)
	}
	wantError(t, transfer(t, holding(t, &want), holding(t, &v1{})), nil, `unknown field "Rules.Exempt"`)
}

type graph struct {
	Fixed   line
	Lines   []line
	Same    []line
	ByName  map[string]*line
	Current *line
	Indexes []map[int]int
	Sums    [2]*big.Int
	Marks   []*none
	Parent  *graph
	Nested  []graph
	Ratio   float64
}

func TestCaptureRefusesStateThatWouldSplit(t *testing.T) {
	capture := func(change func(*graph)) error {
		g := &graph{Lines: make([]line, 3), ByName: map[string]*line{"a": {}, "b": {}}}
		change(g)
		_, err := snapshots.Capture(holding(t, g).Snapshots())
		return err
	}
	for _, c := range []struct {
		text   string
		change func(*graph)
	}{
		{"graph.Current refers to memory", func(g *graph) { g.Current = g.ByName["a"] }},
		{"graph.Current refers to memory", func(g *graph) { g.Current = &g.Lines[0] }},
		{"graph.ByName[c] refers", func(g *graph) { g.ByName["c"] = &g.Lines[2] }},
		{"graph.Current refers to memory", func(g *graph) { g.Current = &g.Fixed }},
		{"graph.Indexes[1] refers", func(g *graph) { m := map[int]int{}; g.Indexes = append(g.Indexes, m, m) }},
		{"graph.Sums[1] refers", func(g *graph) { n := new(big.Int); g.Sums = [2]*big.Int{n, n} }},
		{"graph.Parent", func(g *graph) { g.Parent = g }},
		{"nested too deeply", func(g *graph) { g.Nested = make([]graph, 1); g.Nested[0].Nested = g.Nested }},
		{`field "Ratio"`, func(g *graph) { g.Ratio = math.Inf(1) }},
	} {
		wantError(t, capture(c.change), nil, c.text)
	}
	check(t, capture(func(g *graph) {
		g.Same, g.Current, g.Marks, g.Indexes = g.Lines[1:], &line{}, []*none{{}, {}}, []map[int]int{{}, {}, nil, nil}
	}))
}

func TestUnsoundDefinitionMakesNoProcessor(t *testing.T) {
	_, err := processors.Define("test", zero[secretive]).New(processors.Replica{})
	wantError(t, err, processors.Invalid, "secretive.hidden")
}
