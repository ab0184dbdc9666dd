package bridge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
)

func TestEntitiesOverNATS(t *testing.T) {
	t.Parallel()
	counters := entity.Define[int]("counter", processors.Shards(2))
	added := entity.Event(counters, "added", func(sum, n int) int { return sum + n })
	entity.Command(counters, "add", func(_ int, _ entity.Context, n int) (entity.Effect, error) { return added.Emit(n), nil })
	_, c := serve(t, startNode(t, counters), server.Options{})
	add, history := bridge.WriteSubject("default", "counter", "add"), bridge.ReadSubject("default", "counter", "_history")
	for _, call := range []struct {
		subject, body string
		headers       []string
		want          string
	}{
		{add, "5", []string{bridge.ExpectHeader, "0", bridge.CorrelationHeader, "trip 7"}, `{"version":1}`},
		{add, "5", []string{bridge.ExpectHeader, "0"}, "it is at 1, not 0"},
		{add, "5", []string{bridge.ExpectHeader, "-1"}, "must be a whole number"},
		{history, "", nil, `"correlation":"trip 7"`},
		{history, "", []string{bridge.ExpectHeader, "1"}, "takes no header Troupe-Expect"},
	} {
		got := fmt.Sprint(c.call(call.subject, call.body, append(call.headers, bridge.EntityHeader, "a.b > é")...))
		if !strings.Contains(got, call.want) {
			t.Errorf("%v: got %s, want %s", call, got, call.want)
		}
	}
}
