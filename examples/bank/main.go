// Command bank is a troupe binary that hosts accounts and transfers. If BANK_DB
// names a SQLite file or a postgres:// URL, it also keeps a table of balances there.
package main

import (
	"context"
	"database/sql"
	"os"
	"strings"

	_ "github.com/lib/pq"
	_ "modernc.org/sqlite"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/cmd/node/app"
	"github.com/troupe/troupe/processors"
)

var definitions = []processors.Definition{accounts, transfers}

func main() {
	app.Program{Definitions: definitions, Work: func(_ context.Context, node *troupe.Node) error {
		source := os.Getenv("BANK_DB")
		if source == "" {
			return nil
		}
		db, err := openModel(source)
		if err == nil {
			_, err = project(node, db)
		}
		return err
	}}.Main()
}

func openModel(source string) (db *sql.DB, err error) {
	if strings.HasPrefix(source, "postgres://") {
		db, err = sql.Open("postgres", source)
	} else if db, err = sql.Open("sqlite", source+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)"); err == nil {
		db.SetMaxOpenConns(1) // SQLite has one writer at a time.
	}
	if err == nil {
		if _, err = db.Exec(createBalances); err != nil { // Another node may be creating it too.
			_, err = db.Exec(createBalances)
		}
	}
	return db, err
}
