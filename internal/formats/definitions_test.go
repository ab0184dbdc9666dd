package formats

import (
	"errors"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/processors/locks"
	"github.com/troupe/troupe/processors/naming"
)

// These stand for a user's program. The fixtures hold their data, so add to them, and change nothing.

var definitions = append([]processors.Definition{kv.Definition, config.Definition, locks.Definition, tally, accounts, bells}, naming.Definitions...)

type tallies struct {
	Total  int
	ByName processors.Table[int]
}

var (
	tally = processors.Define("tally", func() *tallies { return &tallies{} }, processors.Shards(2), processors.Version(2))

	_ = processors.Command(tally, "count", func(s *tallies, _ processors.Entry, name string) (int, error) {
		n, _ := s.ByName.Get(name)
		s.ByName.Set(name, n+1)
		s.Total++
		return n + 1, nil
	}, processors.Since(2))
	_ = processors.Query(tally, "get", func(s *tallies, name string) ([2]int, error) {
		n, _ := s.ByName.Get(name)
		return [2]int{n, s.Total}, nil
	})
)

var (
	accounts = entity.Define[int]("account", processors.Shards(2))
	credited = entity.Event(accounts, "credited", func(balance, amount int) int { return balance + amount })

	credit = entity.Command(accounts, "credit", func(balance int, _ entity.Context, amount int) (entity.Effect, error) {
		if balance+amount < 0 {
			return entity.Effect{}, errors.New("no funds")
		}
		return credited.Emit(amount), nil
	})
	_ = entity.Command(accounts, "credit-bob", func(_ int, _ entity.Context, amount int) (entity.Effect, error) {
		return entity.Send(credit, "bob", amount), nil
	})
	_ = entity.Command(accounts, "close", func(int, entity.Context, struct{}) (entity.Effect, error) {
		return entity.Delete(), nil
	})
)

// A bell that is set leaves work undone in a fixture: a timer, and a message to
// echoes, which is registered only when the fixture is opened.
var (
	bells, echoes = entity.Define[int]("bell", processors.Shards(1)), entity.Define[int]("echo", processors.Shards(1))

	ring, rings = counting(bells)
	echo, heard = counting(echoes)

	setBell = entity.Command(bells, "set", func(_ int, _ entity.Context, delay time.Duration) (entity.Effect, error) {
		return entity.After(delay, "ring", ring, struct{}{}).And(entity.Send(echo, "e", struct{}{})), nil
	})
)

func counting(d *entity.Def[int]) (*processors.CommandOp[struct{}, entity.Receipt], *processors.QueryOp[struct{}, int]) {
	counted := entity.Event(d, "counted", func(n int, _ struct{}) int { return n + 1 })
	return entity.Command(d, "count", func(int, entity.Context, struct{}) (entity.Effect, error) { return counted.Emit(struct{}{}), nil }),
		entity.Query(d, "get", func(n int, _ struct{}) (int, error) { return n, nil })
}
