// Package monitor answers health checks and Prometheus. Without a token it shows counts and no names, so it needs no sign-in.
package monitor

import (
	"context"
	"log/slog"
	"math"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"steward/internal/store"
)

// Paths are the addresses that a Monitor answers.
var Paths = []string{"/healthz", "/readyz", "/metrics"}

const patience = 3 * time.Second

// Monitor is an http.Handler for Paths.
type Monitor struct {
	http.Handler

	changes     *prometheus.CounterVec
	durations   *prometheus.HistogramVec
	items, dead prometheus.Counter
}

// New returns a monitor of a database and a queue.
func New(db *store.Store, checkQueue func(context.Context) error, identify Identify) *Monitor {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with, mux := promauto.With(registry), http.NewServeMux()
	m := &Monitor{
		Handler: mux,
		changes: with.NewCounterVec(prometheus.CounterOpts{Name: "steward_run_changes_total", Help: "Runs that this process moved into a state."}, []string{"kind", "state"}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "steward_run_duration_seconds", Help: "From the first start of a run to its success.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 11),
		}, []string{"kind"}),
		items: with.NewCounter(prometheus.CounterOpts{Name: "steward_inbox_items_total", Help: "Inbox items that this process handled."}),
		dead:  with.NewCounter(prometheus.CounterOpts{Name: "steward_dead_letters_total", Help: "Of those, the ones that became dead letters."}),
	}
	gauge := func(opts prometheus.GaugeOpts, read func(context.Context) (int, error)) {
		with.NewGaugeFunc(opts, func() float64 {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			n, err := read(ctx)
			if err != nil {
				return math.NaN()
			}
			return float64(n)
		})
	}
	for _, state := range []store.State{store.Queued, store.Running, store.Paused} {
		gauge(prometheus.GaugeOpts{Name: "steward_runs", Help: "Unfinished runs of the whole installation.", ConstLabels: prometheus.Labels{"state": string(state)}},
			func(ctx context.Context) (int, error) {
				return db.CountRuns(ctx, store.RunFilter{State: state}, math.MaxInt32)
			})
	}
	gauge(prometheus.GaugeOpts{Name: "steward_workers", Help: "Workers that are alive."}, func(ctx context.Context) (int, error) {
		workers, err := db.Workers(ctx)
		return len(workers), err
	})

	mux.Handle("GET /metrics", serveMetrics(registry, db, identify))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "ok", http.StatusOK) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		if err := db.CheckDisk(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, err := db.Workers(ctx)
		if err == nil {
			err = checkQueue(ctx)
		}
		if err != nil {
			slog.Warn("not ready", "error", err)
			http.Error(w, "the database or the queue cannot be reached", http.StatusServiceUnavailable)
			return
		}
		http.Error(w, "ok", http.StatusOK)
	})
	return m
}

// Changed counts a run's change of state.
func (m *Monitor) Changed(run store.Run) {
	m.changes.WithLabelValues(run.Kind, string(run.State)).Inc()
	if run.State == store.Succeeded {
		m.durations.WithLabelValues(run.Kind).Observe(run.FinishedAt.Sub(run.StartedAt.Time).Seconds())
	}
}

// Taken counts an inbox's batch.
func (m *Monitor) Taken(items, dead int) {
	m.items.Add(float64(items))
	m.dead.Add(float64(dead))
}
