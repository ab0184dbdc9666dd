package troupe_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/securitytest"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/security"
	"github.com/troupe/troupe/testenv"
)

func securedCluster(t *testing.T, nodes int) (*testenv.Cluster, securitytest.Authority) {
	authority := securitytest.New(t)
	return testenv.Start(t, testenv.Config{
		Nodes: nodes, Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) { c.Certs = authority.Node(c.ID) },
	}), authority
}

// trusting takes whomever it dials for n1, so that only n1 can refuse.
type trusting struct{ config *tls.Config }

func (t trusting) PeerTLS() *tls.Config                   { return t.config }
func (trusting) Peer(tls.ConnectionState) (string, error) { return "n1", nil }
func (trusting) WhileTrusted(ctx context.Context, _ tls.ConnectionState) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}

func greet(t *testing.T, node *troupe.Node, trust transport.Trust, from, to, request string) (string, error) {
	caller := transport.New(transport.Config{Node: from, Cluster: "default", Trust: trust, Host: host.Host{}.OrReal(), Logger: slog.New(slog.DiscardHandler)})
	defer caller.Close()
	greeting, err := caller.Greet(t.Context(), to, node.Addr().String(), []byte(request))
	return string(greeting), err
}

func mentions(t *testing.T, what string, err error, cause string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), cause) {
		t.Errorf("%s: got %v, want an error that mentions %q", what, err, cause)
	}
}

func TestPeersMustProveWhoTheyAre(t *testing.T) {
	t.Parallel()
	cluster, authority := securedCluster(t, 1)
	n1 := cluster.Node("n1")
	n2, err := security.Load(authority.Node("n2"), nil)
	if err == nil {
		_, err = greet(t, n1, n2, "n2", "n1", "{}")
	}
	if err != nil {
		t.Fatal(err)
	}
	for name, config := range authority.BadPeers("n3") {
		if _, err := greet(t, n1, trusting{config}, "n3", "n1", "{}"); err == nil {
			t.Errorf("the %s certificate is taken", name)
		}
	}
	_, err = greet(t, n1, nil, "n2", "n1", "{}")
	mentions(t, "no TLS", err, "only peers that have certificates")
	_, err = greet(t, n1, n2, "n3", "n1", "{}")
	mentions(t, "a dialer under another id", err, "for node n2, not n3")
	_, err = greet(t, n1, n2, "n2", "n3", "{}")
	mentions(t, "an acceptor under another id", err, "for node n1, not n3")
	if greeting, err := greet(t, n1, n2, "n2", "n1", `{"application":{"member":{"node":"n3","incarnation":"x"}}}`); !strings.Contains(greeting, "only for itself") {
		t.Errorf("an application under another id gives %s, %v", greeting, err)
	}
	_, err = greet(t, testenv.Start(t, testenv.Config{Nodes: 1}).Node("n1"), n2, "n2", "n1", "{}")
	mentions(t, "an acceptor without TLS", err, "no certificates")
}

func TestASecuredClusterGrowsAndShutsOutARevokedNode(t *testing.T) {
	t.Parallel()
	cluster, authority := securedCluster(t, 3)
	equal(t, "the sum through a new node", add(t, cluster.Join(), 1), 1)
	for _, id := range []string{"n1", "n2", "n4"} {
		authority.Revoke(id, "n3")
	}
	testenv.Eventually(t, func() error {
		for _, id := range []string{"n1", "n2", "n4"} {
			cluster.Node(id).Backstage().Transport.Announce("key", "value")
			if _, err := cluster.Node("n3").Backstage().Transport.Announced(t.Context(), id, "key"); err == nil {
				return fmt.Errorf("n3 still reaches %s", id)
			}
		}
		_, err := cluster.Node("n1").Backstage().Transport.Announced(t.Context(), "n3", "key")
		if !strings.Contains(err.Error(), "n3 is revoked") {
			return err
		}
		return nil
	})
	equal(t, "the sum without n3", add(t, cluster.Node("n1"), 1), 2)
}

func TestOpenTakesItsNamesFromTheCertificate(t *testing.T) {
	t.Parallel()
	certs := securitytest.New(t).Node("shop-1")
	_, err := troupe.Open(t.Context(), troupe.Config{Dir: t.TempDir(), Certs: certs, ID: "n1"})
	fails(t, err, processors.Invalid, "for node shop-1")
	_, err = troupe.Open(t.Context(), troupe.Config{Dir: t.TempDir(), Certs: certs, Cluster: "other"})
	fails(t, err, processors.Invalid, `of cluster "default"`)
	_, err = troupe.Open(t.Context(), troupe.Config{Dir: t.TempDir(), Certs: t.TempDir()})
	fails(t, err, processors.Invalid, "ca.crt")
	equal(t, "the id", open(t, troupe.Config{Dir: t.TempDir(), Certs: certs}).ID(), "shop-1")
}

func TestDataFilesArePrivate(t *testing.T) {
	t.Parallel()
	dir, notes := filepath.Join(t.TempDir(), "data"), entity.Define[string]("note")
	node := open(t, troupe.Config{Dir: dir}, kv.Definition, notes)
	add(t, node, 1)
	if _, err := node.Admin().Snapshot(t.Context(), ""); errors.Join(err, node.Close()) != nil {
		t.Fatal(err)
	}
	files := 0
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if files++; err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is %v", path, info.Mode())
		}
		return err
	})
	if err != nil || files < 10 {
		t.Errorf("saw %d files: %v", files, err)
	}
}
