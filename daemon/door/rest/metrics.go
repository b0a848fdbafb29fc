package rest

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// metrics has a registry for each scrape, since each caller sees only the counts within its reach.
func metrics(r *request) error {
	counts, err := r.caller.Daemon.Counts(r.Context())
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	if err := registry.Register(prometheus.CollectorFunc(func(to chan<- prometheus.Metric) { collect(counts, to) })); err != nil {
		return err
	}
	families, err := registry.Gather()
	r.media = string(expfmt.NewFormat(expfmt.TypeTextPlain))
	for i := 0; i < len(families) && err == nil; i++ {
		_, err = expfmt.MetricFamilyToText(r, families[i])
	}
	return err
}

func collect(counts api.Counts, to chan<- prometheus.Metric) {
	describe := func(name, help string, labels prometheus.Labels) *prometheus.Desc {
		return prometheus.NewDesc("runeward_"+name, help, nil, labels)
	}
	send := func(metric prometheus.Metric, err error) {
		if err == nil { // a name that is not UTF-8 can be no label
			to <- metric
		}
	}
	count := func(name, help string, value float64, labels prometheus.Labels) {
		send(prometheus.NewConstMetric(describe(name, help, labels), prometheus.CounterValue, value))
	}
	send(prometheus.NewConstMetric(describe("build_info", "The version that is running.", prometheus.Labels{"version": api.Version}), prometheus.GaugeValue, 1))
	count("sandboxes_created_total", "Citadels made.", float64(counts.Created), nil)
	for tool, verdicts := range counts.Actions {
		for verdict, actions := range verdicts {
			if verdict == api.Ask {
				verdict = control.RequireApproval
			}
			count("actions_total", "Actions judged.", float64(actions), prometheus.Labels{"tool": tool, "verdict": string(verdict)})
		}
	}
	for profile, usage := range counts.Usage {
		count("usage_tokens_total", "Tokens used.", float64(usage.Tokens), prometheus.Labels{"profile": profile})
		count("usage_cost_usd_total", "Dollars spent.", usage.CostUSD, prometheus.Labels{"profile": profile})
	}
	for tool, durations := range counts.Durations {
		atMost := map[float64]uint64{}
		for i, bound := range api.DurationBounds {
			atMost[bound] = durations.AtMost[i]
		}
		description := describe("actions_duration_seconds", "How long actions ran.", prometheus.Labels{"tool": tool})
		send(prometheus.NewConstHistogram(description, durations.Count, durations.Seconds, atMost))
	}
}
