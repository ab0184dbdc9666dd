package events

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// Group is the metadata of one group.
type Group struct {
	Group string `json:"group"`
	// Leader is empty while none is known.
	Leader  string   `json:"leader"`
	Term    uint64   `json:"term"`
	Members []string `json:"members"`
	// Applied is the last log index known to be applied.
	Applied uint64 `json:"applied"`
	// Error is the last failure, until the group recovers from it.
	Error string `json:"error,omitempty"`
}

// View folds RaftEvents, from one node or from all, into each group's
// metadata. Its zero value is ready, and it is safe for concurrent use.
type View struct {
	mu     sync.RWMutex
	groups map[string]standing
}

// standing holds the events that still describe a group. One that has not
// happened, or no longer holds, has no Kind.
type standing struct {
	members, leadership, failure RaftEvent
	applied                      uint64
}

// Fold takes e into account. News of an earlier term changes no leader.
func (v *View) Fold(e RaftEvent) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.groups == nil {
		v.groups = map[string]standing{}
	}
	s := v.groups[e.Group]
	s.fold(e)
	v.groups[e.Group] = s
}

func (s *standing) fold(e RaftEvent) {
	switch e.Kind {
	case Error:
		s.failure = e
		return // Its Index may be the very entry that could not be applied.
	case LeaderStart, LeaderStop, FollowStart:
		if supersedes(e, s.leadership) {
			s.leadership = e
		}
	case MembersChanged:
		if cmp.Or(cmp.Compare(e.Epoch, s.members.Epoch), cmp.Compare(e.Index, s.members.Index)) >= 0 {
			s.members = e
		}
	}
	recovered := e.Kind == Restarted || e.Kind == SnapshotSaved || e.Leader != ""
	if recovered && e.Node == s.failure.Node {
		s.failure = RaftEvent{}
	}
	s.applied = max(s.applied, e.Index)
}

func supersedes(e, known RaftEvent) bool {
	if order := cmp.Or(cmp.Compare(e.Epoch, known.Epoch), cmp.Compare(e.Term, known.Term)); order != 0 {
		return order > 0
	}
	switch {
	case known.Kind == LeaderStop:
		return false // No one leads twice in one term.
	case e.Kind == FollowStart:
		// A follower that has lost touch speaks for itself alone.
		return known.Kind != LeaderStart && (e.Leader != "" || e.Node == known.Node)
	default:
		return true
	}
}

// Group returns one group's metadata, which is blank if no event has named it.
func (v *View) Group(name string) Group {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.groups[name].metadata(name)
}

// Groups returns the metadata of every group that an event has named, by name.
func (v *View) Groups() []Group {
	v.mu.RLock()
	defer v.mu.RUnlock()
	all := make([]Group, 0, len(v.groups))
	for _, name := range slices.Sorted(maps.Keys(v.groups)) {
		all = append(all, v.groups[name].metadata(name))
	}
	return all
}

func (s standing) metadata(name string) Group {
	return Group{
		Group:   name,
		Leader:  s.leadership.Leader,
		Term:    s.leadership.Term,
		Members: append([]string{}, s.members.Members...),
		Applied: s.applied,
		Error:   s.failure.Error,
	}
}

// Current returns, unchanged, the past events that still hold: for each group,
// its members, its leadership and its failure. They bring a late subscriber up
// to date.
func (v *View) Current() []RaftEvent {
	v.mu.RLock()
	defer v.mu.RUnlock()
	var current []RaftEvent
	for _, name := range slices.Sorted(maps.Keys(v.groups)) {
		s := v.groups[name]
		current = append(current, s.members, s.leadership, s.failure)
	}
	return slices.DeleteFunc(current, func(e RaftEvent) bool { return e.Kind == "" })
}
