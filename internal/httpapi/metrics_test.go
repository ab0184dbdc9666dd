package httpapi_test

import (
	"strings"
	"testing"
)

func TestMetricsCoverTheNodeAndItsProcess(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	s.do("POST", put, `{"key":"a","value":1}`).wantBody(t, `{"version":1}`)
	page := s.do("GET", "/metrics", "").body
	for _, sample := range []string{
		`troupe_call_duration_seconds_bucket{group="kv",kind="write",le="+Inf"} 1`,
		`troupe_call_failures_total{code="overloaded",group="kv",kind="read"} 0`,
		`troupe_group_commands_total{group="kv"} 1`,
		`troupe_wal_fsync_duration_seconds_count `,
		`go_goroutines `, `process_start_time_seconds `,
	} {
		if !strings.Contains(page, "\n"+sample) {
			t.Errorf("no %s in:\n%s", sample, page)
		}
	}
}
