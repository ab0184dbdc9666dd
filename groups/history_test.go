package groups

import (
	"errors"
	"testing"

	"github.com/troupe/troupe/processors"
)

func TestAQuietPrefixIsNeitherWokenNorLeftBehind(t *testing.T) {
	h := &history{limit: 200}
	change := func(key string) {
		h.note(key, []byte("1"))
		h.commit(processors.Position{Epoch: 1, Index: h.at.Index + 1}, false)
	}
	change("noise")
	cursor, unwatched := h.at, h.at
	_, b, _ := h.next("quiet/", &cursor, cursor, 1, true)
	for range 10 {
		change("quiet")
	}
	if isClosed(b.rung) {
		t.Fatal("the bell has rung for another key")
	}
	change("quiet/a")
	<-b.rung
	if records, _, err := h.next("quiet/", &cursor, b.quiet, 1, true); err != nil || len(records) != 1 || cursor.Index != 12 {
		t.Errorf("got %v, %v, at %v", records, err, cursor)
	}
	if _, _, err := h.next("quiet/", &unwatched, unwatched, 1, true); !errors.Is(err, processors.ErrCompacted) {
		t.Errorf("a watcher that was not waiting got %v", err)
	}
	if len(h.bells.byPrefix)+len(h.bells.lengths) > 0 {
		t.Errorf("bells are left: %+v", h.bells)
	}
}
