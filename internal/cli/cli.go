// Package cli is the troupe command line.
package cli

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
)

const (
	defaultHTTP       = "127.0.0.1:7470"
	defaultNATSListen = "127.0.0.1:4222"
)

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
	// exitUnknown sets apart the one failure after which a write or a change may take effect.
	exitUnknown = 3
)

// Program is a troupe binary and its surroundings.
type Program struct {
	Name string
	// Definitions are hosted beside kv.
	Definitions []processors.Definition
	// Work, if set, runs beside serve. See app.Program.
	Work           func(context.Context, *troupe.Node) error
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// commandLine is the one definition of the flags, the variables and the config file.
type commandLine struct {
	Globals globals `embed:""`

	Serve   serveCommand   `cmd:"" help:"Run a node."`
	Demo    demoCommand    `cmd:"" help:"Start three nodes, kill the leader, and see that no write is lost."`
	Write   writeCommand   `cmd:"" help:"Run a command, and print its result."`
	Read    readCommand    `cmd:"" help:"Run a query, and print its result."`
	Watch   watchCommand   `cmd:"" help:"Print a group's changes as they happen."`
	Status  statusCommand  `cmd:"" help:"List a node's groups and their leaders."`
	Events  eventsCommand  `cmd:"" help:"Print a node's RaftEvents as they happen."`
	Member  memberCommand  `cmd:"" help:"List, remove, replace and drain the cluster's nodes."`
	Group   groupCommand   `cmd:"" help:"Maintain one group, or all."`
	Config  configsCommand `cmd:"" help:"Export and import the configs of a namespace."`
	Certs   certsCommand   `cmd:"" help:"Make or renew the certificates of a cluster's nodes, and its first tokens."`
	Token   tokenCommand   `cmd:"" help:"Print a new token for a client."`
	Backup  backupCommand  `cmd:"" help:"Save one consistent cut of a running cluster to a file."`
	Restore restoreCommand `cmd:"" help:"Make a new cluster's first data directory from a backup."`
	Recover recoverCommand `cmd:"" help:"Make a stopped node a cluster of one, when quorum is lost for good."`

	Version    versionCommand    `cmd:"" help:"Print the version of Troupe, and what it was built from."`
	Completion completionCommand `cmd:"" help:"Print a script that makes a shell complete commands and flags."`
	Complete   completeCommand   `cmd:"" name:"__complete" hidden:"" passthrough:""`
}

type globals struct {
	Server    string `placeholder:"URL" default:"${http}" help:"The node to call. Default: ${default}"`
	CA        string `placeholder:"FILE" help:"Call it over TLS, and trust this ca.crt."`
	TokenFile string `placeholder:"FILE" help:"Call it over TLS, with this token. Default: the one in TROUPE_TOKEN"`
	JSON      bool   `env:"-" help:"Print JSON in place of tables and messages."`
}

// Run runs one command until it is done or ctx ends, and returns the exit status.
func (p Program) Run(ctx context.Context, args []string) int {
	var line commandLine
	helped := false
	parser := p.parser(&line)
	parser.Exit = func(int) { helped = true }
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		p.report(processors.Invalid.Errorf("%v", err), slices.Contains(args, "--json"))
		return exitUsage
	}
	command.BindTo(ctx, (*context.Context)(nil))
	if err = command.Run(p, &line.Globals); err == nil {
		return 0
	}
	failure := processors.AsError(err, processors.Unavailable)
	p.report(failure, line.Globals.JSON)
	if failure.Code == processors.Unknown {
		return exitUnknown
	}
	return exitFailure
}

func (p Program) parser(line *commandLine) *kong.Kong {
	return kong.Must(line,
		kong.Name(p.Name),
		kong.Description("Replicated, durable, event-sourced actors."),
		kong.DefaultEnvars("TROUPE"),
		kong.KindMapper(reflect.String, kong.MapperFunc(verbatim)),
		kong.Writers(p.Stdout, p.Stderr),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Vars{
			"http":               defaultHTTP,
			"nats_listen":        defaultNATSListen,
			"election_timeout":   troupe.DefaultElectionTimeout.String(),
			"call_timeout":       troupe.DefaultCallTimeout.String(),
			"stall_timeout":      troupe.DefaultStallTimeout.String(),
			"snapshot_interval":  troupe.DefaultSnapshotInterval.String(),
			"audit_interval":     troupe.DefaultAuditInterval.String(),
			"replication":        strconv.Itoa(troupe.DefaultReplication),
			"change_timeout":     httpapi.DefaultChangeTimeout.String(),
			"snapshot_log_bytes": strconv.Itoa(troupe.DefaultSnapshotLogBytes),
		},
		kong.BindToProvider(line.Globals.client),
	)
}

func (p Program) report(failure *processors.Error, asJSON bool) {
	if asJSON {
		_ = printJSON(p.Stderr, failure) // There is nowhere left to complain.
		return
	}
	fmt.Fprintln(p.Stderr, oneLine(failure.Error()))
}
