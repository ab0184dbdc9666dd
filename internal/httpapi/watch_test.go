package httpapi_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/troupe/troupe/processors"
)

func TestAWatchStreamsUntilItsNodeCloses(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	var seen []string
	for page, err := range clientOf(t, s.address).Watch(t.Context(), "kv", processors.Watch{Prefix: "a&b=c "}) {
		for _, change := range page.Changes {
			seen = append(seen, change.Key+string(change.Value))
		}
		switch {
		case err != nil:
			wantError(t, err, processors.Unavailable, "closed")
		case len(seen) < 2:
			s.do(http.MethodPost, put, `{"key":"a","value":0}`)
			s.do(http.MethodPost, add, `{"key":"a&b=c ","delta":1}`)
		default:
			_ = s.node.Close()
		}
	}
	if got := fmt.Sprint(seen); got != "[a&b=c 1 a&b=c 2]" {
		t.Error(got)
	}
}

func TestBadWatchesFailBeforeTheirStream(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	s.do(http.MethodGet, "/v1/groups/kv/watch?after=1.x", "").wantFailure(t, http.StatusBadRequest, processors.Invalid, "EPOCH.INDEX")
	s.do(http.MethodGet, "/v1/groups/kv/watch?after=9.1", "").wantFailure(t, http.StatusConflict, processors.Rejected, "no such position")
	s.do(http.MethodGet, "/v1/groups/none/watch", "").wantFailure(t, http.StatusNotFound, processors.NotFound, "none")
}
