package cli

import (
	"context"
	"log/slog"
	"os"
	"strings"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
)

type restoreCommand struct {
	File        string `arg:"" help:"The backup."`
	Data        string `required:"" placeholder:"DIR" help:"The data directory to make. It must be missing or empty."`
	ID          string `placeholder:"ID" help:"The node's id. Default: n1"`
	Cluster     string `placeholder:"NAME" help:"The new cluster's name. Default: that of the backup"`
	Replication int    `placeholder:"N" help:"How many voters each group has. Default: that of the backup"`
}

func (c *restoreCommand) Run(ctx context.Context, p Program, g *globals) error {
	file, err := os.Open(c.File)
	if err != nil {
		return processors.Invalid.Errorf("%v", err)
	}
	defer file.Close()
	config := troupe.Config{Dir: c.Data, ID: c.ID, Cluster: c.Cluster, Replication: c.Replication, Logger: slog.New(slog.DiscardHandler)}
	info, err := troupe.Restore(ctx, config, file, p.meter(g, "restoring").show)
	if err != nil {
		return withContext(err)
	}
	return p.printBackup(g, "restored "+c.Data, info)
}

// withContext gives err a code, and keeps the words that were wrapped around one
// that it has already: they name the directory.
func withContext(err error) error {
	coded := processors.AsError(err, processors.Invalid)
	return coded.Code.Errorf("%s", strings.Replace(err.Error(), coded.Error(), coded.Message, 1))
}
