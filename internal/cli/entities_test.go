package cli

import (
	"strings"
	"testing"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/testenv"
)

func TestEntitiesOverHTTP(t *testing.T) {
	t.Parallel()
	counters := entity.Define[int]("counter", processors.Shards(1))
	added := entity.Event(counters, "added", func(sum, n int) int { return sum + n })
	entity.Command(counters, "add", func(_ int, _ entity.Context, n int) (entity.Effect, error) { return added.Emit(n), nil })
	server := serveHTTP(t, testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{counters}}).Node("n1"))
	const id = "--entity=../a&expect=9 é"
	run(t, "", server, "write", "counter", "add", "5", id, "--expect=0", "--correlation=trip").wantLine(t, `{"version":1}`)
	run(t, "", server, "write", "counter", "add", "5", id, "--expect=0").wantFailure(t, exitFailure, "rejected: ", "it is at 1, not 0")
	run(t, "", server, "write", "counter", "add", "5").wantFailure(t, exitFailure, "invalid: ", "needs its id")
	for want, args := range map[string][]string{
		`"state":5`:            {"_state", id},
		`"correlation":"trip"`: {"_history", id},
		`"entity":"../a&expect=9 é","version":1,"event":"added","data":5`: {"_feed"},
	} {
		if got := run(t, "", append([]string{server, "read", "counter"}, args...)...).stdout; !strings.Contains(got, want) {
			t.Errorf("%v: got %s, want %s", args, got, want)
		}
	}
}
