package config

import (
	"fmt"
	"iter"

	"github.com/troupe/troupe/processors"
)

// revisions yields all that is kept of a config, newest first.
func (s *store) revisions(k Key) iter.Seq[Config] {
	return func(yield func(Config) bool) {
		if present, found := s.Configs.Get(WatchKey(k)); found && !yield(present) {
			return
		}
		for _, past := range s.Past.of(k) {
			if !yield(past.Config) {
				return
			}
		}
	}
}

// newestUpTo finds a config's last revision that is not above limit.
func (s *store) newestUpTo(k Key, limit uint64) GetResult {
	for config := range s.revisions(k) {
		if config.Revision <= limit {
			return GetResult{true, config}
		}
	}
	return GetResult{}
}

// history needs no pages: without content, [MaxRevisions] fit in an answer.
func (s *store) history(k Key) (HistoryResult, error) {
	list := []Config{}
	for config := range s.revisions(k) {
		config.Content = ""
		list = append(list, config)
	}
	return HistoryResult{list}, nil
}

func (s *store) revision(r RevisionRequest) (GetResult, error) {
	if nearest := s.newestUpTo(r.Key, r.Revision); nearest.Config.Revision == r.Revision {
		return nearest, nil
	}
	return GetResult{}, nil
}

func (s *store) previous(r PreviousRequest) (GetResult, error) {
	if r.Revision == 0 {
		r.Revision = s.newestUpTo(r.Key, s.Latest).Config.Revision
	}
	return s.newestUpTo(r.Key, max(r.Revision, 1)-1), nil
}

func (s *store) rollback(e processors.Entry, r RollbackRequest) (Stamp, error) {
	target, _ := s.revision(RevisionRequest{r.Key, r.Revision})
	if !target.Found {
		return Stamp{}, fmt.Errorf("%w: %d is not in the history of %s", ErrNoRevision, r.Revision, WatchKey(r.Key))
	}
	return s.publish(e, PublishRequest{Document: target.Config.Document, Author: r.Author})
}
