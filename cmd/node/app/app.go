// Package app makes a program into a troupe binary that hosts its own processors:
//
//	func main() { app.Main(stock, orders) }
package app

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/cli"
	"github.com/troupe/troupe/processors"
)

// Main runs the command that the process was given, and exits. Its serve command
// hosts the definitions and kv, and with --nacos also config and naming. Package
// singleton needs locks.Definition among them.
func Main(definitions ...processors.Definition) { Program{Definitions: definitions}.Main() }

// Program is a binary that does more than host definitions.
type Program struct {
	Definitions []processors.Definition
	// Work, if set, runs beside serve once that listens: the place for projections and
	// singletons. Its error ends the program; after nil, the node goes on serving.
	//
	// Its context ends when the program is told to stop. It then has five seconds to
	// return in, with the node still open, so that it can give up its locks.
	Work func(context.Context, *troupe.Node) error
}

// Main is the function [Main] for p.
func (p Program) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	program := cli.Program{
		Name: filepath.Base(os.Args[0]), Definitions: p.Definitions, Work: p.Work,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	os.Exit(program.Run(ctx, os.Args[1:]))
}
