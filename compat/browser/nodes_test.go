package browser

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/cmd/node/app"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/testenv"
)

// program is what a cluster's nodes run. It is also the cluster's name, which is
// how a child of this binary learns of it.
type program string

const (
	plain program = "plain" // only kv
	bank  program = "bank"  // examples/bank
	odd   program = "odd"   // what the bank cannot show: a halt, and events of any JSON
	crowd program = "crowd" // hundreds of groups

	crowdShards = 300
	// bankVariable has the path of the bank's binary, and marks a child.
	bankVariable = "BANK_BINARY"
)

func (p program) flag() string { return "--cluster=" + string(p) }

type tally struct{ Count int }

var (
	fragile = processors.Define("fragile", func() *tally { return new(tally) })
	_       = processors.Command(fragile, "break", func(_ *tally, _ processors.Entry, cause string) (int, error) { panic(cause) })
	_       = processors.Command(fragile, "break-on", func(_ *tally, _ processors.Entry, node string) (int, error) {
		if slices.Contains(os.Args, "--id="+node) {
			panic("only here")
		}
		return 0, nil
	})

	notes = entity.Define[tally]("note", processors.Shards(1))
	noted = entity.Event(notes, "noted", func(t tally, _ jsontext.Value) tally { return tally{t.Count + 1} })
	_     = entity.Command(notes, "add", func(_ tally, _ entity.Context, note jsontext.Value) (entity.Effect, error) {
		return noted.Emit(note), nil
	})

	many = processors.Define("many", func() *tally { return new(tally) }, processors.Shards(crowdShards))
)

// A child becomes the bank in init, on the first thread, which alone has the
// signal that ends it with its parent.
func init() {
	if binary := os.Getenv(bankVariable); binary != "" && slices.Contains(os.Args, bank.flag()) {
		log.Fatal(syscall.Exec(binary, os.Args, os.Environ()))
	}
}

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(bankVariable) == "":
	case slices.Contains(os.Args, odd.flag()):
		app.Main(fragile, notes)
	case slices.Contains(os.Args, crowd.flag()):
		app.Main(many)
	default:
		app.Main()
	}

	dir, err := os.MkdirTemp("", "troupe-browser-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "bank")
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", binary, "./examples/bank").CombinedOutput(); err != nil {
		log.Panicf("build the bank: %v\n%s", err, out)
	}
	os.Setenv(bankVariable, binary)
	os.Unsetenv("BANK_DB")
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(t *testing.T, p program, flags ...string) *local.Cluster {
	t.Helper()
	cluster, err := local.NewCluster(t.TempDir(), 3, append(flags, p.flag())...)
	check(t, err)
	t.Cleanup(cluster.Kill)
	startNodes(t, cluster)
	return cluster
}

// startNodes starts those that are not running.
func startNodes(t *testing.T, cluster *local.Cluster) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	check(t, cluster.Start(ctx))
	for _, node := range cluster.Nodes() {
		t.Cleanup(func() {
			if lines := strings.SplitAfter(node.Log(), "\n"); t.Failed() {
				t.Logf("%s logged:\n%s", node.ID, strings.Join(lines[max(0, len(lines)-10):], ""))
			}
		})
	}
}

// write repeats a command, under one key, until it has taken effect.
func write(t *testing.T, node *local.Node, w actors.Write) {
	t.Helper()
	if w.Key == "" {
		w.Key = fmt.Sprint(time.Now().UnixNano())
	}
	testenv.Eventually(t, func() error {
		_, err := node.Client.Write(t.Context(), &w)
		return err
	})
}
