package main

import (
	"testing"

	"github.com/troupe/troupe/processors/entity"
)

func TestPay(t *testing.T) {
	entity.Given(t, accounts, deposited.Emit(500)).
		When(entity.Send(pay, "alice", Payment{"bob", 300})).Then(withdrawn.Emit(300), entity.Send(deposit, "bob", 300)).
		When(entity.Send(pay, "alice", Payment{"bob", 300})).ThenRejected(errNoFunds)
}
