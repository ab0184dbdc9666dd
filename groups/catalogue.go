package groups

import (
	"fmt"

	"github.com/troupe/troupe/processors"
)

// CatalogueGroup names the group that every cluster is founded with.
const CatalogueGroup = "_catalogue"

// catalogue decides, once for the whole cluster, how each other group begins.
type catalogue struct {
	Placements map[string]placement `json:"placements"` // by definition
	Owners     map[string]string    `json:"owners"`     // the definition of each group
}

// placement is how a definition's groups began. Every founder writes the same
// first log entry from it, however late it starts.
type placement struct {
	Definition string   `json:"definition"`
	Shards     int      `json:"shards"`
	Version    uint32   `json:"version"`
	Founders   []member `json:"founders"`
}

func (p placement) groups() []string {
	spec := processors.Spec{Name: p.Definition, Shards: p.Shards}
	names := make([]string, p.Shards)
	for shard := range names {
		names[shard] = spec.Group(shard)
	}
	return names
}

var catalogueDefinition = processors.Define(CatalogueGroup, func() *catalogue {
	return &catalogue{Placements: map[string]placement{}, Owners: map[string]string{}}
})

// Catalogue is the definition of [CatalogueGroup]. Start its replica first.
func Catalogue() processors.Definition { return catalogueDefinition }

// declare returns the definition's placement, which is the proposed one only
// the first time.
var declare = processors.Command(catalogueDefinition, "declare", func(c *catalogue, _ processors.Entry, proposed placement) (placement, error) {
	if existing, ok := c.Placements[proposed.Definition]; ok {
		return existing, nil
	}
	for _, group := range proposed.groups() {
		if owner, taken := c.Owners[group]; taken {
			return placement{}, fmt.Errorf("group %s already holds the data of definition %s", group, owner)
		}
	}
	for _, group := range proposed.groups() {
		c.Owners[group] = proposed.Definition
	}
	c.Placements[proposed.Definition] = proposed
	return proposed, nil
})
