package config_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/troupe/troupe/processors/config"
)

// largest has every field at its limit, in the characters that take the most JSON.
func largest(dataID rune, filler string) config.PublishRequest {
	name := func(length int) string { return strings.Repeat("𝄞", length) }
	text := func(length int) string { return strings.Repeat("\x00", length) }
	label := text(config.MaxLabel)
	return config.PublishRequest{
		Document: config.Document{
			Key:     config.Key{Namespace: name(config.MaxNamespace), Group: name(config.MaxGroup), DataID: name(config.MaxDataID-1) + string(dataID)},
			Content: config.Content(strings.Repeat(filler, config.MaxContent/len(filler))),
			Type:    label, App: label, Tags: slices.Repeat([]string{label}, config.MaxTags),
			Description: text(config.MaxDescription), EncryptedDataKey: text(config.MaxEncryptedDataKey),
		},
		Author: config.Author{User: label, IP: label},
	}
}

func TestTheLargestConfigFitsWhateverItsBytes(t *testing.T) {
	for _, filler := range []string{"a", `aaa"`, "\x00", "\xff"} {
		r, want := start(t), largest('a', filler)
		write(r, config.CAS, config.CASRequest{PublishRequest: want, MD5: want.User, OrCreate: true})
		write(r, config.Import, config.ImportRequest{Documents: []config.Document{want.Document}, Author: want.Author, Policy: config.Overwrite})
		if read(r, config.Get, want.Key).Config.Content != want.Content {
			t.Errorf("%q came back changed", filler)
		}
	}
}

func TestAPageEndsBeforeTheAnswerIsTooLarge(t *testing.T) {
	const count = 10
	r := start(t)
	for i := range count {
		write(r, config.Publish, largest('a'+rune(i), "\xff"))
	}
	request := config.SearchRequest{Filter: config.Filter{Namespace: "*"}, WithContent: true, Page: 1}
	first := read(r, config.Search, request)
	request.Page, request.After = 0, first.Next
	rest := read(r, config.Search, request)
	same(t, []int{first.Total, len(first.Configs), len(rest.Configs), len(rest.Next)}, []int{count, 8, 2, 0})

	request.Page, request.After = math.MaxInt, ""
	same(t, read(r, config.Search, request), config.SearchResult{Configs: []config.Config{}, Total: count})
}

func TestABusyConfigCrowdsOutOnlyItsOwnHistory(t *testing.T) {
	r, busy := start(t), largest('a', "a")
	r.publish("quiet", "1")
	r.publish("quiet", "2")
	busy.Content = "1"
	for range config.MaxRevisions + 3 {
		write(r, config.Publish, busy)
	}
	kept := read(r, config.History, busy.Key).Revisions
	same(t, []int{len(kept), int(kept[len(kept)-1].Revision), len(r.history("quiet"))}, []int{config.MaxRevisions + 1, 5, 2})
}

func TestHistoryIsBoundedInBytes(t *testing.T) {
	r, content := start(t), config.Content(strings.Repeat("a", config.MaxContent))
	for _, dataID := range []string{"first", "second"} {
		again := config.RollbackRequest{Key: config.Key{DataID: dataID}, Revision: r.publish(dataID, content).Revision}
		for range config.MaxRevisions {
			again.Revision = write(r, config.Rollback, again).Revision
		}
	}
	first, second := len(r.history("first"))-1, len(r.history("second"))-1
	if fit := config.MaxHistoryBytes / config.MaxContent; second != config.MaxRevisions || first+second > fit || first+second < fit-1 {
		t.Errorf("%d and %d past revisions are kept, where %d fit", first, second, fit)
	}
}

func numbered(count int, content config.Content) []config.Document {
	documents := make([]config.Document, count)
	for i := range documents {
		documents[i] = config.Document{Key: config.Key{DataID: fmt.Sprint(i)}, Content: content}
	}
	return documents
}

func TestHistoryExpiresInSteps(t *testing.T) {
	r := start(t)
	for range 2 {
		write(r, config.Import, config.ImportRequest{Documents: numbered(config.MaxImport, "a"), Policy: config.Overwrite})
	}
	r.entry.Elapsed = config.HistoryWindow - 1
	same(t, []int{r.wake(), len(r.history("999"))}, []int{0, 2})
	r.entry.Elapsed++
	same(t, []int{r.wake(), len(r.history("999"))}, []int{4, 1})
}

func TestSplitMakesCommandsThatFit(t *testing.T) {
	for _, documents := range [][]config.Document{numbered(2*config.MaxImport+1, "a"), numbered(21, config.Content(strings.Repeat("\xff", 75<<10)))} {
		r, parts := start(t), config.ImportRequest{Documents: documents, Author: largest('a', "a").Author}.Split()
		var all []config.Document
		for _, part := range parts {
			write(r, config.Import, part)
			all = append(all, part.Documents...)
		}
		same(t, len(parts), 3)
		same(t, all, documents)
	}
}
