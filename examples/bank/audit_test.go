package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge/relay"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
)

const (
	customers = 10
	endowment = 1000
)

func customer(n int) string { return fmt.Sprint("customer-", n) }

// branch makes transfers, and remembers those that were acknowledged.
type branch struct {
	acknowledged sync.Map
}

// fund opens an account and pays in its endowment, once however often it is tried.
func (b *branch) fund(ctx context.Context, node *troupe.Node, n int) error {
	id := troupe.Entity(customer(n))
	_, err := troupe.Write(ctx, node, open, none{}, id, troupe.Key("open"))
	if err == nil {
		_, err = troupe.Write(ctx, node, deposit, Money{endowment}, id, troupe.Key("endow"))
	}
	return err
}

// act makes one transfer. Some lack the funds, time out, or go to no account.
func (b *branch) act(ctx context.Context, node *troupe.Node, random *rand.Rand) error {
	from, id := random.IntN(customers), fmt.Sprint(random.Uint64())
	order := Order{customer(from), customer(random.IntN(customers + 1)), Money{Cents(1 + random.IntN(endowment/2))}, uint32(random.IntN(3))}
	err := b.fund(ctx, node, from)
	if err == nil {
		_, err = troupe.Write(ctx, node, start, order, troupe.Entity(id))
	}
	switch {
	case err == nil:
		b.acknowledged.Store(id, true)
	case !errors.Is(err, processors.Unavailable) && !errors.Is(err, processors.Unknown):
		return err
	}
	return nil
}

// feeds returns every shard's records, having checked that no entity's versions have a gap.
func feeds(ctx context.Context, node *troupe.Node, journal *entity.Journal) ([][]entity.Record, error) {
	all, versions := make([][]entity.Record, journal.Shards()), map[string]uint64{}
	for shard := range all {
		for page := (entity.Page{End: 1}); page.Next.Offset < page.End; {
			var err error
			if page, err = troupe.Read(ctx, node, journal.Feed, entity.FeedRequest{After: page.Next}, troupe.Shard(shard)); err != nil {
				return nil, err
			}
			for _, r := range page.Records {
				if versions[r.Entity]++; r.Version != versions[r.Entity] {
					return nil, fmt.Errorf("version %d of %s follows version %d", r.Version, r.Entity, versions[r.Entity]-1)
				}
			}
			all[shard] = append(all[shard], page.Records...)
		}
		status, err := troupe.Read(ctx, node, journal.Status, struct{}{}, troupe.Shard(shard))
		parked, parkedErr := troupe.Read(ctx, node, journal.Parked, entity.ParkedRequest{}, troupe.Shard(shard))
		if err := errors.Join(err, parkedErr); err != nil || len(status.Outbox)+len(parked) > 0 {
			return nil, errors.Join(err, fmt.Errorf("shard %d of %s has yet to send %v, and has parked %v", shard, journal.Name(), status.Outbox, parked))
		}
	}
	return all, nil
}

// books is what a fresh replay of the feeds gives.
type books struct {
	records  [][]entity.Record // of the accounts, by shard
	balances map[string]Cents
	stages   map[Stage]int
}

// audit returns an error until every transfer has ended, and each balance is what they add up to.
func (b *branch) audit(ctx context.Context, node *troupe.Node) (found books, err error) {
	want := map[string]Cents{}
	for n := range customers {
		want[customer(n)] = endowment
		err = errors.Join(err, b.fund(ctx, node, n))
	}
	made, transfersErr := feeds(ctx, node, transfers.Journal)
	records, accountsErr := feeds(ctx, node, accounts.Journal)
	if err := errors.Join(err, transfersErr, accountsErr); err != nil {
		return found, err
	}
	found = books{records, map[string]Cents{}, map[Stage]int{}}
	ended := map[string]Transfer{}
	for _, r := range slices.Concat(made...) {
		t := ended[r.Entity]
		if order, is, _ := ordered.In(r); is {
			t.Order = order
		}
		t.Step, _, _ = reached.In(r)
		ended[r.Entity] = t
	}
	for id, t := range ended {
		switch found.stages[t.Stage]++; t.Stage {
		case completed:
			want[t.Order.From] -= t.Order.Amount
			want[t.Order.To] += t.Order.Amount
		case failed, refunded:
		default:
			return found, fmt.Errorf("transfer %s has not ended: %+v", id, t)
		}
	}
	for id := range b.acknowledged.Range {
		if _, exists := ended[id.(string)]; !exists {
			return found, fmt.Errorf("transfer %s was acknowledged, and is lost", id)
		}
	}
	for _, r := range slices.Concat(records...) {
		in, _, _ := deposited.In(r)
		out, _, _ := withdrawn.In(r)
		if found.balances[r.Entity] += in.Amount - out.Amount; found.balances[r.Entity] < 0 {
			return found, fmt.Errorf("%s is overdrawn at version %d", r.Entity, r.Version)
		}
	}
	if !maps.Equal(found.balances, want) {
		return found, fmt.Errorf("the balances are %v; by the transfers they are %v", found.balances, want)
	}
	for id, replayed := range found.balances {
		if got, err := troupe.Read(ctx, node, balance, none{}, troupe.Entity(id)); err != nil || got != replayed {
			return found, errors.Join(err, fmt.Errorf("%s has %d, and a replay gives %d", id, got, replayed))
		}
	}
	return found, nil
}

func (b books) checkModel(ctx context.Context, db *sql.DB) error {
	rows, err := db.QueryContext(ctx, `SELECT account, balance FROM balances`)
	if err != nil {
		return err
	}
	defer rows.Close()
	model := map[string]Cents{}
	for rows.Next() {
		var account string
		var balance Cents
		if err := rows.Scan(&account, &balance); err != nil {
			return err
		}
		model[account] = balance
	}
	if !maps.Equal(model, b.balances) {
		return errors.Join(rows.Err(), fmt.Errorf("the table has %v, and a replay gives %v", model, b.balances))
	}
	return rows.Err()
}

func (b books) checkStreams(ctx context.Context, sink relay.Sink) error {
	for shard, records := range b.records {
		group, _ := accounts.Feed.Shard(shard)
		stream, err := sink.JetStream.Stream(ctx, sink.StreamName(group))
		if err != nil {
			return err
		}
		if count := stream.CachedInfo().State.Msgs; count != uint64(len(records)) {
			return fmt.Errorf("the stream of %s has %d messages, and its feed %d", group, count, len(records))
		}
		for i, want := range records {
			var message *jetstream.RawStreamMsg
			if message, err = stream.GetMsg(ctx, uint64(i+1)); err != nil {
				return err
			}
			if got, err := processors.Unmarshal[entity.Record](message.Data); !reflect.DeepEqual(got, want) {
				return errors.Join(err, fmt.Errorf("the stream has %+v, and the feed %+v", got, want))
			}
		}
	}
	return nil
}
