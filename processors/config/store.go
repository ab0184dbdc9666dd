package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/troupe/troupe/processors"
)

type store struct {
	// Configs holds the present revisions, by watch key.
	Configs processors.Table[Config] `json:"configs"`
	Past    archive                  `json:"past"`
	// Latest is the highest revision that was ever given.
	Latest uint64 `json:"latest"`
}

func (s *store) NextWake() (time.Duration, bool) { return s.Past.nextExpiry() }

func (s *store) Wake(e processors.Entry) error {
	s.Past.expire(e.Elapsed)
	return nil
}

// set makes a new revision. It is the one way in for content.
func (s *store) set(e processors.Entry, r PublishRequest) Config {
	s.Latest++
	r.Key = r.WithDefaults()
	next := Config{
		Document: r.Document, Stamp: Stamp{r.Content.MD5(), s.Latest}, ID: s.Latest, Size: len(r.Content),
		Action: Created, Author: r.Author, Created: e.Time, Modified: e.Time,
	}
	key := WatchKey(r.Key)
	if old, found := s.Configs.Get(key); found {
		next.ID, next.Created, next.Action = old.ID, old.Created, Updated
		if r.Merge {
			next.Document = r.over(old.Document)
		}
		s.Past.add(old, e.Elapsed)
	}
	s.Configs.Set(key, next)
	processors.Record(e, key, next.Stamp)
	return next
}

func (s *store) publish(e processors.Entry, r PublishRequest) (Stamp, error) {
	return s.set(e, r).Stamp, nil
}

func (s *store) compareAndSet(e processors.Entry, r CASRequest) (Stamp, error) {
	key := WatchKey(r.Key)
	if old, found := s.Configs.Get(key); (found || !r.OrCreate) && !strings.EqualFold(old.MD5, r.MD5) {
		return Stamp{}, fmt.Errorf("%w: expected %s at %s, and found %s", ErrMD5Mismatch, cmp.Or(r.MD5, "no config"), key, cmp.Or(old.MD5, "no config"))
	}
	return s.publish(e, r.PublishRequest)
}

func (s *store) delete(e processors.Entry, r DeleteRequest) (DeleteResult, error) {
	key := WatchKey(r.Key)
	old, found := s.Configs.Get(key)
	if !found {
		return DeleteResult{}, nil
	}
	s.Latest++
	deletion := old
	deletion.Revision, deletion.Action, deletion.Author, deletion.Modified = s.Latest, Deleted, r.Author, e.Time
	s.Past.add(old, e.Elapsed)
	s.Past.add(deletion, e.Elapsed)
	s.Configs.Delete(key)
	e.Record(key, nil)
	return DeleteResult{Found: true}, nil
}

func (s *store) get(k Key) (GetResult, error) {
	config, found := s.Configs.Get(WatchKey(k))
	return GetResult{found, config}, nil
}

func (s *store) md5s(r MD5sRequest) (MD5sResult, error) {
	sums := make([]string, len(r.Keys))
	for i, k := range r.Keys {
		config, _ := s.Configs.Get(WatchKey(k))
		sums[i] = config.MD5
	}
	return MD5sResult{sums}, nil
}
