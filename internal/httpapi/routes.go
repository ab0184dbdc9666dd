package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
)

// The names that the server and the client share.
const (
	groupsPath  = "/v1/groups"
	membersPath = "/v1/members"
	backupPath  = "/v1/backup"
	eventsPath  = "/v1/events"
	readyPath   = "/readyz"

	keyHeader        = "Idempotency-Key"
	timeoutParam     = "timeout"
	consistencyParam = "consistency"
	entityParam      = "entity"
	expectParam      = "expect"
	correlationParam = "correlation"
	prefixParam      = "prefix"
	afterParam       = "after"
)

type api struct {
	node     *troupe.Node
	stopping context.Context
	logger   *slog.Logger
}

// route is one path of the API.
type route struct {
	methods, params []string
	// serve returns an error only if it has written nothing.
	serve func(http.ResponseWriter, *http.Request, params) error
}

func (a api) routes() http.Handler {
	get, post := []string{http.MethodGet, http.MethodHead}, []string{http.MethodPost}

	// The patterns name no methods, or the mux would refuse a wrong one in plain text.
	mux := http.NewServeMux()
	mux.Handle(groupsPath+"/{group}/write/{op}", route{post, []string{timeoutParam, entityParam, expectParam, correlationParam}, a.write})
	mux.Handle(groupsPath+"/{group}/read/{op}", route{post, []string{consistencyParam, timeoutParam, entityParam}, a.read})
	mux.Handle(groupsPath+"/{group}/watch", route{[]string{http.MethodGet}, []string{prefixParam, afterParam}, a.watch})
	mux.Handle(groupsPath, route{get, nil, a.groups})
	mux.Handle(eventsPath, route{[]string{http.MethodGet}, nil, a.events})
	mux.Handle(backupPath, route{post, nil, a.backup})
	mux.Handle("/healthz", route{get, nil, health})
	mux.Handle(readyPath, route{get, nil, a.ready})
	mux.Handle("/metrics", route{get, nil, metrics(a.node)})
	a.mountAdmin(mux)
	mux.HandleFunc("/", noRoute)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The mux would redirect a path with an empty name in it to another route.
		if p := r.URL.EscapedPath(); !path.IsAbs(p) || p != path.Clean(p) {
			noRoute(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (rt route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !slices.Contains(rt.methods, r.Method) {
		w.Header().Set("Allow", strings.Join(rt.methods, ", "))
		fail(w, processors.Invalid.Errorf("%.200q takes %s, not %.20s", r.URL.Path, rt.methods[0], r.Method))
		return
	}
	given, err := parseParams(r.URL.RawQuery, rt.params)
	if err == nil {
		err = rt.serve(w, r, given)
	}
	if err != nil {
		fail(w, err)
	}
}

func noRoute(w http.ResponseWriter, r *http.Request) {
	fail(w, processors.NotFound.Errorf("there is no route %.200q; calls go to %s/GROUP/write/OP and %[2]s/GROUP/read/OP", r.URL.Path, groupsPath))
}
