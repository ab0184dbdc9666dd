package relay_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge/relay"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/projections"
)

type Diary struct{ Notes int }

var (
	diaries = entity.Define[Diary]("diary", processors.Shards(1))
	noted   = entity.Event(diaries, "noted", func(d Diary, _ string) Diary { d.Notes++; return d })
	note    = entity.Command(diaries, "note", func(_ Diary, _ entity.Context, text string) (entity.Effect, error) {
		return noted.Emit(text), nil
	})
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// startJetStream stands in for a NATS server of your own.
func startJetStream(options server.Options) (js jetstream.JetStream, stop func()) {
	options.JetStream, options.DontListen, options.NoSigs = true, true, true
	s, err := server.NewServer(&options)
	check(err)
	s.Start()
	connection, err := nats.Connect("", nats.InProcessServer(s), nats.Timeout(time.Minute))
	check(err)
	js, err = jetstream.New(connection)
	check(err)
	return js, func() { connection.Close(); s.Shutdown(); s.WaitForShutdown() }
}

// An entity's events reach a consumer of JetStream.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "relay")
	check(err)
	defer os.RemoveAll(dir)
	js, stop := startJetStream(server.Options{StoreDir: filepath.Join(dir, "nats")})
	defer stop()
	node, err := troupe.Open(ctx, troupe.Config{Dir: filepath.Join(dir, "node"), Logger: slog.New(slog.DiscardHandler)}, diaries)
	check(err)
	defer node.Close()

	// The relay makes any stream that is missing, but a consumer needs one first.
	sink := relay.Sink{JetStream: js, Prefix: "app"}
	group, err := note.GroupOf("ann")
	check(err)
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: sink.StreamName(group), Subjects: []string{sink.Subject(group)}})
	check(err)
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "reader"})
	check(err)
	projection, err := projections.Start(node, diaries.Journal, "relay", sink)
	check(err)
	defer projection.Close()

	for _, text := range []string{"rain", "sun"} {
		_, err = troupe.Write(ctx, node, note, text, troupe.Entity("ann"))
		check(err)
		message, err := consumer.Next()
		check(err)
		record, err := processors.Unmarshal[entity.Record](message.Data())
		check(err)
		fmt.Println(record.Entity, record.Version, record.Event, record.Data)
		check(message.Ack())
	}
	// Output:
	// ann 1 noted "rain"
	// ann 2 noted "sun"
}
