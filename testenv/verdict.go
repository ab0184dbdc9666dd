package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// checkReplicas asks each node for the checksum of its final state, which
// checkHistory then holds against a replay like any other answer.
func (r *trial) checkReplicas() {
	for _, group := range r.groups {
		last := len(r.witness.stepsOf(group))
		for _, node := range r.Nodes() {
			r.await("a replica has not caught up", patience, func() error {
				a := r.clients.query(node, group, checksumQuery, groups.Stale)
				if a.err == nil && a.position < last {
					return fmt.Errorf("%s of %s is at step %d, and step %d has been applied", group, node.ID(), a.position, last)
				}
				return a.err
			})
		}
	}
}

// checkHistory returns a way to draw each group's.
func (r *trial) checkHistory() (pictures map[string]func(path string) error) {
	pictures = map[string]func(string) error{}
	for _, s := range r.subjects {
		for shard := range s.spec.Shards {
			h := &history{group: s.spec.Group(shard), witness: r.witness, violations: r.violations}
			h.attempts = slices.DeleteFunc(slices.Clone(r.clients.history), func(a attempt) bool { return a.group != h.group })
			pictures[h.group] = h.checkOrder(h.checkWrites())
			p, err := s.Definition.New(processors.Replica{Group: h.group, Shard: shard, Dir: filepath.Join(r.dir, "replay", h.group)})
			if err != nil {
				r.t.Fatalf("make a processor to replay %s: %v", h.group, err)
			}
			h.checkAnswers(p)
		}
	}
	return pictures
}

// alarms are words in an error event that no fault of a schedule warrants. A
// cluster heals itself after most of them, which would hide their cause.
var alarms = []string{"differs", "panic", "halted at entry", "refusing to drop"}

func (r *trial) checkLeaders() {
	type office struct {
		group string
		term  uint64
	}
	leaders := map[office]string{}
	for _, e := range r.Events() {
		if o := (office{e.Group, e.Term}); e.Kind == events.LeaderStart {
			if other, taken := leaders[o]; taken {
				r.violations.add("two leaders: %s and %s have each begun to lead %s in term %d", other, e.Node, e.Group, e.Term)
			}
			leaders[o] = e.Node
		}
	}
}

// checkAlarms covers the time since it was last called, in which only r.harmed was damaged.
func (r *trial) checkAlarms() {
	all := r.Events()
	for _, e := range all[r.eventsChecked:] {
		quoting := r.harmed != "" && strings.Contains(e.Error, "cannot join through "+r.harmed+":")
		damaged := strings.Contains(e.Error, "damaged") && e.Node != r.harmed && !quoting
		if damaged || slices.ContainsFunc(alarms, func(word string) bool { return strings.Contains(e.Error, word) }) {
			r.violations.add("alarm: %s of %s says: %s", e.Group, e.Node, e.Error)
		}
	}
	r.eventsChecked = len(all)
	for _, id := range r.IDs() {
		aside, _ := filepath.Glob(filepath.Join(r.Dir(id), "damaged", "*"))
		for _, path := range aside {
			if !r.setAside[path] && id != r.harmed {
				r.violations.add("damaged: %s lost only what was not synced, and has set its data aside in %s", id, path)
			}
			r.setAside[path] = true
		}
	}
}

// trialLabel is a profiler's label, which every goroutine of a trial inherits.
const trialLabel = "testenv"

// checkLeaks runs once all the nodes are closed.
func (r *trial) checkLeaks() {
	r.await("closed nodes have left something behind", serviceBound, func() (err error) {
		var profile strings.Builder
		if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
			return err
		}
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, fmt.Sprintf("%q:%q", trialLabel, r.dir)) {
				return errors.New("a goroutine:\n" + stack)
			}
		}
		for _, m := range r.machines {
			if open := m.disk.OpenFiles(); open > 0 {
				return fmt.Errorf("%d open files on %s", open, m.id)
			}
		}
		// Linux also shows the files that bolt and processors open by themselves.
		descriptors, _ := filepath.Glob("/proc/self/fd/*")
		for _, descriptor := range descriptors {
			if path, _ := os.Readlink(descriptor); strings.HasPrefix(path, r.dir+"/") {
				return errors.New("the open file " + path)
			}
		}
		return nil
	})
}
