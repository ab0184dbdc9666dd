package main

import (
	"testing"
	"time"

	"github.com/troupe/troupe/processors/entity"
)

var (
	five  = Money{5}
	order = Order{From: "alice", To: "bob", Money: five}
)

func TestAnAccountCannotBeOverdrawn(t *testing.T) {
	entity.Given(t, accounts, opened.Emit(none{}), deposited.Emit(Money{7})).
		When(entity.Send(withdraw, "alice", five)).Then(withdrawn.Emit(five)).
		When(entity.Send(withdraw, "alice", five)).ThenRejected(errNoFunds).
		ThenState(Account{Open: true, Balance: 2})
}

func TestATransferDebitsAndThenCredits(t *testing.T) {
	entity.Given(t, transfers).
		When(entity.Send(start, "t", order)).
		Then(ordered.Emit(order), entity.Send(debit, "alice", five), entity.After(time.Minute, deadline, expire, none{})).
		When(entity.Send(debited, "t", none{})).
		Then(reached.Emit(Step{Stage: crediting}), entity.Cancel(deadline), entity.Send(credit, "bob", five)).
		When(entity.Send(credited, "t", none{})).
		ThenState(Transfer{order, Step{Stage: completed}})
}

func TestALateDebitIsPaidBack(t *testing.T) {
	entity.Given(t, transfers, ordered.Emit(order)).
		When(entity.Send(expire, "t", none{})).
		When(entity.Send(debited, "t", none{})).
		Then(reached.Emit(Step{refunded, "it timed out"}), entity.Send(deposit, "alice", five))
}

func TestARejectedCreditIsPaidBack(t *testing.T) {
	entity.Given(t, transfers, ordered.Emit(order), reached.Emit(Step{Stage: crediting})).
		WhenReturned(entity.Send(credit, "bob", five), errNoAccount).
		Then(reached.Emit(Step{refunded, "rejected: there is no such account"}), entity.Send(deposit, "alice", five))
}
