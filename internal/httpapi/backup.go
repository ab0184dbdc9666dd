package httpapi

import (
	"context"
	"io"
	"net/http"

	"github.com/troupe/troupe/processors"
)

func (a api) backup(w http.ResponseWriter, r *http.Request, _ params) error {
	// A body that is left unread would leave the request's own time limit running.
	if _, err := decodeBody[nothing](w, r); err != nil {
		return err
	}
	ctx, stop := a.streaming(w, r)
	defer stop()
	out := &download{ResponseWriter: w, ctx: ctx}
	_, err := a.node.Admin().Backup(ctx, out, nil)
	if err != nil && out.begun {
		a.logger.Warn("a backup was cut off", "error", err)
		panic(http.ErrAbortHandler) // The status is sent, so only a broken connection can tell the client.
	}
	return err
}

// download is an answer that may take any time, so long as it moves and ctx lasts.
type download struct {
	http.ResponseWriter
	ctx   context.Context
	begun bool
}

func (d *download) Write(data []byte) (int, error) {
	if d.ctx.Err() != nil {
		return 0, context.Cause(d.ctx)
	}
	if !d.begun {
		d.begun = true
		setContentType(d.ResponseWriter, "application/octet-stream")
	}
	finishWithin(d.ResponseWriter, replyTimeout)
	return d.ResponseWriter.Write(data)
}

// Backup copies a backup to w, and does not verify it.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	body, err := c.open(ctx, c.request(http.MethodPost, backupPath))
	if err != nil {
		return c.orUnavailable(err)
	}
	defer body.Close()
	if _, err := io.Copy(w, body); err != nil {
		return processors.Unavailable.Errorf("the backup from %s was cut off: %v", c.server.Host, err)
	}
	return nil
}
