package httpapi

import (
	"errors"
	"testing"

	"github.com/troupe/troupe/internal/fuzztest"
	"github.com/troupe/troupe/processors"
)

func FuzzParams(f *testing.F) {
	for _, query := range []string{"", "timeout=1m0.5s&consistency=stale", "timeout=1%C2%B5s", "timeout=1s&timeout=2s"} {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		fuzztest.RoundTrip(t, query, func(query string) (params, error) {
			p, err := parseParams(query, []string{timeoutParam, consistencyParam})
			if err == nil && p.timeout < 0 || err != nil && !errors.Is(err, processors.Invalid) {
				t.Fatalf("got %+v, %v", p, err)
			}
			return p, err
		}, params.encode)
	})
}
