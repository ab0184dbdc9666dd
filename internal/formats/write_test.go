package formats

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/testenv"
)

var newFixture = flag.String("write", "", "write a fixture into this new directory")

// writes are made twice, with # as 1 and as 2: before the snapshots, and then for the log alone.
var writes = slices.Concat([]call{
	{Group: "kv", Op: "put", Data: `{"key":"k#","value":{"digits":12345678901234567890,"text":"žluťoučký"}}`},
	{Group: "kv", Op: "add", Data: `{"key":"visits","delta":#}`},
	{Group: "kv", Op: "cas", Data: `{"key":"visits","version":99,"value":0}`},
	{Group: "tally-0", Op: "count", Data: `"tea"`},
	{Group: "tally-1", Op: "count", Data: `"milk"`},
	{Group: "config", Op: "publish", Data: `{"dataId":"app.yaml","content":"round: #\r\n","type":"yaml","tags":["t#"]}`},
	{Group: "locks", Op: "grant", Data: `{"ttl":"24h"}`},
	{Group: "locks", Op: "grant", Data: `{"ttl":"48h"}`},
	{Group: "locks", Op: "acquire", Data: `{"name":"billing","lease":#,"value":"n#","wait":true}`},
	{Group: "naming-persistent", Op: "add", Data: `{"service":{"name":"pay"},"instance":{"ip":"127.0.0.1","port":#,"weight":1.5,"enabled":true}}`},
	{Group: "naming-ephemeral", Op: "register", Data: `{"lease":"l#","ttl":3600000000000,"service":{"name":"pay"},"instances":[{"ip":"::1","port":#,"weight":1}]}`},
	{Group: "naming-services", Op: "add", Data: `{"service":{"name":"pay"},"clusters":{"c#":{"checker":{"type":"none"}}}}`},
	{Group: "naming-overlays", Op: "put", Data: `{"service":{"name":"pay"},"overlay":{"ip":"127.0.0.1","port":#,"weight":2}}`},
	{Group: "naming-switches", Op: "replace", Data: `{"checkTimes":#}`},
	{Group: "account-0", Op: "_consume", Data: `{"name":"reader#"}`},
	{Group: "account-1", Op: "_consume", Data: `{"name":"reader#"}`},
	{Group: "account", Entity: "alice", Op: "credit", Data: `-1000`},
	{Group: "account", Entity: "alice", Op: "credit-bob", Data: `#`},
	{Group: "account", Entity: "alice", Op: "credit-bob", Data: `-1000`}, // It is parked.
	{Group: "account", Entity: "carol", Op: "credit", Data: `#`},
	{Group: "account", Entity: "carol", Op: "close"},
}, slices.Repeat([]call{{Group: "account", Entity: "alice", Op: "credit", Data: `#`}}, 17)) // Enough for a cached state.

var reads = []call{
	{Group: "kv", Op: "list"},
	{Group: "tally-0", Op: "get", Data: `"tea"`},
	{Group: "tally-1", Op: "get", Data: `"milk"`},
	{Group: "config", Op: "get", Data: `{"dataId":"app.yaml"}`},
	{Group: "config", Op: "previous", Data: `{"dataId":"app.yaml"}`},
	{Group: "locks", Op: "list"},
	{Group: "naming-persistent", Op: "list", Data: `{"service":{"name":"pay"}}`},
	{Group: "naming-ephemeral", Op: "list", Data: `{"service":{"name":"pay"}}`},
	{Group: "naming-services", Op: "get", Data: `{"name":"pay"}`},
	{Group: "naming-overlays", Op: "list", Data: `{"service":{"name":"pay"}}`},
	{Group: "naming-switches", Op: "get"},
	{Group: "account", Entity: "alice", Op: "_state"},
	{Group: "account", Entity: "alice", Op: "_state", Data: `{"version":3}`},
	{Group: "account", Entity: "bob", Op: "_history"},
	{Group: "account", Entity: "carol", Op: "_history"},
	{Group: "account-0", Op: "_feed"}, {Group: "account-0", Op: "_status"}, {Group: "account-0", Op: "_parked"},
	{Group: "account-1", Op: "_feed"}, {Group: "account-1", Op: "_status"}, {Group: "account-1", Op: "_parked"},
}

func TestWrite(t *testing.T) {
	if *newFixture == "" {
		t.Skip("-write names no directory")
	}
	dir := t.TempDir()
	node := open(t, dir)
	calls := writeRound(t, node, "1")
	for _, group := range node.Groups() {
		_, err := node.Snapshot(t.Context(), group.Group)
		must(t, err)
	}
	calls = append(calls, writeRound(t, node, "2")...)
	for _, c := range reads {
		c.Answer = c.answer(t, node)
		calls = append(calls, c)
	}
	_, err := troupe.Write(t.Context(), node, setBell, 15*time.Second, troupe.Entity("b"))
	must(t, err)

	var backup, directory bytes.Buffer
	_, err = node.Admin().Backup(t.Context(), &backup, nil)
	must(t, err)
	must(t, node.Close())
	archive := zip.NewWriter(&directory)
	must(t, archive.AddFS(os.DirFS(dir)))
	must(t, archive.Close())
	record, err := json.Marshal(calls, jsontext.Multiline(true))
	must(t, err)

	must(t, os.Mkdir(*newFixture, 0o755))
	for name, content := range map[string][]byte{directoryFile: directory.Bytes(), backupFile: backup.Bytes(), callsFile: append(record, '\n')} {
		must(t, os.WriteFile(filepath.Join(*newFixture, name), content, 0o644))
	}
}

func writeRound(t *testing.T, node *troupe.Node, round string) (made []call) {
	for i, c := range writes {
		c.Key, c.Data = fmt.Sprint(round, "-", i), strings.ReplaceAll(c.Data, "#", round)
		c.Answer = c.answer(t, node)
		made = append(made, c)
	}
	for shard := range troupe.Shard(2) {
		testenv.Eventually(t, func() error {
			status, err := troupe.Read(t.Context(), node, accounts.Status, struct{}{}, shard)
			for to, waiting := range status.Outbox {
				if waiting > 0 {
					return fmt.Errorf("%d messages wait for %s", waiting, to)
				}
			}
			return err
		})
	}
	return made
}
