package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/console"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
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
	pattern         string
	role            security.Role
	methods, params []string
	// serve returns an error only if it has written nothing.
	serve func(http.ResponseWriter, *http.Request, params) error
}

func (a api) table() []route {
	look, stream, post := []string{http.MethodGet, http.MethodHead}, []string{http.MethodGet}, []string{http.MethodPost}
	return append(a.maintenance(), []route{
		{groupPath + "/write/{op}", security.Write, post, []string{timeoutParam, entityParam, expectParam, correlationParam}, a.write},
		{groupPath + "/read/{op}", security.Read, post, []string{consistencyParam, timeoutParam, entityParam}, a.read},
		{groupPath + "/watch", security.Read, stream, []string{prefixParam, afterParam}, a.watch},
		{groupsPath, security.Read, look, nil, a.groups},
		{eventsPath, security.Read, stream, nil, a.events},
		{backupPath, security.Admin, post, nil, a.backup},
		{"/healthz", anyone, look, nil, health},
		{readyPath, anyone, look, nil, a.ready},
		{"/openapi.json", anyone, look, nil, describe},
		{"/metrics", security.Read, look, nil, metrics(a.node)},
		{"/debug/pprof/{profile}", security.Admin, stream, []string{"seconds", "debug", "gc"}, a.profile},
	}...)
}

func (a api) routes() http.Handler {
	// The patterns name no methods, or the mux would refuse a wrong one in plain text.
	mux := http.NewServeMux()
	for _, rt := range a.table() {
		mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := a.serve(rt, w, r); err != nil {
				fail(w, err)
			}
		})
	}
	mux.Handle(console.Path, console.Handler())
	mux.Handle("GET /{$}", http.RedirectHandler(console.Path, http.StatusFound))
	mux.HandleFunc("/", noRoute)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The mux would redirect a path with an empty name in it to another route.
		if p := r.URL.EscapedPath(); !path.IsAbs(p) || p != path.Clean(p) && p != console.Path {
			noRoute(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (a api) serve(rt route, w http.ResponseWriter, r *http.Request) error {
	if err := a.authorize(r, rt.role); err != nil {
		return err
	}
	if !slices.Contains(rt.methods, r.Method) {
		w.Header().Set("Allow", strings.Join(rt.methods, ", "))
		return processors.Invalid.Errorf("%.200q takes %s, not %.20s", r.URL.Path, rt.methods[0], r.Method)
	}
	given, err := parseParams(r.URL.RawQuery, rt.params)
	if err != nil {
		return err
	}
	return rt.serve(w, r, given)
}

func noRoute(w http.ResponseWriter, r *http.Request) {
	fail(w, processors.NotFound.Errorf("there is no route %.200q; calls go to %s/GROUP/write/OP and %[2]s/GROUP/read/OP", r.URL.Path, groupsPath))
}
