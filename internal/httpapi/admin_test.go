package httpapi_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/troupe/troupe/processors"
)

func TestAdminRoutes(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	s.do("POST", "/v1/groups/*/place", "\uFEFF"+`{"voters":["n1"]}`).wantBody(t, "{}")
	s.do("GET", "/v1/groups/kv/members", "").
		wantBody(t, `[{"group":"kv","leader":"n1","voters":["n1"],"learners":[],"leaving":[],"moving":false,"pinned":true}]`)

	s.do("POST", "/v1/groups//snapshot", "").wantFailure(t, http.StatusNotFound, processors.NotFound, "no route")
	s.do("POST", "/v1/groups/kv/place", "").wantFailure(t, http.StatusBadRequest, processors.Invalid, "either voters or auto")
	s.do("POST", "/v1/groups/kv/place", `{"voter":["n1"]}`).wantFailure(t, http.StatusBadRequest, processors.Invalid, "voter")
	s.do("POST", "/v1/groups/*/skip", `{"index":1}`).wantFailure(t, http.StatusNotFound, processors.NotFound, "group")
	s.do("POST", "/v1/members/remove", "").wantFailure(t, http.StatusBadRequest, processors.Invalid, "no node")
	s.do("POST", "/v1/members/drain", `{"node":"n9"}`).wantFailure(t, http.StatusNotFound, processors.NotFound, "n9")
	s.do("GET", "/v1/members/drain", "").wantFailure(t, http.StatusBadRequest, processors.Invalid, "takes POST")
	s.do("POST", "/v1/members/drain", `{"node":"n1"}`, "Sec-Fetch-Site: cross-site").
		wantFailure(t, http.StatusForbidden, processors.Forbidden, "web page")
}

func TestAChangeWithNoAnswerIsUnknown(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	admin := clientOf(t, server.URL).Admin(0)
	wantError(t, admin.Drain(t.Context(), "n1"), processors.Unknown, "may or may not be applied")
	_, err := admin.Nodes(t.Context())
	wantError(t, err, processors.Unavailable, "no answer")
}
