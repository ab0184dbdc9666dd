package httpapi

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/processors"
)

// surplusGrace is how long a connection past the limit has to ask, and be told.
const surplusGrace = time.Second

// crowd limits a server's connections. One too many gets an answer, where a
// listener that stopped accepting would leave it to time out.
type crowd struct {
	limit int64
	open  atomic.Int64
}

type surplusKey struct{}

func (c *crowd) enter(ctx context.Context, conn net.Conn) context.Context {
	if c.open.Add(1) <= c.limit {
		return ctx
	}
	time.AfterFunc(surplusGrace, func() { _ = conn.Close() })
	return context.WithValue(ctx, surplusKey{}, true)
}

func (c *crowd) track(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		c.open.Add(-1)
	}
}

func (c *crowd) refuseSurplus(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(surplusKey{}) == nil {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		fail(w, processors.Overloaded.Errorf("this port already has %d connections", c.limit))
	})
}
