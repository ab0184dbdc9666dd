package metrics_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/projections"
	"github.com/troupe/troupe/testenv"
)

var metricName = regexp.MustCompile(`troupe_\w+`)

// fullNode has a peer, a certificate and a projection, and so every metric.
func fullNode(t *testing.T) *troupe.Node {
	c := testenv.Start(t, testenv.Config{Nodes: 2, Definitions: []processors.Definition{clocks}, Configure: certified(t, time.Now().Add(time.Hour))})
	c.Settle()
	node := c.Leader("clock")
	p, err := projections.Start(node, clocks.Journal, "model", projections.Func(func(context.Context, projections.Cursor, []entity.Record) error { return nil }))
	must(t, err)
	t.Cleanup(p.Close)
	return node
}

func TestAlertsNameOnlyExportedMetrics(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../deploy/alerts.yml")
	must(t, err)
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	must(t, yaml.Unmarshal(text, &file))
	alerts := map[string]string{} // by the metric that they name
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			for _, name := range metricName.FindAllString(rule.Expr, -1) {
				alerts[name] = rule.Alert
			}
		}
	}
	if len(alerts) == 0 {
		t.Fatal("no alert names a metric")
	}

	node := fullNode(t)
	testenv.Eventually(t, func() error {
		exported := map[string]bool{}
		for series := range scrape(t, node) {
			exported[metricName.FindString("troupe_"+series)] = true
		}
		for name, alert := range alerts {
			if !exported[name] {
				return fmt.Errorf("%s names %s, which is not exported", alert, name)
			}
		}
		return nil
	})
}

func TestEveryMetricIsDocumented(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/monitoring.md")
	must(t, err)
	families, err := registryOf(fullNode(t)).Gather()
	must(t, err)
	for _, family := range families {
		if row := fmt.Sprintf("| `%s` | %s |", family.GetName(), strings.ToLower(family.GetType().String())); !strings.Contains(string(page), row) {
			t.Errorf("the page has no row %s", row)
		}
	}
}
