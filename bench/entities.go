package main

import (
	"context"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/entity"
)

// note is an entity's command, its event and its state.
type note struct {
	Text jsontext.Value `json:"text,omitzero"`
}

var (
	notebooks = entity.Define[note]("notebook")
	noted     = entity.Event(notebooks, "noted", func(_, n note) note { return n })
	takeNote  = entity.Command(notebooks, "note", func(_ note, _ entity.Context, n note) (entity.Effect, error) { return noted.Emit(n), nil })
	lastNote  = entity.Query(notebooks, "last", func(n note, _ struct{}) (note, error) { return n, nil })
)

func entityTrial(name, about string, l load, do work, bound float64) trial {
	return trial{
		name: name, metrics: byRate,
		entrants: enter(l, do, []contender{{troupeSystem, "", startEntities}, {jetStreamSystem, "", startEventStream}}),
		targets:  []target{versus(about, rate, troupeSystem, jetStreamSystem, bound)},
	}
}

var manyEntities = usualLoad(entity.DefaultShards, 2048).withKeys(100_000)

func manyEntitiesTrial() trial {
	return entityTrial("entity", "commands/s over 100,000 entities", manyEntities, leaderRewrites, 2)
}

// coldEntitiesTrial starts empty, so most of a short run's commands wake an entity.
func coldEntitiesTrial() trial {
	return entityTrial("cold-entity", "commands/s over 100,000 entities, from empty", manyEntities, leaderWrites, 2)
}

func hotEntityTrial() trial {
	return entityTrial("hot-entity", "commands/s to one entity", usualLoad(entity.DefaultShards, 256).withKeys(1), leaderWrites, 10)
}

func startEntities(dir string, _ load) (cluster, error) {
	t, err := foundTroupe(dir, notebooks, troupe.Config{})
	return t.cluster(func(node *troupe.Node) client {
		return client{
			write: func(ctx context.Context, it *item) error {
				_, err := troupe.Write(ctx, node, takeNote, note{it.value}, troupe.Entity(it.key))
				return err
			},
			read: func(ctx context.Context, it *item) error {
				got, err := troupe.Read(ctx, node, lastNote, struct{}{}, troupe.Entity(it.key))
				if err != nil {
					return err
				}
				return it.check(got.Text)
			},
		}
	}), err
}

// startEventStream has a subject for each entity, in one stream. Its clients share
// what they know of each subject's last sequence, so that no append is refused.
func startEventStream(dir string, _ load) (c cluster, err error) {
	const name = "events"
	servers, leader, err := startStream(dir, jetstream.StreamConfig{Name: name, Subjects: []string{name + ".>"}})
	if err != nil {
		return c, err
	}
	js := servers[leader]
	stream, err := js.Stream(context.Background(), name)
	type subject struct {
		sync.Mutex
		last uint64
	}
	var subjects sync.Map
	onLeader := client{
		write: func(ctx context.Context, it *item) error {
			known, _ := subjects.LoadOrStore(it.key, &subject{})
			s := known.(*subject)
			s.Lock()
			defer s.Unlock()
			stored, err := js.Publish(ctx, name+"."+it.key, it.value, jetstream.WithExpectLastSequencePerSubject(s.last))
			if err == nil {
				s.last = stored.Sequence
			}
			return err
		},
		read: func(ctx context.Context, it *item) error {
			got, err := stream.GetLastMsgForSubject(ctx, name+"."+it.key)
			if err != nil {
				return err
			}
			return it.check(got.Data)
		},
	}
	return cluster{onLeader, onLeader, onLeader}, err
}
