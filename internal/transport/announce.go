package transport

import (
	"context"
	"errors"
)

// Announce sets what peers get when they ask this node for key.
func (t *Transport) Announce(key, value string) { t.announced.Store(key, value) }

// Announced asks a peer for what it has announced under key.
func (t *Transport) Announced(ctx context.Context, peer, key string) (string, error) {
	value, err := t.Ask(ctx, peer, Message{Kind: announcement, Body: []byte(key)})
	return string(value), err
}

func (t *Transport) serveAnnouncement(r Request) {
	if value, ok := t.announced.Load(string(r.Body)); ok {
		r.Reply([]byte(value.(string)))
	} else {
		r.Fail(errors.New("nothing is announced under that key"))
	}
}
