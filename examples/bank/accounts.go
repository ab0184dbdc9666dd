package main

import (
	"errors"
	"math"

	"github.com/troupe/troupe/processors/entity"
)

// Account is the state of one account.
type Account struct {
	Open    bool  `json:"open"`
	Balance Cents `json:"balance"`
}

// Cents is an amount of money.
type Cents int64

// Money is the payload of every command and event that moves some.
type Money struct {
	Amount Cents `json:"amount"`
}

// Validate runs before any handler sees a Money.
func (m Money) Validate() error {
	if m.Amount <= 0 || m.Amount > math.MaxInt32 {
		return errors.New("the amount must be from 1 to 2147483647")
	}
	return nil
}

type none struct{}

var (
	errOpen      = errors.New("the account is open already")
	errNoAccount = errors.New("there is no such account")
	errNoFunds   = errors.New("insufficient funds")
)

var (
	accounts = entity.Define[Account]("account")

	opened    = entity.Event(accounts, "opened", func(a Account, _ none) Account { a.Open = true; return a })
	deposited = entity.Event(accounts, "deposited", func(a Account, m Money) Account { a.Balance += m.Amount; return a })
	withdrawn = entity.Event(accounts, "withdrawn", func(a Account, m Money) Account { a.Balance -= m.Amount; return a })

	open = entity.Command(accounts, "open", func(a Account, _ entity.Context, _ none) (entity.Effect, error) {
		if a.Open {
			return entity.Effect{}, errOpen
		}
		return opened.Emit(none{}), nil
	})
	deposit  = entity.Command(accounts, "deposit", payIn)
	withdraw = entity.Command(accounts, "withdraw", payOut)
	balance  = entity.Query(accounts, "balance", func(a Account, _ none) (Cents, error) { return a.Balance, nil })
)

func payIn(a Account, _ entity.Context, m Money) (entity.Effect, error) {
	if !a.Open {
		return entity.Effect{}, errNoAccount
	}
	return deposited.Emit(m), nil
}

func payOut(a Account, _ entity.Context, m Money) (entity.Effect, error) {
	switch {
	case !a.Open:
		return entity.Effect{}, errNoAccount
	case a.Balance < m.Amount:
		return entity.Effect{}, errNoFunds
	}
	return withdrawn.Emit(m), nil
}
