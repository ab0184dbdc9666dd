package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
)

type serveCommand struct {
	Config string `placeholder:"FILE" help:"A YAML file whose keys are these flags' names. Flags beat variables, which beat the file."`

	ID      string `group:"Node" placeholder:"ID" help:"This node's id, which --peers needs. Default: that of the data directory, or n1"`
	Cluster string `group:"Node" placeholder:"NAME" help:"The cluster's name. Default: that of the data directory, or default"`
	Data    string `group:"Node" placeholder:"DIR" type:"path" default:"./troupe-data" help:"The data directory. Default: ${default}"`
	Peers   peers  `group:"Node" placeholder:"ID=HOST:PORT,..." help:"Every node of the cluster, this one too. Default: this node alone"`

	Join        address `group:"Node" placeholder:"HOST:PORT" help:"Enter a running cluster through any member's peer address, in place of --peers."`
	Learner     bool    `group:"Node" help:"With --join: be a read replica of every group, with no vote."`
	Replication int     `group:"Node" placeholder:"N" default:"${replication}" help:"How many voters each group has. Fixed when the cluster is founded. Default: ${default}"`

	Listen          address `group:"Network" placeholder:"HOST:PORT" help:"Where to listen for peers. Default: this node's address in --peers"`
	Advertise       address `group:"Network" placeholder:"HOST:PORT" help:"Where peers reach this node. Default: its address in --peers, or --listen"`
	HTTP            address `group:"Network" placeholder:"HOST:PORT" default:"${http}" help:"Where to serve HTTP. Default: ${default}"`
	NATSListen      address `group:"Network" placeholder:"HOST:PORT" default:"${nats_listen}" help:"Where the embedded NATS server takes clients. Default: ${default}"`
	NATSRouteListen address `group:"Network" placeholder:"HOST:PORT" help:"Where it takes the peers' NATS servers. Default: a free port beside --listen"`
	NATS            string  `group:"Network" placeholder:"URL" help:"Use this NATS server, and embed none."`
	Nacos           address `group:"Network" placeholder:"HOST:PORT" help:"Serve the Nacos API: HTTP there, and gRPC on the port 1000 above. Default: off"`

	Certs    string `group:"Security" placeholder:"DIR" help:"This node's directory from the command certs. Every port then takes only TLS, and peers or tokens."`
	Insecure bool   `group:"Security" help:"Allow listening beyond loopback without --certs. Anyone who can connect can then read and change any state."`

	Outside outsideNATS `group:"With --nats" embed:""`

	ElectionTimeout  time.Duration `group:"Tuning" placeholder:"DURATION" default:"${election_timeout}" help:"How long a leader may be silent. Default: ${default}"`
	CallTimeout      time.Duration `group:"Tuning" placeholder:"DURATION" default:"${call_timeout}" help:"The limit on a call that names none. Default: ${default}"`
	StallTimeout     time.Duration `group:"Tuning" placeholder:"DURATION" default:"${stall_timeout}" help:"How long a processor may take over one operation. Default: ${default}"`
	SnapshotInterval time.Duration `group:"Tuning" placeholder:"DURATION" default:"${snapshot_interval}" help:"The time between snapshots of a group. Default: ${default}"`
	SnapshotLogBytes int64         `group:"Tuning" placeholder:"BYTES" default:"${snapshot_log_bytes}" help:"How much a group logs between snapshots. Default: ${default}"`
	AuditInterval    time.Duration `group:"Tuning" placeholder:"DURATION" default:"${audit_interval}" help:"The time between comparisons of a group's replicas. Default: ${default}"`
	LooseReadiness   bool          `group:"Tuning" help:"Be ready once open, with or without leaders."`

	Log    logFlags   `group:"Log" embed:""`
	Traces traceFlags `group:"Traces" embed:""`
}

func (c *serveCommand) Run(ctx context.Context, p Program) error {
	logger := c.Log.logger(p.Stderr)
	tracer, flush, err := c.Traces.provider(ctx, logger)
	if err != nil {
		return processors.AsError(err, processors.Invalid)
	}
	defer flush()
	s := &service{logger: logger, tracer: tracer}
	if err := s.start(ctx, c, p); err != nil {
		_ = s.stop() // The failure to start says more.
		if errors.Is(err, context.Cause(ctx)) {
			return nil // It was told to stop before it had started.
		}
		return processors.AsError(err, processors.Invalid)
	}
	workFailed, stopWork := startWork(ctx, s.node, p.Work)
	var failure error
	select {
	case failure = <-workFailed:
	case <-ctx.Done():
		logger.Info("stopping", "reason", context.Cause(ctx).Error())
	case err := <-s.http.Failed():
		failure = fmt.Errorf("serve HTTP: %w", err)
	case err := <-s.nacosFailed():
		failure = fmt.Errorf("serve Nacos: %w", err)
	}
	stopWork()
	if err := errors.Join(failure, s.stop()); err != nil {
		return err
	}
	logger.Info("stopped")
	return nil
}

// anywhere is whether ports may be beyond loopback.
func (c *serveCommand) anywhere() bool { return c.Certs != "" || c.Insecure }

func (c *serveCommand) nodeConfig(logger *slog.Logger) troupe.Config {
	return troupe.Config{
		Dir: c.Data, ID: c.ID, Cluster: c.Cluster, Peers: c.Peers, Listen: string(c.Listen), Certs: c.Certs, Insecure: c.Insecure,
		Join: string(c.Join), Learner: c.Learner, Replication: c.Replication, Advertise: string(c.Advertise),
		ElectionTimeout: c.ElectionTimeout, CallTimeout: c.CallTimeout, StallTimeout: c.StallTimeout,
		SnapshotInterval: c.SnapshotInterval, SnapshotLogBytes: c.SnapshotLogBytes, AuditInterval: c.AuditInterval,
		LooseReadiness: c.LooseReadiness, Logger: logger,
	}
}
