package httpapi

import (
	"context"
	"errors"
	"iter"
	"net/http"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/processors"
)

// watchLine is a page of a watch, or the error that ends it.
type watchLine struct {
	processors.Changes
	Error *processors.Error `json:"error"`
}

// watch ends at any failure, so that its client can go on through another node.
func (a api) watch(w http.ResponseWriter, r *http.Request, p params) error {
	ctx, stop := a.streaming(w, r)
	defer stop()
	watch := processors.Watch{Prefix: p.prefix, After: p.after}
	for begun := false; ; begun = true {
		page, err := a.node.Poll(ctx, r.PathValue("group"), watch)
		line, err := actors.EncodePage(page, err)
		if cause := context.Cause(ctx); errors.Is(cause, processors.Unauthorized) {
			err = cause
		}
		switch {
		case err != nil && !begun:
			return err
		case err != nil:
			line = jsonLine(map[string]*processors.Error{"error": processors.AsError(err, processors.Unavailable)})
		default:
			line = append(line, '\n')
		}
		setContentType(w, "application/x-ndjson")
		finishWithin(w, replyTimeout)
		_, _ = w.Write(line) // Flush reports a failure.
		if http.NewResponseController(w).Flush() != nil || err != nil || ctx.Err() != nil {
			return nil // The client has been told, or has gone.
		}
		watch.After = &page.Next
	}
}

// Watch yields a group's changes until ctx ends. If the stream ends first, it yields an error.
func (c *Client) Watch(ctx context.Context, group string, w processors.Watch) iter.Seq2[processors.Changes, error] {
	return func(yield func(processors.Changes, error) bool) {
		if err := processors.CheckName("group", group); err != nil {
			yield(processors.Changes{}, err)
			return
		}
		r := c.request(http.MethodGet, groupsPath+"/"+group+"/watch")
		r.URL.RawQuery = params{prefix: w.Prefix, after: w.After}.encode()
		for line, err := range lines[watchLine](ctx, c, r, "changes") {
			if line.Error != nil {
				err = line.Error
			}
			if !yield(line.Changes, err) || err != nil {
				return
			}
		}
	}
}
