package workloads

import (
	"math/rand/v2"

	"github.com/troupe/troupe/processors/config"
	"github.com/troupe/troupe/testenv"
)

// Config uses every operation of the config store, on so few keys and contents that
// conflicts are common and an MD5 can be guessed.
var Config = testenv.Workload{Definition: config.Definition, Next: func(r *rand.Rand) testenv.Call { return configDice{r}.call() }}

type configDice struct{ *rand.Rand }

func (d configDice) one(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d configDice) key() config.Key {
	return config.Key{Namespace: d.one("", "public", "dev"), Group: d.one("", "a/b"), DataID: d.one("app", "app.yaml")}
}

func (d configDice) content() config.Content {
	return config.Content(d.one("a=1", "\uFEFFa=2 \r\n", "\xff\x00"))
}

func (d configDice) document() config.Document {
	return config.Document{Key: d.key(), Content: d.content(), Type: d.one("", "yaml"), App: d.one("", "shop"), Tags: []string{"blue", "green"}[:d.IntN(3)]}
}

func (d configDice) publication() config.PublishRequest {
	return config.PublishRequest{Document: d.document(), Author: config.Author{User: d.one("", "ada")}, Merge: d.IntN(2) == 0}
}

func (d configDice) filter() config.Filter {
	return config.Filter{Namespace: d.one("", "dev", "*"), DataID: d.one("", "app", "*.yaml"), App: d.one("", "", "shop"), Content: d.one("", "", "*a=*")}
}

// revision favours early ones, which exist sooner.
func (d configDice) revision() uint64 { return 1 + d.Uint64N(8<<d.IntN(4)) }

func (d configDice) call() testenv.Call {
	switch d.IntN(16) {
	case 0, 1:
		return testenv.Command(config.CAS, config.CASRequest{PublishRequest: d.publication(), MD5: d.one("", d.content().MD5()), OrCreate: d.IntN(2) == 0})
	case 2:
		return testenv.Command(config.Delete, config.DeleteRequest{Key: d.key()})
	case 3, 4:
		return testenv.Command(config.Rollback, config.RollbackRequest{Key: d.key(), Revision: d.revision()})
	case 5:
		first, second := d.document(), d.document()
		first.DataID, second.DataID = "app", "app.yaml"
		policy := config.Policy(d.one(string(config.Abort), string(config.Skip), string(config.Overwrite)))
		return testenv.Command(config.Import, config.ImportRequest{Documents: []config.Document{first, second}, Policy: policy})
	case 6:
		return testenv.Query(config.Get, d.key())
	case 7:
		return testenv.Query(config.MD5s, config.MD5sRequest{Keys: []config.Key{d.key(), d.key()}})
	case 8:
		return testenv.Query(config.Search, config.SearchRequest{Filter: d.filter(), Limit: d.IntN(4), Page: d.IntN(3)})
	case 9:
		return testenv.Query(config.Export, config.ExportRequest{Filter: d.filter(), After: d.one("", config.WatchKey(d.key()))})
	case 10:
		return testenv.Query(config.History, d.key())
	case 11:
		return testenv.Query(config.Revision, config.RevisionRequest{Key: d.key(), Revision: d.revision()})
	case 12:
		return testenv.Query(config.Previous, config.PreviousRequest{Key: d.key(), Revision: d.revision() - 1})
	}
	return testenv.Command(config.Publish, d.publication())
}
