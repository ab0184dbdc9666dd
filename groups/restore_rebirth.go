package groups

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wal"
)

// overhaul is work on a stopped node's directory, which no node opens meanwhile.
type overhaul string

const (
	restoring  overhaul = "restore"
	recovering overhaul = "recovery"
)

// refusal is nil if no overhaul is under way.
func (o overhaul) refusal() error {
	if o == "" {
		return nil
	}
	return fmt.Errorf("its %s has not finished; run that again", o)
}

// rebirth is the cluster of one that a restore or a recovery founds. Its groups
// go on from old logs; its catalogue starts anew, as any cluster's does.
type rebirth struct {
	Identity  identity          `json:"identity"`
	Directory *directory        `json:"directory"`
	Ballots   map[string]ballot `json:"ballots"`
}

func (c Config) newRebirth(node, cluster string, formerEpoch uint64, replication int, definitions []declaration) (rebirth, error) {
	self := newMember(node)
	d, err := newDirectory(map[string]nodeRecord{node: {Incarnation: self.Incarnation}}, replication)
	for _, definition := range definitions {
		err = errors.Join(err, d.declare(definition))
	}
	// One backup may be restored twice, and knows nothing of the first time. The clock does.
	epoch := max(formerEpoch+1, uint64(max(0, c.Host.Clock.Wall().UnixMilli())))
	id := identity{Member: self, Cluster: cluster, Charter: &charter{ID: rand.Text(), Epoch: epoch}}
	return rebirth{id, d, map[string]ballot{}}, err
}

// declarations are those that made the groups, but for the catalogue.
func (d *directory) declarations() []declaration {
	all := map[string]declaration{}
	for name, g := range d.Groups {
		if name != CatalogueGroup {
			all[g.Definition] = declaration{Definition: g.Definition, Shards: d.Shards[g.Definition], Version: g.Version}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(x, y declaration) int { return cmp.Compare(x.Definition, y.Definition) })
}

// takeOver follows entry last, in a term after the given one, with a configuration
// in which this node is alone. It may be repeated.
func (b rebirth) takeOver(group string, log *wal.Log, last, term uint64) error {
	self, _ := b.Directory.seatOf(group, b.Identity.Member)
	b.Ballots[group] = ballot{Seat: self.Incarnation, Term: term + 1}
	if err := log.DropFrom(last + 1); err != nil {
		return err
	}
	alone := raft.EncodeConfiguration(configurationOf([]member{self}))
	return log.Append([]wal.Entry{{Index: last + 1, Term: term + 1, Kind: uint8(raft.LogConfiguration), Data: alone}})
}

// commit ends the overhaul. The identity is the commit point, and goes last.
func (b rebirth) commit(bolt boltStore, logs *wal.WAL) error {
	if err := logs.Close(); err != nil {
		return err
	}
	if err := storeValue(bolt, ballotsKey, b.Ballots); err != nil {
		return err
	}
	if err := storeValue(bolt, directoryKey, b.Directory); err != nil {
		return err
	}
	return storeValue(bolt, identityKey, b.Identity)
}
