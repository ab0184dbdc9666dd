package groups

import (
	"context"
	"errors"

	"github.com/troupe/troupe/processors"
)

// CatalogueGroup names the group that holds the cluster's nodes, its groups and
// their members. Every node has a replica of it.
const CatalogueGroup = "_catalogue"

var catalogueDefinition = processors.Define(CatalogueGroup, func() *directory { return &directory{} })

// Catalogue is the definition of [CatalogueGroup].
func Catalogue() processors.Definition { return catalogueDefinition }

// CatalogueClient calls the catalogue group, wherever its leader is.
type CatalogueClient interface {
	WriteCatalogue(ctx context.Context, op string, data []byte) ([]byte, error)
	ReadCatalogue(ctx context.Context, op string, data []byte, c Consistency) ([]byte, error)
}

// The catalogue starts empty, and any node gives it the directory that the
// cluster was founded with.
var seedCatalogue = processors.Command(catalogueDefinition, "seed", func(d *directory, _ processors.Entry, seed directory) (bool, error) {
	if d.Revision == 0 {
		*d = seed
	}
	return true, nil
})

type catalogueState struct {
	Revision uint64 `json:"revision"`
	// Newer is nil unless Revision is above the one that was asked about.
	Newer *directory `json:"newer"`
}

var catalogueSince = processors.Query(catalogueDefinition, "since", func(d *directory, revision uint64) (catalogueState, error) {
	state := catalogueState{Revision: d.Revision}
	if d.Revision > revision {
		state.Newer = d
	}
	return state, nil
})

var errNotSeeded = errors.New("the catalogue is still empty")

// amendment is a change to the directory. It happens in full or not at all.
type amendment[C any] struct {
	op     *processors.CommandOp[C, uint64]
	change func(*directory, C) error
}

func defineAmendment[C any](name string, change func(*directory, C) error) amendment[C] {
	a := amendment[C]{change: change}
	a.op = processors.Command(catalogueDefinition, name, func(d *directory, e processors.Entry, c C) (uint64, error) {
		if d.Revision == 0 {
			return 0, errNotSeeded
		}
		next, err := a.preview(d, c)
		if err != nil {
			return 0, err
		}
		*d = *next
		e.Record("", nil)
		return d.Revision, nil
	})
	return a
}

func (a amendment[C]) preview(d *directory, c C) (*directory, error) {
	next := d.clone()
	next.Revision++
	if err := a.change(next, c); err != nil {
		return nil, err
	}
	for _, name := range next.groupNames() {
		if len(next.Groups[name].nodes(voter)) == 0 {
			return nil, processors.Rejected.Errorf("no node would be left to vote in %s", name)
		}
	}
	return next, nil
}

// submit makes the change, and brings this node's directory up to it.
func (a amendment[C]) submit(ctx context.Context, e *Engine, c C) error {
	request, err := a.op.Encode(c)
	if err != nil {
		return err
	}
	_, err = e.catalogue.WriteCatalogue(ctx, a.op.Name(), request)
	if errors.Is(err, errNotSeeded) {
		if _, err = e.refresh(ctx, Linearizable); err == nil {
			_, err = e.catalogue.WriteCatalogue(ctx, a.op.Name(), request)
		}
	}
	if err != nil {
		return err
	}
	if _, err := e.refresh(ctx, Linearizable); err != nil {
		return processors.Unknown.Errorf("the change is recorded and goes on, but this node has not caught up with it: %s", clean(err))
	}
	return nil
}

// refresh reads the catalogue, and returns this node's directory afterwards.
func (e *Engine) refresh(ctx context.Context, c Consistency) (*directory, error) {
	if c == Linearizable {
		// One at a time, so that a new directory is fetched once, not by every moving group.
		select {
		case e.refreshing <- struct{}{}:
			defer func() { <-e.refreshing }()
		case <-ctx.Done():
			return nil, processors.Unavailable.Errorf("the catalogue does not answer: %v", context.Cause(ctx))
		}
	}
	known := e.directory()
	if known == nil {
		return nil, processors.Unavailable.Errorf("this node is not in a cluster yet")
	}
	request, err := catalogueSince.Encode(known.Revision)
	if err != nil {
		return nil, err
	}
	reply, err := e.catalogue.ReadCatalogue(ctx, catalogueSince.Name(), request, c)
	if err != nil {
		return nil, err
	}
	state, err := catalogueSince.Decode(reply)
	switch {
	case err != nil:
	case state.Newer != nil:
		err = e.adopt(ctx, state.Newer)
	case state.Revision == 0 && c == Linearizable:
		if request, err = seedCatalogue.Encode(*known); err == nil {
			_, err = e.catalogue.WriteCatalogue(ctx, seedCatalogue.Name(), request)
		}
	}
	return e.directory(), err
}
