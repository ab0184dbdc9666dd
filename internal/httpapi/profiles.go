package httpapi

import (
	"net/http"
	"net/http/pprof"
	runtime "runtime/pprof"

	"github.com/troupe/troupe/processors"
)

// profile serves all of package pprof but the command line, which may hold a password.
func (a api) profile(w http.ResponseWriter, r *http.Request, _ params) error {
	var serve http.Handler
	switch name := r.PathValue("profile"); {
	case name == "profile":
		serve = http.HandlerFunc(pprof.Profile)
	case name == "trace":
		serve = http.HandlerFunc(pprof.Trace)
	case runtime.Lookup(name) != nil:
		serve = pprof.Handler(name)
	default:
		return processors.NotFound.Errorf("there is no profile %.80q; there are profile, trace, heap, allocs, goroutine, block, mutex and threadcreate", name)
	}
	ctx, stop := a.streaming(w, r)
	defer stop()
	serve.ServeHTTP(&download{ResponseWriter: w, ctx: ctx, begun: true}, r.WithContext(ctx))
	return nil
}
