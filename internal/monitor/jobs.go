package monitor

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"steward/internal/access"
	"steward/internal/store"
)

// Identify returns who sent an Authorization header.
type Identify func(ctx context.Context, header string) (access.Actor, error)

// serveMetrics answers with a registry's metrics, and those of the jobs. Only a caller with a token is told the jobs' names.
func serveMetrics(registry prometheus.Gatherer, db *store.Store, identify Identify) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		var jobs jobMetrics
		if header := r.Header.Get("Authorization"); header != "" {
			by, err := identify(ctx, header)
			jobs.named = err == nil && by.Can(access.Watch)
		}
		jobs.health, _ = db.AllHealth(ctx) // the other metrics say that the database is down
		own := prometheus.NewRegistry()
		own.MustRegister(jobs)
		promhttp.HandlerFor(prometheus.Gatherers{registry, own}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	}
}

// jobMetrics is a prometheus.Collector for one request.
type jobMetrics struct {
	health []store.Health
	named  bool
}

func (jobMetrics) Describe(chan<- *prometheus.Desc) {}

func (m jobMetrics) Collect(metrics chan<- prometheus.Metric) {
	labels := []string{"job_id"}
	if m.named {
		labels = append(labels, "job_name")
	}
	lastSuccess := prometheus.NewDesc("steward_job_last_success_timestamp_seconds", "When a saved job last succeeded; 0 if it never has.", labels, nil)
	for _, h := range m.health {
		var seconds float64
		if !h.SucceededAt.IsZero() {
			seconds = float64(h.SucceededAt.UnixMilli()) / 1000
		}
		metrics <- prometheus.MustNewConstMetric(lastSuccess, prometheus.GaugeValue, seconds, []string{h.JobID, h.Name}[:len(labels)]...)
	}
}
