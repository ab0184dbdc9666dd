package processors

// address finds the group of a definition that a call goes to.
type address struct {
	spec Spec // only Name and Shards
	// groups holds the name of each shard, so that a call allocates nothing.
	groups []string
}

func newAddress(name string, shards int) address {
	// A count out of range is Describe's to refuse.
	a := address{spec: Spec{Name: name, Shards: min(max(shards, 1), MaxShards)}}
	for shard := range a.spec.Shards {
		a.groups = append(a.groups, a.spec.Group(shard))
	}
	return a
}

func (a *address) group(shardKey string) (string, error) {
	switch sharded := len(a.groups) > 1; {
	case sharded && shardKey == "":
		return "", Invalid.Errorf("%q has %d shards, so a call needs a shard key", a.spec.Name, len(a.groups))
	case sharded:
		return a.groups[a.spec.ShardOf(shardKey)], nil
	case shardKey != "":
		return "", Invalid.Errorf("%q has no shards, so a call takes no shard key", a.spec.Name)
	}
	return a.groups[0], nil
}

func (a *address) shard(shard int) (string, error) {
	if shard < 0 || shard >= len(a.groups) {
		return "", Invalid.Errorf("%q has shards 0 to %d, and no shard %d", a.spec.Name, len(a.groups)-1, shard)
	}
	return a.groups[shard], nil
}
