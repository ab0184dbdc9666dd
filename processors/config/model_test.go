package config_test

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

func TestAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{replica: start(t), watched: map[config.Key]string{}}
		m.replica.entry.Time = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		m.replica.entry.OnChange = m.watch
		t.Repeat(rapid.StateMachineActions(m))
	})
}

// model is a list of every change, from which each answer is worked out afresh.
type model struct {
	replica *replica
	changes []change
	watched map[config.Key]string
}

type change struct {
	config.Config
	at time.Duration
}

func pick[V any](t *rapid.T, choices ...V) V { return rapid.SampledFrom(choices).Draw(t, "choice") }

// Some names are prefixes of others, and some look like the escapes of others.
func drawKey(t *rapid.T) config.Key {
	return config.Key{Namespace: pick(t, "", "public", "pub"), Group: pick(t, "", "a/b"), DataID: pick(t, "a", "a/a", "a%2Fa")}
}

func drawContent(t *rapid.T) config.Content { return pick[config.Content](t, "a=1", "aa", "\xff\x00") }

func drawPublication(t *rapid.T) config.PublishRequest {
	return config.PublishRequest{
		Document: config.Document{
			Key: drawKey(t), Content: drawContent(t), Type: pick(t, "", "yaml"), App: pick(t, "", "shop"), Description: pick(t, "", "why"),
			Tags: pick(t, nil, []string{"blue"}, []string{"red", "green"}), EncryptedDataKey: pick(t, "", "key"),
		},
		Author: config.Author{User: pick(t, "ada", "bob")}, Merge: pick(t, false, true),
	}
}

func (m *model) watch(text string, value []byte) {
	key, err := config.ParseWatchKey(text)
	if err != nil {
		m.replica.t.Fatal(err)
	}
	if m.watched[key] = string(value); value == nil {
		delete(m.watched, key)
	}
}

func (m *model) present() map[config.Key]config.Config {
	all := map[config.Key]config.Config{}
	for _, c := range m.changes {
		if all[c.Key] = c.Config; c.Action == config.Deleted {
			delete(all, c.Key)
		}
	}
	return all
}

// kept lists a config's revisions, newest first.
func (m *model) kept(k config.Key) (kept []config.Config) {
	replaced := m.replica.entry.Elapsed
	for _, c := range slices.Backward(m.changes) {
		if c.Key != k.WithDefaults() {
			continue
		}
		if c.Action == config.Deleted {
			replaced = c.at
		}
		if m.replica.entry.Elapsed < replaced+config.HistoryWindow {
			kept = append(kept, c.Config)
		}
		replaced = c.at
	}
	return kept
}

func (m *model) find(k config.Key, wanted func(config.Config) bool) config.GetResult {
	kept := m.kept(k)
	if i := slices.IndexFunc(kept, wanted); i >= 0 {
		return config.GetResult{Found: true, Config: kept[i]}
	}
	return config.GetResult{}
}

func (m *model) record(c config.Config, action config.Action, author config.Author) config.Config {
	c.Revision, c.Action, c.Author, c.Modified = uint64(len(m.changes)+1), action, author, m.replica.entry.Time
	c.ID = cmp.Or(c.ID, c.Revision)
	m.changes = append(m.changes, change{c, m.replica.entry.Elapsed})
	return c
}

func (m *model) set(r config.PublishRequest) config.Config {
	d, action := r.Document, config.Updated
	d.Key = d.WithDefaults()
	c, found := m.present()[d.Key]
	if !found {
		c.Created, action = m.replica.entry.Time, config.Created
	}
	if r.Merge {
		d.Type, d.App, d.Description = cmp.Or(d.Type, c.Type), cmp.Or(d.App, c.App), cmp.Or(d.Description, c.Description)
		if d.Tags == nil {
			d.Tags = c.Tags
		}
	}
	c.Document, c.MD5, c.Size = d, d.Content.MD5(), len(d.Content)
	return m.record(c, action, r.Author)
}

func (m *model) drawRevision(t *rapid.T) (config.Key, uint64) {
	if len(m.changes) == 0 {
		return drawKey(t), 1
	}
	c := pick(t, m.changes...)
	return pick(t, c.Key, c.Key, drawKey(t)), c.Revision
}

func (m *model) Publish(t *rapid.T) {
	r := drawPublication(t)
	same(t, write(m.replica, config.Publish, r), m.set(r).Stamp)
}

func (m *model) CAS(t *rapid.T) {
	r := config.CASRequest{PublishRequest: drawPublication(t), MD5: pick(t, "", drawContent(t).MD5()), OrCreate: pick(t, false, true)}
	got, err := try(m.replica, config.CAS, r)
	old, found := m.present()[r.WithDefaults()]
	if old.MD5 == r.MD5 || !found && r.OrCreate {
		same(t, got, m.set(r.PublishRequest).Stamp)
	} else if !errors.Is(err, config.ErrMD5Mismatch) {
		t.Fatalf("got %v", err)
	}
}

func (m *model) Delete(t *rapid.T) {
	key, _ := m.drawRevision(t)
	r := config.DeleteRequest{Key: key, Author: config.Author{IP: "::1"}}
	old, found := m.present()[key.WithDefaults()]
	if same(t, write(m.replica, config.Delete, r).Found, found); found {
		m.record(old, config.Deleted, r.Author)
	}
}

func (m *model) Rollback(t *rapid.T) {
	r := config.RollbackRequest{Author: config.Author{User: "eve"}}
	r.Key, r.Revision = m.drawRevision(t)
	got, err := try(m.replica, config.Rollback, r)
	if target := m.find(r.Key, func(c config.Config) bool { return c.Revision == r.Revision }); target.Found {
		same(t, got, m.set(config.PublishRequest{Document: target.Config.Document, Author: r.Author}).Stamp)
	} else if !errors.Is(err, config.ErrNoRevision) {
		t.Fatalf("got %v", err)
	}
}

func (m *model) Import(t *rapid.T) {
	document := rapid.Custom(func(t *rapid.T) config.Document { return drawPublication(t).Document })
	r := config.ImportRequest{
		Documents: rapid.SliceOfNDistinct(document, 1, 3, config.Document.WithDefaults).Draw(t, "documents"),
		Policy:    pick(t, "", config.Abort, config.Skip, config.Overwrite), Merge: pick(t, false, true),
	}
	got, err := try(m.replica, config.Import, r)
	exists := func(d config.Document) bool { return m.present()[d.WithDefaults()].ID != 0 }
	if cmp.Or(r.Policy, config.Abort) == config.Abort && slices.ContainsFunc(r.Documents, exists) {
		same(t, errors.Is(err, config.ErrExists), true)
		return
	}
	var want []config.Action
	for _, d := range r.Documents {
		if r.Policy == config.Skip && exists(d) {
			want = append(want, config.Skipped)
		} else {
			want = append(want, m.set(config.PublishRequest{Document: d, Merge: r.Merge}).Action)
		}
	}
	same(t, got.Actions, want)
}

// Wait moves the wall clock on its own, since expiry must not depend on it.
func (m *model) Wait(t *rapid.T) {
	m.replica.entry.Elapsed += pick(t, 1, config.HistoryWindow/2-1, config.HistoryWindow/2)
	m.replica.entry.Time = m.replica.entry.Time.Add(pick(t, -time.Hour, 2*config.HistoryWindow))
	m.replica.wake()
}

func (m *model) LookBack(t *rapid.T) {
	key, revision := m.drawRevision(t)
	listed, beforeNewest := []config.Config{}, config.GetResult{}
	for i, c := range m.kept(key) {
		if i == 1 {
			beforeNewest = config.GetResult{Found: true, Config: c}
		}
		c.Content = ""
		listed = append(listed, c)
	}
	same(t, read(m.replica, config.History, key).Revisions, listed)
	same(t, read(m.replica, config.Previous, config.PreviousRequest{Key: key}), beforeNewest)
	same(t, read(m.replica, config.Previous, config.PreviousRequest{Key: key, Revision: revision}), m.find(key, func(c config.Config) bool { return c.Revision < revision }))
	same(t, read(m.replica, config.Revision, config.RevisionRequest{Key: key, Revision: revision}), m.find(key, func(c config.Config) bool { return c.Revision == revision }))
}

func (m *model) Get(t *rapid.T) {
	a, b := drawKey(t), drawKey(t)
	want, found := m.present()[a.WithDefaults()]
	same(t, read(m.replica, config.Get, a), config.GetResult{Found: found, Config: want})
	same(t, read(m.replica, config.MD5s, config.MD5sRequest{Keys: []config.Key{a, b}}).MD5s, []string{want.MD5, m.present()[b.WithDefaults()].MD5})
}

func like(pattern, text string) bool {
	return pattern == "" || regexp.MustCompile("^(?s)"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$").MatchString(text)
}

func (m *model) matching(f config.Filter) []config.Config {
	all := slices.SortedFunc(maps.Values(m.present()), func(a, b config.Config) int { return cmp.Compare(config.WatchKey(a.Key), config.WatchKey(b.Key)) })
	return slices.DeleteFunc(all, func(c config.Config) bool {
		return !like(cmp.Or(f.Namespace, "public"), c.Namespace) || !like(f.Group, c.Group) || !like(f.DataID, c.DataID) ||
			!like(f.Type, cmp.Or(c.Type, "text")) || !like(f.App, c.App) || !like(f.Content, string(c.Content)) ||
			f.Tags != nil && !slices.Contains(c.Tags, f.Tags[0]) && !slices.Contains(c.Tags, f.Tags[1])
	})
}

func (m *model) Search(t *rapid.T) {
	f := config.Filter{Namespace: pick(t, "*", "", "pub", "pub*"), Group: pick(t, "", "a/b", "*_*"), DataID: pick(t, "", "a", "a/*", "a*a", "*%*")}
	switch pick(t, "key", "content", "labels", "tags") {
	case "content":
		f.Content = pick(t, "a", "a=1", "a*", "*a*a*", "**1")
	case "labels":
		f.Type, f.App = pick(t, "", "yaml", "text"), pick(t, "", "sh*")
	case "tags":
		f.Tags = []string{"blue", "green"}
	}
	want, limit := m.matching(f), pick(t, 1, 2, 5)
	for page, after := 1, ""; page == 1 || after != ""; page++ {
		first := (page - 1) * limit
		wanted := append([]config.Config{}, want[first:min(first+limit, len(want))]...)
		got := read(m.replica, config.Search, config.SearchRequest{Filter: f, WithContent: true, Limit: limit, After: after})
		same(t, got.Configs, wanted)
		same(t, got.Next != "", first+limit < len(want))

		documents := []config.Document{}
		for i, c := range wanted {
			documents, wanted[i].Content = append(documents, c.Document), ""
		}
		same(t, read(m.replica, config.Export, config.ExportRequest{Filter: f, Limit: limit, After: after}), config.ExportResult{Documents: documents, Next: got.Next})
		same(t, read(m.replica, config.Search, config.SearchRequest{Filter: f, Limit: limit, Page: page}), config.SearchResult{Configs: wanted, Next: got.Next, Total: len(want)})
		after = got.Next
	}
}

// Check holds the records to the model after every step, a rejected one included.
func (m *model) Check(t *rapid.T) {
	want := map[config.Key]string{}
	for key, c := range m.present() {
		stamp, _ := processors.Marshal(c.Stamp)
		want[key] = string(stamp)
	}
	same(t, m.watched, want)
}
