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

func TestWatchingEntitiesOverNATS(t *testing.T) {
	t.Parallel()
	lamps := entity.Define[bool]("lamp", processors.Shards(1))
	lit := entity.Event(lamps, "lit", func(bool, struct{}) bool { return true })
	entity.Command(lamps, "light", func(bool, entity.Context, struct{}) (entity.Effect, error) { return lit.Emit(struct{}{}), nil })
	_, c := serve(t, startNode(t, lamps), server.Options{})
	for _, id := range []string{"hall", "desk"} {
		if _, err := c.call(bridge.WriteSubject("default", "lamp", "light"), "", bridge.EntityHeader, id); err != nil {
			t.Fatal(err)
		}
	}
	got := fmt.Sprint(c.call(bridge.ReadSubject("default", "lamp", processors.WatchOp), `{"prefix":"d","after":{"epoch":1,"index":1}}`))
	if !strings.Contains(got, `"key":"desk","value":{"version":1}}],"next":{"epoch":1,`) || strings.Contains(got, "hall") {
		t.Error(got)
	}
}
