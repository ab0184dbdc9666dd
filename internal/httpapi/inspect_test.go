package httpapi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestAllGroupsAreInspectedWithoutAQuorum(t *testing.T) {
	t.Parallel()
	cluster := testenv.Start(t, testenv.Config{Definitions: []processors.Definition{kv.Definition}})
	cluster.Stop("n2")
	cluster.Stop("n3")

	answer := serve(t, cluster.Node("n1"), listen(t)).do("GET", "/v1/groups/*/inspect", "")
	var reports []groups.ReplicaReport
	if err := json.Unmarshal([]byte(answer.body), &reports); err != nil {
		t.Fatalf("got %d %s: %v", answer.status, answer.body, err)
	}
	var got []string
	for _, r := range reports {
		got = append(got, fmt.Sprint(r.Group, " ", r.Node, " ", r.Silent))
	}
	want := []string{"_catalogue n1 false", "_catalogue n2 true", "_catalogue n3 true", "kv n1 false", "kv n2 true", "kv n3 true"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
