package actors

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
)

// Describe is processors.Describe for a user's definition.
func Describe(definition processors.Definition) (processors.Spec, error) {
	spec, err := processors.Describe(definition)
	if err == nil && strings.HasPrefix(spec.Name, "_") {
		err = processors.Invalid.Errorf("group name %q starts with '_', which is kept for Troupe", spec.Name)
	}
	return spec, err
}

// Register starts a group actor for each of the definition's groups.
func (rt *Runtime) Register(definition processors.Definition) error {
	spec, err := Describe(definition)
	if err != nil {
		return err
	}
	return rt.register(definition, spec)
}

func (rt *Runtime) register(definition processors.Definition, spec processors.Spec) error {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.closing {
		return errClosed()
	}
	for _, l := range rt.lanes {
		if l.spec.Name == spec.Name {
			return processors.Invalid.Errorf("%s is already registered", spec.Name)
		}
	}
	for shard := range spec.Shards {
		if l, taken := rt.lanes[spec.Group(shard)]; taken {
			return processors.Invalid.Errorf("group %s is already registered, by %s", l.group, l.spec.Name)
		}
	}
	if err := rt.engine.Vet(spec); err != nil {
		return err
	}
	desks := new(atomic.Int64)
	for shard := range spec.Shards {
		l := newLane(rt, spec, spec.Group(shard))
		l.desks = desks
		l.groupActor = rt.spawn("group-"+l.group, groupProps(rt, l, definition, shard))
		if rt.lanes[l.group] = l; spec.HasEntities() {
			rt.types[spec.Name] = append(rt.types[spec.Name], l)
		}
	}
	return nil
}

// laneFor finds a group or, if there is an entity, its shard of the named type.
func (rt *Runtime) laneFor(name, entity string) (*lane, error) {
	if entity == "" {
		return rt.lane(name)
	}
	rt.mu.RLock()
	l, shards := rt.lanes[name], rt.types[name]
	rt.mu.RUnlock()
	switch {
	case shards != nil:
		return shards[shards[0].spec.ShardOf(entity)], nil
	case l != nil && l.spec.HasEntities():
		return nil, processors.NotFound.Errorf("%s is a shard, and no type of entity: with an entity's id, call %s", name, l.spec.Name)
	case l != nil:
		return nil, processors.NotFound.Errorf("%s is a group, and no type of entity: call it without an entity's id", name)
	}
	return nil, cmp.Or(processors.CheckName("type", name),
		error(processors.NotFound.Errorf("there is no type of entity %q on %s", name, rt.engine.Node())))
}

func (rt *Runtime) lane(group string) (*lane, error) {
	rt.mu.RLock()
	l, shards := rt.lanes[group], rt.types[group]
	rt.mu.RUnlock()
	if l != nil {
		return l, nil
	}
	if shards != nil {
		return nil, processors.Invalid.Errorf("%s is a type of entity: give an id as the option entity, or name a shard from %s to %s",
			group, shards[0].group, shards[len(shards)-1].group)
	}
	if err := processors.CheckName("group", group); err != nil {
		return nil, err
	}
	return nil, processors.NotFound.Errorf("there is no group %q on %s", group, rt.engine.Node())
}

// Groups returns the metadata of every registered group, by name.
func (rt *Runtime) Groups() []events.Group {
	rt.mu.RLock()
	names := slices.Sorted(maps.Keys(rt.lanes))
	rt.mu.RUnlock()
	all := make([]events.Group, len(names))
	for i, name := range names {
		all[i] = rt.Group(name)
	}
	return all
}

// Group returns one group's metadata, which is blank if there is no such group.
func (rt *Runtime) Group(name string) events.Group {
	if group, unseated := rt.engine.Elsewhere(name); unseated {
		return group
	}
	group := rt.view.Group(name)
	group.Applied = rt.engine.Applied(name) // Entries are applied without events.
	return group
}

// closeLanes returns the lanes, to which none is added any more.
func (rt *Runtime) closeLanes() []*lane {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.closing = true
	return slices.Collect(maps.Values(rt.lanes))
}
