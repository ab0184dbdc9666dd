//go:build unix

package app_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/testenv"
)

func (r *round) wantEqualReplicas() {
	wantVoters(r.t, r.fleet, r.members...)
	testenv.Eventually(r.t, func() error {
		want, err := r.nodes()[0].Client.Read(r.t.Context(), &actors.Read{Group: "kv", Op: "list"})
		if err != nil {
			return err
		}
		for _, node := range r.nodes() {
			got, err := node.Client.Read(r.t.Context(), &actors.Read{Group: "kv", Op: "list", Consistency: groups.Stale})
			if !bytes.Equal(got, want) {
				return errors.Join(err, fmt.Errorf("the replica on %s differs from the group's state", node.ID))
			}
		}
		return nil
	})
}

// wantLinearizable checks each key's history, and draws the first that fails.
func (r *round) wantLinearizable() {
	for _, key := range slices.Sorted(maps.Keys(r.clients.history)) {
		history := r.clients.history[key]
		verdict, info := porcupine.CheckOperationsVerbose(keyModel, history, patience)
		if verdict == porcupine.Ok {
			continue
		}
		var calls strings.Builder
		for _, op := range history {
			fmt.Fprintf(&calls, "%8.4fs to %.6gs %s\n", time.Duration(op.Call).Seconds(), time.Duration(op.Return).Seconds(), keyModel.DescribeOperation(op.Input, op.Output))
		}
		r.t.Errorf("the checker's verdict on %s is %s:\n%s", key, verdict, &calls)
		if err := porcupine.VisualizePath(keyModel, info, filepath.Join(r.t.ArtifactDir(), "history.html")); err != nil {
			r.t.Error(err)
		}
		return
	}
}

// wantTimelyAnswers excuses a call only if a silenced node may have had it. NATS picks any.
func (r *round) wantTimelyAnswers() {
	late := slices.DeleteFunc(r.clients.overdue, func(call overdueCall) bool {
		return slices.ContainsFunc(r.silences, func(s span) bool {
			return (s.node == call.node || call.way == overNATS) && s.from <= call.to+r.slack && call.from <= s.to
		})
	})
	if len(late) > 0 {
		call := late[0]
		r.t.Errorf("%d calls were unanswered %v past their deadlines, first %v through %s over %s, sent at %v", len(late), r.slack, call.request, call.node, call.way, call.from)
	}
}

// An audit repairs a replica that differs, and a supervisor one that panics, so only the log tells.
var alarming = regexp.MustCompile(`panic|DATA RACE|fatal error|state differs`)

// wantSoundLogs looks for alarms, and for a term with two leaders.
func (r *round) wantSoundLogs() {
	type reign struct {
		Kind  events.Kind `json:"msg"`
		Group string      `json:"group"`
		Term  uint64      `json:"term"`
	}
	leaders := map[reign]string{}
	for _, node := range r.launched {
		for line := range strings.Lines(node.Log()) {
			if alarming.MatchString(line) {
				r.t.Errorf("%s logged: %s", node.ID, line)
				break
			}
			var e reign
			if json.Unmarshal([]byte(line), &e) != nil || e.Kind != events.LeaderStart {
				continue
			}
			if first, led := leaders[e]; led {
				r.t.Errorf("%s and then %s began to lead %s in term %d", first, node.ID, e.Group, e.Term)
			}
			leaders[e] = node.ID
		}
	}
	if len(leaders) == 0 {
		r.t.Error("the logs name no leader")
	}
}
