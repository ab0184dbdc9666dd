package main

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/projections"
)

const createBalances = `CREATE TABLE IF NOT EXISTS balances (account TEXT PRIMARY KEY, shard INTEGER NOT NULL, balance BIGINT NOT NULL)`

// project keeps the table balances up to date, for the questions that are about many accounts.
func project(node *troupe.Node, db *sql.DB) (*projections.Projection, error) {
	return projections.Start(node, accounts.Journal, "balances", projections.SQL{DB: db, Handle: book, Reset: unbook})
}

func book(ctx context.Context, tx *sql.Tx, shard int, r entity.Record) error {
	in, _, inErr := deposited.In(r)
	out, _, err := withdrawn.In(r)
	if err = cmp.Or(inErr, err); err == nil {
		_, err = tx.ExecContext(ctx, `INSERT INTO balances VALUES ($1, $2, $3)
			ON CONFLICT (account) DO UPDATE SET balance = balances.balance + excluded.balance`, r.Entity, shard, in.Amount-out.Amount)
	}
	return err
}

func unbook(ctx context.Context, tx *sql.Tx, shard int) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM balances WHERE shard = $1`, shard)
	return err
}
