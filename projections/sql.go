package projections

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/troupe/troupe/processors/entity"
)

// SQL is a Sink whose rows and position commit in one transaction, so each event
// takes effect exactly once. It keeps the positions in the table troupe_positions,
// which it creates. It is tested on PostgreSQL and SQLite.
type SQL struct {
	DB *sql.DB
	// Handle changes the model for one event, through tx alone.
	Handle func(ctx context.Context, tx *sql.Tx, shard int, r entity.Record) error
	// Reset removes all that Handle has made of one shard's events. Without it, Rebuild is refused.
	Reset func(ctx context.Context, tx *sql.Tx, shard int) error
}

const (
	createPositions = `CREATE TABLE IF NOT EXISTS troupe_positions (
		projection TEXT NOT NULL, shard_group TEXT NOT NULL, generation BIGINT NOT NULL,
		epoch BIGINT NOT NULL, term BIGINT NOT NULL, feed_offset BIGINT NOT NULL,
		PRIMARY KEY (projection, shard_group))`
	insertPosition = `INSERT INTO troupe_positions VALUES ($1, $2, $3, 0, 0, 0) ON CONFLICT DO NOTHING`
	selectPosition = `SELECT generation, epoch, term, feed_offset FROM troupe_positions WHERE projection = $1 AND shard_group = $2`
	movePosition   = `UPDATE troupe_positions SET generation = $1, epoch = $2, term = $3, feed_offset = $4
		WHERE projection = $5 AND shard_group = $6 AND generation = $7 AND feed_offset = $8`
)

var errOvertaken = errors.New("another node has moved the projection on")

// Resume implements Sink.
func (s SQL) Resume(ctx context.Context, c Cursor) (entity.Position, error) {
	row := c
	_, err := s.DB.ExecContext(ctx, createPositions)
	if err == nil {
		_, err = s.DB.ExecContext(ctx, insertPosition, c.Name, c.Group, c.Generation)
	}
	if err == nil {
		err = s.DB.QueryRowContext(ctx, selectPosition, c.Name, c.Group).Scan(&row.Generation, &row.Position.Epoch, &row.Position.Term, &row.Position.Offset)
	}
	switch {
	case err != nil || row.Generation == c.Generation:
		return row.Position, err
	case s.Reset == nil:
		return row.Position, fmt.Errorf("the database holds generation %d and the cluster wants %d, but the sink has no Reset: was a rebuild asked for, or is this another cluster's database?",
			row.Generation, c.Generation)
	}
	// A deposed leader must not take its successor's rebuild for an old model.
	if err := c.confirm(ctx); err != nil {
		return row.Position, err
	}
	return entity.Position{}, s.move(ctx, row, c.Generation, entity.Position{}, func(tx *sql.Tx) error { return s.Reset(ctx, tx, c.Shard) })
}

// Apply implements Sink.
func (s SQL) Apply(ctx context.Context, c Cursor, records []entity.Record) error {
	return s.move(ctx, c, c.Generation, records[len(records)-1].Position, func(tx *sql.Tx) error {
		for _, r := range records {
			if err := s.Handle(ctx, tx, c.Shard, r); err != nil {
				return fmt.Errorf("version %d of %q: %w", r.Version, r.Entity, err)
			}
		}
		return nil
	})
}

// move changes the position first, which locks out any other node until the transaction ends.
func (s SQL) move(ctx context.Context, from Cursor, generation uint64, to entity.Position, work func(*sql.Tx) error) error {
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after Commit, or with the connection.
	result, err := tx.ExecContext(ctx, movePosition, generation, to.Epoch, to.Term, to.Offset, from.Name, from.Group, from.Generation, from.Position.Offset)
	if err != nil {
		return err
	}
	if moved, err := result.RowsAffected(); err != nil {
		return err
	} else if moved == 0 {
		return errOvertaken
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}
