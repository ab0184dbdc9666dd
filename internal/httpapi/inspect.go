package httpapi

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
)

const (
	// inspectionGap spares the peers a flood. A limit on how many run at once would
	// too, but without a quorum each of them waits for seconds.
	inspectionGap = time.Millisecond
	// namesTimeout is short, since a node knows the groups' names without a quorum.
	namesTimeout = 100 * time.Millisecond
)

// inspect is Admin.Inspect, with "" for all groups. Their halts then lack the
// payloads, each of which may be a megabyte.
func inspect(admin groups.Admin, ctx context.Context, group string) ([]groups.ReplicaReport, error) { //nolint:revive // It has a method's shape.
	if group != "" {
		return admin.Inspect(ctx, group)
	}
	brief, cancel := context.WithTimeout(ctx, namesTimeout)
	defer cancel()
	all, err := admin.Members(brief, "")
	if err != nil {
		return nil, err
	}
	reports := make([][]groups.ReplicaReport, len(all))
	var asking errgroup.Group
	for i, g := range all {
		if wake.After(ctx, inspectionGap) != nil {
			break
		}
		asking.Go(func() (err error) {
			reports[i], err = admin.Inspect(ctx, g.Group)
			for _, report := range reports[i] {
				if report.Halt != nil {
					report.Halt.Data = nil
				}
			}
			return err
		})
	}
	if err = asking.Wait(); ctx.Err() != nil { // Nodes that were never asked would pass for silent.
		return nil, processors.Unavailable.Errorf("not all of %d groups were inspected in time", len(all))
	}
	return slices.Concat(reports...), err
}
