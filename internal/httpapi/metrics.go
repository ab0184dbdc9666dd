package httpapi

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/troupe/troupe"
)

var (
	termMetric      = groupMetric("term", "The group's Raft term, as this node knows it.")
	appliedMetric   = groupMetric("applied_index", "The last log index that this node has applied.")
	hasLeaderMetric = groupMetric("has_leader", "1 if this node knows a leader of the group, or else 0.")
	isLeaderMetric  = groupMetric("is_leader", "1 if this node leads the group, or else 0.")
)

func groupMetric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("troupe_group_"+name, help, []string{"group"}, nil)
}

// metrics reads the node at each scrape, and so costs a call nothing.
func metrics(node *troupe.Node) func(http.ResponseWriter, *http.Request, params) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, g := range node.Groups() {
			out <- prometheus.MustNewConstMetric(termMetric, prometheus.GaugeValue, float64(g.Term), g.Group)
			out <- prometheus.MustNewConstMetric(appliedMetric, prometheus.GaugeValue, float64(g.Applied), g.Group)
			out <- prometheus.MustNewConstMetric(hasLeaderMetric, prometheus.GaugeValue, oneIf(g.Leader != ""), g.Group)
			out <- prometheus.MustNewConstMetric(isLeaderMetric, prometheus.GaugeValue, oneIf(g.Leader == node.ID()), g.Group)
		}
	}))
	scrape := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request, _ params) error {
		finishWithin(w, replyTimeout)
		scrape.ServeHTTP(w, r)
		return nil
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
