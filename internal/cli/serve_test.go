package cli

import (
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/cli/local"
)

func serve(t *testing.T, dir string, flags ...string) outcome {
	return run(t, "", append([]string{"serve", "--http=127.0.0.1:0", "--nats-listen=127.0.0.1:0", "--data", dir}, flags...)...)
}

func reserveAddress(t *testing.T) string {
	t.Helper()
	address, err := local.ReserveAddress()
	if err != nil {
		t.Fatal(err)
	}
	return address
}

func TestBadInputLeavesNoDataDirectory(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	taken, free := listener.Addr().String(), reserveAddress(t)
	inUse := taken + ": bind: address already in use"

	for _, c := range []struct {
		flags  string
		status int
		cause  string
	}{
		{"--colour=red", exitUsage, "unknown flag --colour"},
		{"--election-timeout=soon", exitUsage, "--election-timeout: expected duration"},
		{"--http=8080", exitUsage, `--http: "8080" is not HOST:PORT`},
		{"--peers=n1=a:1,n1=b:2", exitUsage, `peer "n1" is given twice`},
		{"--peers=n1=a:1 --peers=n1=b:2", exitUsage, `peer "n1" is given twice`},
		{"--config=absent.yaml", exitUsage, "absent.yaml: no such file"},
		{"--config=" + writeFile(t, "troupe.yaml", "colour: red"), exitUsage, `troupe.yaml:1: unknown key "colour"`},
		{"--id=a.b", exitFailure, `node name "a.b"`},
		{"--peers=n1=" + free, exitFailure, "needs an id"},
		{"--id=n2 --peers=n1=" + free, exitFailure, "must be one of the peers"},
		{"--join=" + free, exitFailure, "needs an address to listen on"},
		{"--learner", exitFailure, "only a node that joins"},
		{"--election-timeout=1ms", exitFailure, "at least 10ms"},
		{"--http=" + taken, exitFailure, "--http: listen tcp " + inUse},
		{"--nats-listen=" + taken, exitFailure, "--nats-listen: listen tcp " + inUse},
		{"--nats-route-listen=" + taken, exitFailure, "--nats-route-listen: listen tcp " + inUse},
		{"--nacos=" + taken, exitFailure, "--nacos: "},
		{"--nacos=127.0.0.1:65000", exitFailure, "--nacos: port 65000 leaves no room for gRPC"},
		{"--id=n1 --peers=n1=" + taken, exitFailure, "peers: listen tcp " + inUse},
		{"--listen=" + free + " --nats-listen=" + free, exitFailure, "address already in use"},
		{"--http=0.0.0.0:0", exitFailure, "--insecure"},
		{"--listen=:0", exitFailure, "--insecure"},
		{"--nacos=:0", exitFailure, "--insecure"},
		{"--nats-listen=:0", exitFailure, "--insecure"},
		{"--nats-route-listen=:0", exitFailure, "--insecure"},
	} {
		dir := filepath.Join(t.TempDir(), "data")
		serve(t, dir, strings.Fields(c.flags)...).wantFailure(t, c.status, "invalid: ", c.cause)
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s made the data directory", c.flags)
		}
	}
}

func TestInsecureAllowsEveryListenerBeyondLoopback(t *testing.T) {
	t.Parallel()
	// The directory is the last thing tried, and keeps the ports from being served.
	serve(t, writeFile(t, "file", ""), "--insecure", "--http=:0", "--listen=:0", "--advertise=n1.invalid:1", "--nats-listen=:0", "--nats-route-listen=:0").
		wantFailure(t, exitFailure, "invalid: data directory", "not a directory")
}

func TestADataDirectoryThatIsNotOurs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner, err := troupe.Open(t.Context(), troupe.Config{Dir: dir, ID: "owner", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	serve(t, dir).wantFailure(t, exitFailure, "invalid: data directory "+dir, "locked")
	if err := owner.Close(); err != nil {
		t.Fatal(err)
	}
	serve(t, dir, "--id=guest").wantFailure(t, exitFailure, "invalid: data directory "+dir, "belongs to node owner")
	serve(t, dir, "--cluster=other").wantFailure(t, exitFailure, "invalid: data directory "+dir, `belongs to cluster "default"`)
	serve(t, "").wantFailure(t, exitFailure, "invalid: ", "no data directory")
	serve(t, filepath.Join(writeFile(t, "file", ""), "data")).wantFailure(t, exitFailure, "invalid: data directory", "not a directory")
}
