// Command tutorial is the program of docs/tutorial.md.
package main

import (
	"errors"

	"github.com/troupe/troupe/cmd/node/app"
	"github.com/troupe/troupe/processors/entity"
)

// Account is the state of one account.
type Account struct {
	Balance int64 `json:"balance"`
}

var (
	accounts  = entity.Define[Account]("account")
	deposited = entity.Event(accounts, "deposited", func(a Account, cents uint32) Account { return Account{a.Balance + int64(cents)} })
	withdrawn = entity.Event(accounts, "withdrawn", func(a Account, cents uint32) Account { return Account{a.Balance - int64(cents)} })
)

var deposit = entity.Command(accounts, "deposit", func(_ Account, _ entity.Context, cents uint32) (entity.Effect, error) {
	return deposited.Emit(cents), nil
})

func main() { app.Main(accounts) }

// Payment moves money to another account.
type Payment struct {
	To    string `json:"to"`
	Cents uint32 `json:"cents"`
}

var errNoFunds = errors.New("insufficient funds")

var pay = entity.Command(accounts, "pay", func(a Account, _ entity.Context, p Payment) (entity.Effect, error) {
	if a.Balance < int64(p.Cents) {
		return entity.Effect{}, errNoFunds
	}
	return withdrawn.Emit(p.Cents).And(entity.Send(deposit, p.To, p.Cents)), nil
})
