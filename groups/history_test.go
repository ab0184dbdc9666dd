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
		h.commit(h.at+1, false)
	}
	change("noise")
	waiting, absent := cursor{h, "quiet/", h.at}, cursor{h, "quiet/", h.at}
	_, b, _ := waiting.next()
	for range 10 {
		change("quiet")
	}
	if isClosed(b.rung) {
		t.Fatal("the bell has rung for another key")
	}
	change("quiet/a")
	if !waiting.leave(b) {
		t.Fatal("the bell has not rung")
	}
	if records, _, err := waiting.next(); err != nil || len(records) != 1 || waiting.index != 12 {
		t.Errorf("got %v, %v, at %v", records, err, waiting.index)
	}
	if _, _, err := absent.next(); !errors.Is(err, processors.ErrCompacted) {
		t.Errorf("a watcher that was not waiting got %v", err)
	}
	if len(h.bells.byPrefix)+len(h.bells.lengths) > 0 {
		t.Errorf("bells are left: %+v", h.bells)
	}
}
