package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
)

// A transfer is an entity of its own, since its two accounts may be on different
// shards. It has one debited and then the other credited. If the debit comes too
// late, or the credit is rejected, it pays the money back.

// Order asks for a transfer.
type Order struct {
	From string `json:"from"`
	To   string `json:"to"`
	Money
	// TimeoutMS is how long the debit may take. Zero means a minute.
	TimeoutMS uint32 `json:"timeout_ms,omitzero"`
}

// Validate runs before the handler sees an Order.
func (o Order) Validate() error {
	return cmp.Or(processors.CheckID("account", o.From), processors.CheckID("account", o.To), o.Money.Validate())
}

// Stage is how far a transfer has come.
type Stage string

const (
	debiting  Stage = "debiting"
	crediting Stage = "crediting"
	completed Stage = "completed"
	failed    Stage = "failed"   // no money has moved, or it is about to be paid back
	refunded  Stage = "refunded" // it has been sent back
)

// Transfer is the state of one transfer.
type Transfer struct {
	Order Order `json:"order"`
	Step
}

// Step is the event of reaching a stage.
type Step struct {
	Stage  Stage  `json:"stage"`
	Reason string `json:"reason,omitzero"`
}

const deadline = "deadline"

var errStarted = errors.New("the transfer has been started already")

var (
	transfers = entity.Define[Transfer]("transfer")

	ordered = entity.Event(transfers, "ordered", func(_ Transfer, o Order) Transfer { return Transfer{o, Step{Stage: debiting}} })
	reached = entity.Event(transfers, "reached", func(t Transfer, s Step) Transfer { t.Step = s; return t })

	start = entity.Command(transfers, "start", func(t Transfer, _ entity.Context, o Order) (entity.Effect, error) {
		if t.Stage != "" {
			return entity.Effect{}, errStarted
		}
		timeout := cmp.Or(time.Duration(o.TimeoutMS)*time.Millisecond, time.Minute)
		return ordered.Emit(o).And(entity.Send(debit, o.From, o.Money), entity.After(timeout, deadline, expire, none{})), nil
	})

	expire = entity.Command(transfers, "expire", func(Transfer, entity.Context, none) (entity.Effect, error) {
		return reached.Emit(Step{failed, "it timed out"}), nil
	}, entity.Internal())

	debited = entity.Command(transfers, "debited", func(t Transfer, _ entity.Context, _ none) (entity.Effect, error) {
		if t.Stage == failed {
			return payBack(t, t.Reason), nil
		}
		return reached.Emit(Step{Stage: crediting}).And(entity.Cancel(deadline), entity.Send(credit, t.Order.To, t.Order.Money)), nil
	}, entity.Internal())

	credited = entity.Command(transfers, "credited", func(Transfer, entity.Context, none) (entity.Effect, error) {
		return reached.Emit(Step{Stage: completed}), nil
	}, entity.Internal())

	_ = entity.Returned(transfers, debit, func(_ Transfer, _ entity.Context, r entity.Return[Money]) (entity.Effect, error) {
		return reached.Emit(Step{failed, r.Reason.Error()}).And(entity.Cancel(deadline)), nil
	})

	_ = entity.Returned(transfers, credit, func(t Transfer, _ entity.Context, r entity.Return[Money]) (entity.Effect, error) {
		return payBack(t, r.Reason.Error()), nil
	})
)

func payBack(t Transfer, reason string) entity.Effect {
	return reached.Emit(Step{refunded, reason}).And(entity.Send(deposit, t.Order.From, t.Order.Money))
}

// An account's part: each tells the transfer that sent it.
var (
	debit = entity.Command(accounts, "debit", func(a Account, at entity.Context, m Money) (entity.Effect, error) {
		effect, err := payOut(a, at, m)
		return effect.And(entity.Send(debited, at.Sender.ID, none{})), err
	}, entity.Internal())

	credit = entity.Command(accounts, "credit", func(a Account, at entity.Context, m Money) (entity.Effect, error) {
		effect, err := payIn(a, at, m)
		return effect.And(entity.Send(credited, at.Sender.ID, none{})), err
	}, entity.Internal())
)
