package troupe_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestBadConfigIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	type secretive struct{ balance int } //nolint:unused // The field is what is refused.
	named := func(name string) processors.Definition {
		return processors.Define(name, func() *counter { return &counter{} })
	}
	for mention, test := range map[string]struct {
		config      troupe.Config
		definitions []processors.Definition
	}{
		`node name "a.b"`:         {config: troupe.Config{ID: "a.b"}},
		`cluster name "*"`:        {config: troupe.Config{Cluster: "*"}},
		"one of the peers [n1]":   {config: troupe.Config{ID: "n2", Peers: map[string]string{"n1": "127.0.0.1:1"}}},
		"must be HOST:PORT":       {config: troupe.Config{ID: "n1", Peers: map[string]string{"n1": "localhost"}}},
		"the same address":        {config: troupe.Config{ID: "n1", Peers: map[string]string{"n1": "127.0.0.1:1", "n2": "127.0.0.1:1"}}},
		"--insecure":              {config: troupe.Config{Listen: "0.0.0.0:0"}},
		"election timeout is 5ns": {config: troupe.Config{ElectionTimeout: 5}},
		"kv is given twice":       {definitions: defs(kv.Definition, kv.Definition)},
		"kept for Troupe":         {definitions: defs(named("_mine"))},
		`group name "a b"`:        {definitions: defs(named("a b"))},
		"balance":                 {definitions: defs(processors.Define("bank", func() *secretive { return &secretive{} }))},
	} {
		test.config.Dir = filepath.Join(t.TempDir(), "data")
		_, err := troupe.Open(t.Context(), test.config, test.definitions...)
		fails(t, err, "", mention)
		if _, err := os.Stat(test.config.Dir); err == nil {
			t.Errorf("%s: the data directory was made", mention)
		}
	}
}

func TestDataDirectoryIsItsOwnersAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	refused := func(config troupe.Config, mention string, definitions ...processors.Definition) {
		t.Helper()
		config.Logger = slog.New(slog.DiscardHandler)
		_, err := troupe.Open(t.Context(), config, definitions...)
		fails(t, err, "", mention)
	}
	node := open(t, troupe.Config{Dir: dir, ID: "alpha", Cluster: "bank"}, kv.Definition)
	add(t, node, 1)
	refused(troupe.Config{Dir: dir}, "locked")
	if err := node.Close(); err != nil {
		t.Fatal(err)
	}
	refused(troupe.Config{Dir: dir, ID: "beta"}, "belongs to node alpha, not beta")
	refused(troupe.Config{Dir: dir, Cluster: "shop"}, `belongs to cluster "bank"`)
	refused(troupe.Config{Dir: dir}, "cannot change to 2", processors.Define("kv", func() *counter { return &counter{} }, processors.Shards(2)))
	refused(troupe.Config{Dir: filepath.Join(dir, "raft.db", "inside")}, "not a directory")
	refused(troupe.Config{}, "no data directory")

	node = open(t, troupe.Config{Dir: dir}, kv.Definition)
	equal(t, "identity and sum", node.ID()+node.Cluster()+get(t, node, "n"), "alphabank1")
	if err := node.Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filepath.Join(dir, "raft.db")); err != nil {
		t.Fatal(err)
	}
	refused(troupe.Config{Dir: dir}, "raft.db")
}

func TestBadCallIsRefusedBeforeAnythingIsLogged(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, kv.Definition)
	add(t, node, 1)
	before := group(node, "kv").Applied
	valid := []byte(`{"key":"k","value":1}`)
	for _, test := range []struct {
		write   actors.Write
		code    processors.Code
		mention string
	}{
		{actors.Write{Group: "k.v", Op: "put"}, processors.Invalid, `group name "k.v"`},
		{actors.Write{Group: "nope", Op: "put"}, processors.NotFound, `no group "nope"`},
		{actors.Write{Group: "_catalogue", Op: "declare"}, processors.Forbidden, "_catalogue"},
		{actors.Write{Group: "kv", Op: "p>"}, processors.Invalid, `operation name "p>"`},
		{actors.Write{Group: "kv", Op: "set"}, processors.NotFound, "it has [add cas delete put txn]"},
		{actors.Write{Group: "kv", Op: "get"}, processors.NotFound, "that is a query"},
		{actors.Write{Group: "kv", Op: "put", Entity: "a"}, processors.NotFound, "call it without an entity's id"},
		{actors.Write{Group: "kv", Op: "put", Data: []byte(`{"key":"k","vaule":1}`)}, processors.Invalid, "vaule"},
		{actors.Write{Group: "kv", Op: "put", Data: bytes.Repeat([]byte(" "), processors.MaxPayload+1)}, processors.TooLarge, "1048576"},
		{actors.Write{Group: "kv", Op: "put", Data: valid, Key: strings.Repeat("k", 257)}, processors.TooLarge, "idempotency key"},
		{actors.Write{Group: "kv", Op: "put", Data: valid, Timeout: -1}, processors.Invalid, "negative"},
	} {
		_, err := node.Write(t.Context(), &test.write)
		fails(t, err, test.code, test.mention)
		equal(t, "the router's error", request(t, node, &test.write).Err.Error(), err.Error())
	}
	_, err := node.Read(t.Context(), &actors.Read{Group: "kv", Op: "list", Consistency: "eventual"})
	fails(t, err, processors.Invalid, "eventual")
	_, err = troupe.Write(t.Context(), node, kv.Add, kv.AddRequest{Key: "n"}, troupe.Key(""))
	fails(t, err, processors.Invalid, "key is empty")
	_, err = troupe.Write(within(t, 0), node, kv.Add, kv.AddRequest{Key: "n"})
	fails(t, err, processors.Unavailable, "deadline")

	put(t, node, "largest", processors.MaxPayload-len(`{"key":"largest","value":""}`))
	equal(t, "entries logged", group(node, "kv").Applied, before+1)
}

func TestFoundingWaitsForEveryPeer(t *testing.T) {
	t.Parallel()
	c := testenv.New(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) { c.LooseReadiness = c.ID == "n2" }})
	strict, loose := c.Start("n1"), c.Start("n2")
	awaitError(c, "_catalogue", "n1", "waiting for n3")
	_, err := troupe.Write(within(t, 50*time.Millisecond), strict, kv.Add, kv.AddRequest{Key: "n", Delta: 1})
	fails(t, err, processors.Unavailable, "waiting for n3")
	fails(t, strict.WaitReady(within(t, 10*time.Millisecond)), processors.Unavailable, "waiting for n3")
	equal(t, "loose readiness", loose.Ready(), nil)

	c.Start("n3")
	if err := strict.WaitReady(within(t, 30*time.Second)); err != nil {
		t.Fatal(err)
	}
	equal(t, "sum", add(t, loose, 1), 1)
}

func TestConflictingPeerListsFoundNothing(t *testing.T) {
	t.Parallel()
	c := testenv.New(t, testenv.Config{Configure: func(c *troupe.Config) {
		if c.ID == "n1" {
			delete(c.Peers, "n3")
		}
	}})
	for _, id := range c.IDs() {
		c.Start(id)
	}
	awaitError(c, "_catalogue", "n1", "n2 was given the peers [n1 n2 n3]")
	awaitError(c, "_catalogue", "n3", "n1 was given the peers [n1 n2]")
}

func TestPortInUseIsNamed(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	_, err = troupe.Open(t.Context(), troupe.Config{Dir: t.TempDir(), Listen: taken.Addr().String()})
	fails(t, err, "", fmt.Sprint(taken.Addr(), ": bind: address already in use"))
}

func TestRootPackageLinksNoNATS(t *testing.T) {
	t.Parallel()
	imports, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !bytes.Contains(imports, []byte("hashicorp/raft")) || bytes.Contains(imports, []byte("nats-io")) {
		t.Fatalf("%v\n%s", err, imports)
	}
}

func TestDamagedTermsAndVotesAreRefused(t *testing.T) {
	t.Parallel()
	for mention, harm := range map[string]func([]byte) []byte{
		"checksum": func(file []byte) []byte { return bytes.ReplaceAll(file, []byte(`"term":2`), []byte(`"term":1`)) },
		"damaged":  func(file []byte) []byte { return file[:2*os.Getpagesize()] },
	} {
		config := troupe.Config{Dir: t.TempDir()}
		node := open(t, config, kv.Definition)
		add(t, node, 1)
		path := filepath.Join(config.Dir, "raft.db")
		closed := node.Close()
		file, err := os.ReadFile(path)
		if err = errors.Join(closed, err, os.WriteFile(path, harm(file), 0o600)); err != nil {
			t.Fatal(err)
		}
		_, err = troupe.Open(t.Context(), config, kv.Definition)
		fails(t, err, "", mention)
	}
}
