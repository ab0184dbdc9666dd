package httpapi

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/troupe/troupe"
	nodemetrics "github.com/troupe/troupe/metrics"
)

// metrics serves those of the node and its process. Prometheus labels them by the target that it scraped.
func metrics(node *troupe.Node) func(http.ResponseWriter, *http.Request, params) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(nodemetrics.Collector(node), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scrape := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request, _ params) error {
		finishWithin(w, replyTimeout)
		scrape.ServeHTTP(w, r)
		return nil
	}
}
