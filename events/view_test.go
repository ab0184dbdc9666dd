package events_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"github.com/troupe/troupe/events"
)

func event(kind events.Kind, node, leader string, term uint64) events.RaftEvent {
	return events.RaftEvent{Kind: kind, Group: "g", Node: node, Leader: leader, Epoch: 1, Term: term}
}

func TestViewFollowsTermsNotArrival(t *testing.T) {
	var (
		lead2    = event(events.LeaderStart, "n1", "n1", 2)
		follow2  = event(events.FollowStart, "n2", "n1", 2)
		lost2    = event(events.FollowStart, "n2", "", 2)
		stop2    = event(events.LeaderStop, "n1", "", 2)
		lead3    = event(events.LeaderStart, "n3", "n3", 3)
		restored = events.RaftEvent{Kind: events.LeaderStart, Group: "g", Node: "n9", Leader: "n9", Epoch: 2, Term: 1}
		halt     = events.RaftEvent{Kind: events.Error, Group: "g", Node: "n2", Error: "boom"}
	)
	for name, test := range map[string]struct {
		events []events.RaftEvent
		want   string
	}{
		"a lost leader shows":             {[]events.RaftEvent{follow2, lost2}, "/2/"},
		"and may be found again":          {[]events.RaftEvent{follow2, lost2, follow2}, "n1/2/"},
		"a follower speaks for itself":    {[]events.RaftEvent{lead2, follow2, lost2}, "n1/2/"},
		"a stop is final":                 {[]events.RaftEvent{lead2, stop2, follow2, lead2}, "/2/"},
		"a late stop deposes no one":      {[]events.RaftEvent{lead2, lead3, stop2}, "n3/3/"},
		"a new epoch outranks every term": {[]events.RaftEvent{restored, lead3}, "n9/1/"},
		"an error stands":                 {[]events.RaftEvent{halt, lead3}, "n3/3/boom"},
		"until its node recovers":         {[]events.RaftEvent{halt, event(events.Restarted, "n2", "", 0)}, "/0/"},
	} {
		var view, late events.View
		for _, e := range test.events {
			view.Fold(e)
		}
		g := view.Group("g")
		if got := fmt.Sprintf("%s/%d/%s", g.Leader, g.Term, g.Error); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
		for _, e := range view.Current() {
			late.Fold(e)
		}
		if !reflect.DeepEqual(late.Group("g"), g) {
			t.Errorf("%s: a late subscriber sees %+v, not %+v", name, late.Group("g"), g)
		}
	}
}

func ExampleView() {
	var view events.View
	view.Fold(events.RaftEvent{Kind: events.MembersChanged, Group: "kv", Index: 7, Members: []string{"n1", "n2"}})
	view.Fold(events.RaftEvent{Kind: events.MembersChanged, Group: "kv", Index: 1, Members: []string{"n1"}})
	view.Fold(events.RaftEvent{Kind: events.LeaderStart, Group: "kv", Node: "n2", Leader: "n2", Term: 3})
	text, _ := json.Marshal(view.Groups())
	fmt.Println(string(text))
	// Output: [{"group":"kv","leader":"n2","term":3,"members":["n1","n2"],"applied":7}]
}
