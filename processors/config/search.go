package config

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/troupe/troupe/processors"
)

// The number of configs on a page.
const (
	DefaultLimit = 100
	MaxLimit     = 10_000
)

// pageRoom leaves enough of an answer for the total and the longest cursor.
const pageRoom = processors.MaxAnswer - 4<<10

// SearchRequest is the payload of [Search]. Every field is optional.
type SearchRequest struct {
	Filter
	WithContent bool `json:"withContent,omitzero"`
	// Limit is the most configs to return; 0 means [DefaultLimit].
	Limit int `json:"limit,omitzero"`
	// After is the Next of the page before.
	After string `json:"after,omitzero"`
	// Page asks for a page by its number, from 1, and for the total. Unlike After,
	// it has every match visited.
	Page int `json:"page,omitzero"`
}

// Validate refuses paging that makes no sense.
func (r SearchRequest) Validate() error {
	switch {
	case r.Limit < 0 || r.Limit > MaxLimit:
		return fmt.Errorf(`field "limit" is %d; it must be 1 to %d`, r.Limit, MaxLimit)
	case r.Page < 0:
		return fmt.Errorf(`field "page" is %d; pages start at 1`, r.Page)
	case r.Page > 0 && r.After != "":
		return errors.New(`give either "page" or "after"`)
	case r.After != "":
		if _, err := ParseWatchKey(r.After); err != nil {
			return fmt.Errorf(`field "after" must be the "next" of a page: %w`, err)
		}
	}
	return r.Filter.Validate()
}

// SearchResult is the result of [Search].
type SearchResult struct {
	// Configs are in the byte order of their watch keys. They stop short of the
	// limit if more would not fit in an answer, even on a numbered page.
	Configs []Config `json:"configs"`
	// Next is set if more configs match: ask again with it as After.
	Next string `json:"next,omitzero"`
	// Total counts the matches on all pages, if the request had a Page.
	Total int `json:"total,omitzero"`
}

// ExportRequest is the payload of [Export]. Its fields are those of a [SearchRequest].
type ExportRequest struct {
	Filter
	Limit int    `json:"limit,omitzero"`
	After string `json:"after,omitzero"`
}

func (r ExportRequest) asSearch() SearchRequest {
	return SearchRequest{Filter: r.Filter, WithContent: true, Limit: r.Limit, After: r.After}
}

// Validate refuses paging that makes no sense.
func (r ExportRequest) Validate() error { return r.asSearch().Validate() }

// ExportResult is the result of [Export].
type ExportResult struct {
	Documents []Document `json:"documents"`
	// Next is set if more configs match: ask again with it as After.
	Next string `json:"next,omitzero"`
}

// matching visits only the keys that agree with the filter up to its first wildcard.
func (s *store) matching(f Filter, after string) iter.Seq[Config] {
	prefix, _, wild := strings.Cut(WatchKey(f.keyPattern()), wildcard)
	return func(yield func(Config) bool) {
		for key, config := range s.Configs.Range(prefix, after) {
			if !wild && key != prefix || key != after && f.accepts(config.Document) && !yield(config) {
				return
			}
		}
	}
}

func (s *store) search(r SearchRequest) (SearchResult, error) {
	page := SearchResult{Configs: []Config{}}
	limit, room := cmp.Or(r.Limit, DefaultLimit), pageRoom
	for config := range s.matching(r.Filter, r.After) {
		if r.Page > 0 {
			number := page.Total/limit + 1
			if page.Total++; number < r.Page || page.Next != "" {
				continue
			}
		}
		if !r.WithContent {
			config.Content = ""
		}
		if room -= encodedSize(config); room >= 0 && len(page.Configs) < limit {
			page.Configs = append(page.Configs, config)
			continue
		}
		// A config came in one payload, so the page has had room for at least one.
		if page.Next = WatchKey(page.Configs[len(page.Configs)-1].Key); r.Page == 0 {
			break
		}
	}
	return page, nil
}

func (s *store) export(r ExportRequest) (ExportResult, error) {
	page, err := s.search(r.asSearch())
	documents := make([]Document, len(page.Configs))
	for i, config := range page.Configs {
		documents[i] = config.Document
	}
	return ExportResult{documents, page.Next}, err
}
