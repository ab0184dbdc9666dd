package nacosapi

import (
	"context"
	"strconv"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/config"
)

var (
	errNoRevision = missing(codeNotFound, "the config has no such revision in its history")

	opTypes = map[config.Action]string{config.Created: "I", config.Updated: "U", config.Deleted: "D"}
)

// historyItem is a revision. Its id is the revision's number.
type historyItem struct {
	configItem
	OpType   string    `json:"opType"`
	User     string    `json:"srcUser"`
	IP       string    `json:"srcIp"`
	Created  time.Time `json:"createdTime"`
	Modified time.Time `json:"lastModifiedTime"`
}

func historyItemOf(c config.Config) historyItem {
	item := historyItem{itemOf(c), opTypes[c.Action], c.User, c.IP, c.Created.Truncate(time.Millisecond), c.Modified.Truncate(time.Millisecond)}
	item.ID = strconv.FormatUint(c.Revision, 10)
	return item
}

// readHistoryV1 tells a list from one revision, which v1 has on one path.
func (a *api) readHistoryV1(ctx context.Context, f *form) reply {
	if f.has("nid") {
		return endpoint(readRevision, a.revision)(ctx, f)
	}
	return endpoint(readHistory, a.history)(ctx, f)
}

type historyRequest struct {
	key config.Key
	paging
}

func readHistory(f *form) historyRequest {
	f.ignore("search", "appName")
	return historyRequest{readKey(f), readPaging(f, 100)}
}

func (a *api) history(ctx context.Context, r historyRequest) (page[historyItem], error) {
	all, err := troupe.Read(ctx, a.node, config.History, r.key)
	return pageOf(mapped(cut(all.Revisions, r.paging), historyItemOf), r.paging, len(all.Revisions)), err
}

func readRevision(f *form) config.RevisionRequest {
	f.require("nid")
	return config.RevisionRequest{Key: readKey(f), Revision: uint64(f.count("nid"))}
}

func (a *api) revision(ctx context.Context, r config.RevisionRequest) (historyItem, error) {
	return foundRevision(troupe.Read(ctx, a.node, config.Revision, r))
}

func readPrevious(f *form) config.PreviousRequest {
	f.ignore("id") // It is that of the config, which the key names too.
	return config.PreviousRequest{Key: readKey(f)}
}

func (a *api) previous(ctx context.Context, r config.PreviousRequest) (historyItem, error) {
	return foundRevision(troupe.Read(ctx, a.node, config.Previous, r))
}

func foundRevision(result config.GetResult, err error) (historyItem, error) {
	if err == nil && !result.Found {
		err = errNoRevision
	}
	if err == nil {
		_, err = textOf(result.Config)
	}
	return historyItemOf(result.Config), err
}
