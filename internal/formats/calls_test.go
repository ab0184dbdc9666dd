package formats

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/processors"
)

// The files of a fixture.
const (
	directoryFile = "data.zip"
	backupFile    = "backup"
	callsFile     = "calls.json"
)

// call is a write if it has a key, and otherwise a read. Answer is its result, or its error's text.
type call struct {
	Group  string `json:"group"`
	Op     string `json:"op"`
	Entity string `json:"entity,omitzero"`
	Key    string `json:"key,omitzero"`
	Data   string `json:"data,omitzero"`
	Answer string `json:"answer"`
}

func (c call) send(ctx context.Context, node *troupe.Node) ([]byte, error) {
	if c.Key == "" {
		return node.Read(ctx, &actors.Read{Group: c.Group, Op: c.Op, Entity: c.Entity, Data: []byte(c.Data)})
	}
	return node.Write(ctx, &actors.Write{Group: c.Group, Op: c.Op, Entity: c.Entity, Key: c.Key, Data: []byte(c.Data)})
}

func (c call) answer(t *testing.T, node *troupe.Node) string {
	t.Helper()
	result, err := c.send(t.Context(), node)
	if errors.Is(err, processors.Rejected) {
		return err.Error()
	}
	must(t, err)
	return string(result)
}

func configFor(t *testing.T, dir string) troupe.Config {
	return troupe.Config{Dir: dir, CallTimeout: time.Minute, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

func open(t *testing.T, dir string) *troupe.Node {
	t.Helper()
	node, err := troupe.Open(t.Context(), configFor(t, dir), definitions...)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	return node
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
