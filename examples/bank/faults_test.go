package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	random "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge/relay"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/projections"
	"github.com/troupe/troupe/testenv"
)

var (
	seedCount = flag.Uint64("seeds", 1, "how many schedules to run")
	firstSeed = flag.Uint64("first", 1, "the first seed; 0 picks a fresh one")
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// newModel is in SQLite or, if TEST_POSTGRES has a URL, in a schema of its own there.
func newModel(t *testing.T) *sql.DB {
	source := filepath.Join(t.TempDir(), "bank.db")
	if url := os.Getenv("TEST_POSTGRES"); url != "" {
		admin, schema := must(sql.Open("postgres", url))(t), "bank_"+strings.ToLower(rand.Text())
		must(admin.Exec("CREATE SCHEMA " + schema))(t)
		t.Cleanup(func() {
			must(admin.Exec("DROP SCHEMA " + schema + " CASCADE"))(t)
			_ = admin.Close()
		})
		source = url + "&search_path=" + schema
	}
	db := must(openModel(source))(t)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// broker is a NATS server that can be restarted on its files.
type broker struct {
	current atomic.Pointer[server.Server] // nil while it is down
	options server.Options
	sink    relay.Sink
}

func newBroker(t *testing.T) *broker {
	b := &broker{options: server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}}
	b.start(t)
	// Dial finds the server's port, which changes with each start.
	connection := must(nats.Connect("nats://127.0.0.1:1", nats.SetCustomDialer(b), nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond)))(t)
	t.Cleanup(connection.Close)
	b.sink = relay.Sink{JetStream: must(jetstream.New(connection))(t), Prefix: "bank"}
	must(b.sink.JetStream.AccountInfo(t.Context()))(t) // The first request starts a goroutine, which must not be taken for a node's.
	return b
}

func (b *broker) start(t *testing.T) {
	s := must(server.NewServer(b.options.Clone()))(t)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS has not started")
	}
	b.current.Store(s)
}

func (b *broker) stop() {
	s := b.current.Swap(nil)
	s.Shutdown()
	s.WaitForShutdown()
}

func (b *broker) Dial(network, _ string) (net.Conn, error) {
	if s := b.current.Load(); s != nil {
		if address := s.Addr(); address != nil {
			return net.Dial(network, address.String())
		}
	}
	return nil, errors.New("the server is down")
}

func TestChaos(t *testing.T) {
	t.Parallel()
	first := *firstSeed
	if first == 0 {
		first = 1e9 + random.Uint64N(1e12)
	}
	for seed := first; seed < first+*seedCount; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			b, db, broker := &branch{}, newModel(t), newBroker(t)
			testenv.Chaos(t, testenv.Schedule{
				Seed: seed,
				Workloads: []testenv.Workload{{Definition: kv.Definition, Next: func(*random.Rand) testenv.Call {
					return testenv.Command(kv.Add, kv.AddRequest{Key: "n", Delta: 1})
				}}},
				Started: func(node *troupe.Node) {
					must(project(node, db))(t)
					must(projections.Start(node, accounts.Journal, "relay", broker.sink))(t)
				},
				Invariants: []testenv.Invariant{{Definitions: definitions, Act: b.act, Check: func(ctx context.Context, node *troupe.Node) error {
					books, err := b.audit(ctx, node)
					if err == nil && books.stages[completed] == 0 {
						err = errors.New("no transfer was completed")
					}
					if err == nil {
						err = errors.Join(books.checkModel(ctx, db), books.checkStreams(ctx, broker.sink))
					}
					return err
				}}},
			})
		})
	}
}

// trade makes transfers from several goroutines, and runs meanwhile once some have been acknowledged.
func (b *branch) trade(t *testing.T, node *troupe.Node, meanwhile func()) {
	ctx, stop := context.WithCancel(t.Context())
	var tellers sync.WaitGroup
	defer tellers.Wait()
	defer stop()
	made := make(chan struct{}, 200)
	for range 8 {
		tellers.Go(func() {
			for r := random.New(random.NewPCG(random.Uint64(), 0)); ctx.Err() == nil; {
				if err := b.act(ctx, node, r); err != nil {
					t.Error(err)
				}
				select {
				case made <- struct{}{}:
				case <-ctx.Done():
				}
			}
		})
	}
	for range 100 {
		<-made
	}
	meanwhile()
}

func (b *branch) awaitAudit(t *testing.T, node *troupe.Node) (found books) {
	testenv.Eventually(t, func() (err error) {
		found, err = b.audit(t.Context(), node)
		return err
	})
	return found
}

func TestABackupTakenDuringTransfersConservesMoney(t *testing.T) {
	t.Parallel()
	node := testenv.Start(t, testenv.Config{Definitions: definitions}).Node("n1")
	var backup bytes.Buffer
	new(branch).trade(t, node, func() { must(node.Admin().Backup(t.Context(), &backup, nil))(t) })

	config := troupe.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	must(troupe.Restore(t.Context(), config, &backup, nil))(t)
	restored := must(troupe.Open(t.Context(), config, definitions...))(t)
	defer restored.Close()
	if books := new(branch).awaitAudit(t, restored); books.stages[completed] == 0 {
		t.Errorf("the transfers ended as %v", books.stages)
	}
}

func TestTheModelIsRebuilt(t *testing.T) {
	t.Parallel()
	b, db, node := &branch{}, newModel(t), testenv.Start(t, testenv.Config{Nodes: 1, Definitions: definitions}).Node("n1")
	model := must(project(node, db))(t)
	defer model.Close()
	b.trade(t, node, func() {})
	books := b.awaitAudit(t, node)
	testenv.Eventually(t, func() error { return books.checkModel(t.Context(), db) })
	must(db.Exec(`UPDATE balances SET balance = -1`))(t)
	must(0, model.Rebuild(t.Context()))(t)
	testenv.Eventually(t, func() error { return books.checkModel(t.Context(), db) })
}

func TestTheRelayOutlastsAnOutageOfNATS(t *testing.T) {
	t.Parallel()
	b, broker, node := &branch{}, newBroker(t), testenv.Start(t, testenv.Config{Nodes: 1, Definitions: definitions}).Node("n1")
	relayed := must(projections.Start(node, accounts.Journal, "relay", broker.sink))(t)
	defer relayed.Close()
	b.trade(t, node, broker.stop)
	b.trade(t, node, func() {})
	testenv.Eventually(t, func() error {
		for _, progress := range must(relayed.Progress(t.Context()))(t) {
			if progress.Err != nil && progress.Lag > 0 {
				return nil
			}
		}
		return errors.New("the relay has not failed")
	})
	broker.start(t)
	books := b.awaitAudit(t, node)
	testenv.Eventually(t, func() error { return books.checkStreams(t.Context(), broker.sink) })
}

func TestTheRelayGoesOnInStreamsThatHaveBeenEmptied(t *testing.T) {
	t.Parallel()
	broker, node := newBroker(t), testenv.Start(t, testenv.Config{Nodes: 1, Definitions: definitions}).Node("n1")
	group := must(open.GroupOf(customer(0)))(t)
	relayUpTo := func(name string, last uint64) (stream jetstream.Stream) {
		relayed := must(projections.Start(node, accounts.Journal, name, broker.sink))(t)
		defer relayed.Close()
		testenv.Eventually(t, func() (err error) {
			if stream, err = broker.sink.JetStream.Stream(t.Context(), broker.sink.StreamName(group)); err == nil && stream.CachedInfo().State.LastSeq != last {
				return fmt.Errorf("%+v", stream.CachedInfo().State)
			}
			return err
		})
		return stream
	}
	must(0, new(branch).fund(t.Context(), node, 0))(t)
	must(0, relayUpTo("first", 2).Purge(t.Context()))(t)
	must(troupe.Write(t.Context(), node, deposit, five, troupe.Entity(customer(0))))(t)
	if state := relayUpTo("second", 3).CachedInfo().State; state.Msgs != 1 {
		t.Errorf("the stream has %d messages", state.Msgs)
	}
}
