package groups

import (
	"errors"
	"fmt"
	"sync"
	"testing"
)

func TestBallotsThatWaitTogetherShareOneWrite(t *testing.T) {
	const groups = 100
	writes, results := make(chan int), make(chan error)
	box := &ballotBox{write: func(all map[string]ballot) error {
		writes <- len(all)
		return <-results
	}}
	var voting sync.WaitGroup
	voting.Go(func() {
		if box.put("failed", ballot{Term: 7}) == nil {
			t.Error("a ballot that was not written counts as stored")
		}
	})
	await(t, writes)
	for i := range groups {
		voting.Go(func() {
			if err := box.put(fmt.Sprint(i), ballot{Term: 7}); err != nil {
				t.Error(err)
			}
		})
	}
	(&rig{T: t}).eventually("all are waiting", func() bool {
		box.mu.Lock()
		defer box.mu.Unlock()
		return box.next != nil && len(box.next.changes) == groups
	})
	results <- errors.New("no space left")
	if size := await(t, writes); size != groups || box.get("0").Term != firstTerm {
		t.Errorf("the second write holds %d ballots, and before it ends one reads %+v", size, box.get("0"))
	}
	results <- nil
	voting.Wait()
	if stored, failed := box.get("0"), box.get("failed"); stored.Term != 7 || failed.Term != firstTerm {
		t.Errorf("stored %+v, failed %+v", stored, failed)
	}
}
