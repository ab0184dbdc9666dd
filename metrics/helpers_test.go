package metrics_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"go.uber.org/goleak"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/metrics"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	clocks = entity.Define[int]("clock", processors.Shards(1))
	ticked = entity.Event(clocks, "ticked", func(n int, _ struct{}) int { return n + 1 })
	tick   = entity.Command(clocks, "tick", func(int, entity.Context, struct{}) (entity.Effect, error) { return ticked.Emit(struct{}{}), nil })
)

func start(t *testing.T, nodes int, definitions ...processors.Definition) *testenv.Cluster {
	t.Helper()
	return testenv.Start(t, testenv.Config{Nodes: nodes, Definitions: definitions})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write[C, R any](t *testing.T, node *troupe.Node, op *processors.CommandOp[C, R], command C, options ...troupe.WriteOption) {
	t.Helper()
	_, err := troupe.Write(t.Context(), node, op, command, options...)
	must(t, err)
}

// samples are values by series, as Prometheus writes them, less the prefix troupe_.
type samples map[string]float64

func gather(t *testing.T, from prometheus.Gatherer) samples {
	t.Helper()
	families, err := from.Gather()
	must(t, err)
	var page strings.Builder
	for _, family := range families {
		_, err := expfmt.MetricFamilyToText(&page, family)
		must(t, err)
	}
	all := samples{}
	for line := range strings.Lines(page.String()) {
		if sample, ok := strings.CutPrefix(line, "troupe_"); ok {
			fields := strings.Fields(sample)
			all[fields[0]], err = strconv.ParseFloat(fields[1], 64)
			must(t, err)
		}
	}
	return all
}

func registryOf(node *troupe.Node) *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.Collector(node))
	return registry
}

func scrape(t *testing.T, node *troupe.Node) samples {
	t.Helper()
	return gather(t, registryOf(node))
}

func (s samples) match(want samples) error {
	for series, value := range want {
		if got, found := s[series]; !found || got != value {
			return fmt.Errorf("%s is %v (found: %v); want %v", series, got, found, value)
		}
	}
	return nil
}

func await(t *testing.T, node *troupe.Node, want samples) {
	t.Helper()
	testenv.Eventually(t, func() error { return scrape(t, node).match(want) })
}

func awaitAtLeast(t *testing.T, node *troupe.Node, series string, least float64) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := scrape(t, node)[series]; got < least {
			return fmt.Errorf("%s is %v; want at least %v", series, got, least)
		}
		return nil
	})
}
