// Package relay copies the feed of a type of entity to NATS JetStream, in order,
// with no gap and no duplicate:
//
//	projections.Start(node, accounts.Journal, "relay", relay.Sink{JetStream: js, Prefix: "bank"})
//
// Each shard has a stream to itself, in which an event's sequence is its offset in
// the feed. The server takes an event only straight after the one before it.
package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/projections"
)

const (
	// window is the most events of one shard that await their acknowledgement.
	window  = 128
	timeout = 5 * time.Second
)

// Sink is a projections.Sink. Nothing else may publish to its streams.
type Sink struct {
	JetStream jetstream.JetStream
	// Prefix starts each name: group G has the stream PREFIX-G, on the subject PREFIX.G.
	Prefix string
	// Stream has the settings, such as Replicas, for a stream that does not exist yet.
	Stream jetstream.StreamConfig
}

// StreamName is the stream of a shard's group.
func (s Sink) StreamName(group string) string { return s.Prefix + "-" + group }

// Subject carries the events of a shard's group, each an entity.Record in JSON.
func (s Sink) Subject(group string) string { return s.Prefix + "." + group }

// Resume implements projections.Sink. A rebuild sends nothing again, unless the stream has been deleted.
func (s Sink) Resume(ctx context.Context, c projections.Cursor) (entity.Position, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stream, err := s.open(ctx, c.Group)
	if err != nil {
		return entity.Position{}, err
	}
	last := stream.CachedInfo().State.LastSeq
	if last == 0 {
		return entity.Position{}, nil
	}
	message, err := stream.GetMsg(ctx, last)
	switch removed := errors.Is(err, jetstream.ErrMsgNotFound); { // by the stream's limits
	case removed && c.Position.Offset == last:
		return c.Position, nil
	case removed && c.Position.Offset < last: // If the epoch has changed in between, the stream may be from before a restore.
		return entity.Position{Epoch: c.Position.Epoch, Offset: last}, nil
	case removed:
		return entity.Position{Offset: last}, nil
	case err != nil:
		return entity.Position{}, err
	}
	record, err := processors.Unmarshal[entity.Record](message.Data)
	if err != nil || record.Position.Offset != last {
		return entity.Position{}, fmt.Errorf("message %d of stream %s is not from this relay", last, s.StreamName(c.Group))
	}
	return record.Position, nil
}

func (s Sink) open(ctx context.Context, group string) (jetstream.Stream, error) {
	if err := processors.CheckName("prefix", s.Prefix); err != nil {
		return nil, err
	}
	stream, err := s.JetStream.Stream(ctx, s.StreamName(group))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config := s.Stream
		config.Name, config.Subjects = s.StreamName(group), []string{s.Subject(group)}
		return s.JetStream.CreateStream(ctx, config)
	}
	return stream, err
}

// Apply implements projections.Sink.
func (s Sink) Apply(ctx context.Context, c projections.Cursor, records []entity.Record) error {
	for part := range slices.Chunk(records, window) {
		if err := s.publish(ctx, c.Group, part); err != nil {
			return err
		}
	}
	return nil
}

// publish does without PublishAsync, which by default never lets go of a message whose answer is lost.
func (s Sink) publish(ctx context.Context, group string, records []entity.Record) error {
	inbox := s.JetStream.Conn().NewInbox()
	acknowledgements, err := s.JetStream.Conn().SubscribeSync(inbox + ".*")
	if err != nil {
		return err
	}
	defer acknowledgements.Unsubscribe() //nolint:errcheck // It fails only with the connection.

	// A replicated stream's refusal may overtake its acknowledgements, so each record has a reply subject.
	sent := make(map[string]entity.Record, len(records))
	for i, record := range records {
		reply := inbox + "." + strconv.Itoa(i)
		sent[reply] = record
		if err := s.send(group, record, reply); err != nil {
			return s.stuckAt(group, record, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for range records {
		reply, err := acknowledgements.NextMsgWithContext(ctx)
		if err != nil {
			return fmt.Errorf("stream %s has not answered: %w", s.StreamName(group), err)
		}
		if err := refusal(reply); err != nil {
			return s.stuckAt(group, sent[reply.Subject], err)
		}
	}
	return nil
}

func (s Sink) send(group string, record entity.Record, reply string) error {
	data, err := processors.Marshal(record)
	if err != nil {
		return err
	}
	connection := s.JetStream.Conn()
	message := &nats.Msg{Subject: s.Subject(group), Reply: reply, Data: data, Header: nats.Header{
		jetstream.ExpectedStreamHeader:  {s.StreamName(group)},
		jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(record.Position.Offset-1, 10)},
	}}
	if err = connection.PublishMsg(message); errors.Is(err, nats.ErrMaxPayload) {
		// A server that reloads its settings does not tell its clients of the new limit.
		return fmt.Errorf("%w: it takes %d bytes, and the server's max_payload is %d; raise that, and restart the server",
			err, message.Size()-len(message.Subject)-len(reply), connection.MaxPayload())
	}
	return err
}

func refusal(reply *nats.Msg) error {
	var acknowledgement struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &acknowledgement); err != nil || acknowledgement.Error == nil {
		return err
	}
	return acknowledgement.Error
}

func (s Sink) stuckAt(group string, record entity.Record, cause error) error {
	return fmt.Errorf("stream %s waits for event %d, version %d of %q: %w", s.StreamName(group), record.Position.Offset, record.Version, record.Entity, cause)
}
