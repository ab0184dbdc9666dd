package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wal"
	"github.com/troupe/troupe/processors"
)

// placing lets the shards of one definition share one visit to the catalogue.
type placing struct {
	sync.Mutex
	created bool // by this run of the node
}

func placementKey(definition string) string { return "placement/" + definition }

// Vet refuses a definition that contradicts what this node has stored for it.
func (e *Engine) Vet(spec processors.Spec) error {
	stored, found, err := loadValue[placement](e.bolt, placementKey(spec.Name))
	if !found {
		return err
	}
	return stored.fits(spec)
}

func (p placement) fits(spec processors.Spec) error {
	if p.Shards != spec.Shards {
		return processors.Invalid.Errorf("%s was created with %d shards and cannot change to %d", spec.Name, p.Shards, spec.Shards)
	}
	return nil
}

// place returns how the replica's group began, and whether this run of the node
// created it here. A group that the node already has needs no catalogue quorum.
func (r *Replica) place() (p placement, created bool, err error) {
	e, spec := r.engine, r.config.Spec
	e.mu.Lock()
	if e.placements[spec.Name] == nil {
		e.placements[spec.Name] = &placing{}
	}
	turn := e.placements[spec.Name]
	e.mu.Unlock()
	turn.Lock()
	defer turn.Unlock()

	p, found, err := loadValue[placement](e.bolt, placementKey(spec.Name))
	if err != nil {
		return p, false, err
	}
	if !found {
		if p, err = r.consultCatalogue(); err != nil {
			return p, false, err
		}
	}
	if err := p.fits(spec); err != nil || found {
		return p, turn.created, err
	}
	err = e.create(p)
	turn.created = err == nil
	return p, turn.created, err
}

func (r *Replica) consultCatalogue() (placement, error) {
	e, spec := r.engine, r.config.Spec
	if r.group == CatalogueGroup {
		if err := e.found(r.ctx, r.report); err != nil {
			return placement{}, err
		}
	}
	select {
	case <-e.founded:
	case <-r.ctx.Done():
		return placement{}, context.Cause(r.ctx)
	}
	proposed := placement{Definition: spec.Name, Shards: spec.Shards, Version: spec.Version, Founders: e.charter.Load().Founders}
	if r.group == CatalogueGroup {
		return proposed, nil
	}
	request, err := declare.Encode(proposed)
	if err != nil {
		return placement{}, err
	}
	for {
		reply, err := r.config.WriteCatalogue(r.ctx, declare.Name(), request)
		if err == nil {
			return declare.Decode(reply)
		}
		if errors.Is(err, processors.Rejected) {
			return placement{}, err
		}
		if stopped := pause(r.ctx, 100*time.Millisecond); stopped != nil {
			return placement{}, stopped
		}
		r.report(fmt.Errorf("the catalogue has not created this group yet: %w", err))
	}
}

// create bootstraps a placement's groups. Raft's own bootstrap is two writes
// with nothing to tie them; here the stored placement is the commit point, and
// no replica starts before it, so a crash earlier just repeats the work.
func (e *Engine) create(p placement) error {
	if !slices.Contains(p.Founders, e.self) {
		return fmt.Errorf("this node is not among the founders of %s", p.Definition)
	}
	shared, err := e.workingWAL()
	if err != nil {
		return err
	}
	first := wal.Entry{
		Index: 1, Term: firstTerm, Kind: uint8(raft.LogConfiguration),
		Data: raft.EncodeConfiguration(configurationOf(p.Founders)),
	}
	for _, group := range p.groups() {
		log := shared.Log(group)
		if _, last := log.Bounds(); last > first.Index {
			return fmt.Errorf("the log holds entries of %s, but %s does not know that group: they are from different times", group, boltFile)
		}
		if err := log.Reset(first); err != nil {
			return err
		}
	}
	if err := shared.Sync(); err != nil {
		return err
	}
	return storeValue(e.bolt, placementKey(p.Definition), p)
}
