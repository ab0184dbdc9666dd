package groups

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/troupe/troupe/events"
)

// ReplicaReport is what one node says of its replica of one group.
type ReplicaReport struct {
	Group string `json:"group"`
	Node  string `json:"node"`
	// Leader and Term are the leader that it follows or is, if any.
	Leader  string   `json:"leader"`
	Term    uint64   `json:"term"`
	Members []string `json:"members"`
	Applied uint64   `json:"applied"`
	// Error says why it does not serve, if so.
	Error string `json:"error,omitzero"`
	// Silent says that the node did not answer, and Empty that it has had no entry yet.
	Silent bool `json:"silent,omitzero"`
	Empty  bool `json:"empty,omitzero"`
	// Halt is the command that it fails at, if any.
	Halt *HaltReport `json:"halt,omitzero"`
}

// HaltReport describes a command that a replica cannot apply.
type HaltReport struct {
	Index uint64 `json:"index"`
	// Position is the command's place in its entry, or -1 if no command is at fault.
	Position int    `json:"position"`
	Op       string `json:"op"`
	Data     []byte `json:"data"`
	Key      string `json:"key,omitzero"`
	Cause    string `json:"cause"`
	Failures int    `json:"failures"`
}

func silentReport(group, node string) ReplicaReport {
	return ReplicaReport{Group: group, Node: node, Silent: true, Error: node + " does not answer"}
}

func (e *Engine) report(group string) ReplicaReport {
	report := ReplicaReport{Group: group, Node: e.self.Node}
	r := e.replica(group)
	if r == nil {
		report.Error = "the group is not registered on " + e.self.Node
		return report
	}
	r.notices.mu.Lock()
	report.Leader, report.Term, report.Members = r.notices.leader, r.notices.term, r.notices.members
	r.notices.mu.Unlock()
	// A replica stores a later term before it takes any entry.
	report.Applied, report.Empty = r.applied.Load(), e.ballots.get(group).Term == firstTerm
	if err := r.notRunning(); err != nil {
		report.Error = clean(cmp.Or(r.lineage.read().standingDamage(e, group), err))
	}
	if past := r.lineage.read(); past.halt != nil && report.Applied < past.halt.Index {
		h := past.halt
		report.Halt = &HaltReport{Index: h.Index, Position: h.Position, Op: h.command.Op, Key: strings.ToValidUTF8(h.command.Key, "\uFFFD"), Cause: clean(h.Cause), Failures: past.halts}
	}
	return report
}

var reportReplicas = defineProcedure("report", func(_ context.Context, e *Engine, group string) (reports []ReplicaReport, _ error) {
	if group != "" {
		report := e.report(group)
		if r := e.replica(group); report.Halt != nil {
			if halt := r.lineage.read().halt; halt != nil {
				report.Halt.Data = halt.command.Data
			}
		}
		return []ReplicaReport{report}, nil
	}
	for _, r := range e.allReplicas() {
		if !r.dormant.Load() {
			reports = append(reports, e.report(r.group))
		}
	}
	return reports, nil
})

// survey has the reports of each node that answered, by node and then by group.
type survey map[string]map[string]ReplicaReport

// survey asks every node about one group or, if that is empty, about all.
func (e *Engine) survey(ctx context.Context, group string) survey {
	ctx, cancel := context.WithTimeout(ctx, 2*e.config.ElectionTimeout)
	defer cancel()
	s := survey{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range append(e.transport.Peers(), e.self.Node) {
		asking.Go(func() {
			reports, err := reportReplicas.call(ctx, e, node, group)
			if err != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			s[node] = map[string]ReplicaReport{}
			for _, report := range reports {
				s[node][report.Group] = report
			}
		})
	}
	asking.Wait()
	return s
}

// leading returns the report of the group's newest leader, or a blank one.
func (s survey) leading(group string) (newest ReplicaReport) {
	for node, reports := range s {
		if report := reports[group]; report.Leader == node && report.Term > newest.Term {
			newest = report
		}
	}
	return newest
}

func (s survey) leader(group string) string { return s.leading(group).Node }

// surveyElsewhere learns of the groups that have no replica here to tell of them.
func (e *Engine) surveyElsewhere(ctx context.Context) error {
	if slices.ContainsFunc(e.allReplicas(), func(r *Replica) bool { return r.dormant.Load() }) {
		e.elsewhere.Store(new(e.survey(ctx, "")))
	}
	return nil
}

// Elsewhere returns the metadata of a group in which this node has no seat.
func (e *Engine) Elsewhere(group string) (metadata events.Group, unseated bool) {
	if r := e.replica(group); r == nil || !r.dormant.Load() {
		return metadata, false
	}
	metadata = events.Group{Group: group, Members: []string{}}
	if s := e.elsewhere.Load(); s != nil {
		report := s.leading(group)
		metadata.Leader, metadata.Term, metadata.Applied = report.Node, report.Term, report.Applied
		metadata.Members = append(metadata.Members, report.Members...)
	}
	if !e.directory().has(e.self) {
		metadata.Error = errRetired(e.self.Node).Error()
	}
	return metadata, true
}
