package nacosapi

import (
	"context"
	"strings"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

func readFilter(f *form) config.Filter {
	refuseGray(f)
	filter := config.Filter{Namespace: readTenant(f), Group: f.text("group"), DataID: f.text("dataId"), App: f.text("appName")}
	if strings.Contains(filter.Namespace, "*") {
		f.fail(processors.Invalid.Errorf("the namespace is %.80q; it must be a name, with no *", filter.Namespace))
	}
	return filter
}

func readSearch(f *form) config.SearchRequest {
	filter, p := readFilter(f), readPaging(f, 10)
	filter.Tags, filter.Content, filter.Type = split(f.text("config_tags")), f.text("config_detail"), f.text("types")
	switch search := f.text("search"); {
	case search != "accurate" && search != "blur":
		f.fail(processors.Invalid.Errorf(`parameter "search" is %.80q; it must be accurate or blur`, search))
	case search == "accurate" && strings.Contains(filter.Group+filter.DataID+filter.App+filter.Content, "*"):
		f.fail(processors.Invalid.Errorf("an accurate search takes no *; use search=blur"))
	case strings.Contains(filter.Type, ","):
		f.fail(unsupported("a search for several types", "ask for one at a time"))
	}
	return config.SearchRequest{Filter: filter, WithContent: true, Page: p.Number, Limit: p.Size}
}

func (a *api) search(ctx context.Context, r config.SearchRequest) (searchResult, error) {
	found, err := troupe.Read(ctx, a.node, config.Search, r)
	if err == nil && found.Next != "" && len(found.Configs) < r.Limit { // The next page would skip the rest.
		err = processors.TooLarge.Errorf("only %d of these configs fit in an answer; ask for a smaller pageSize", len(found.Configs))
	}
	return searchResult(pageOf(mapped(found.Configs, itemOf), paging{r.Page, r.Limit}, found.Total)), err
}

// searchResult is not wrapped in v2.
type searchResult page[configItem]

func (r searchResult) reply(bool) reply { return jsonReply(r) }

// listConfigs leaves out the content.
func (a *api) listConfigs(ctx context.Context, filter config.Filter) ([]configItem, error) {
	found, err := troupe.Read(ctx, a.node, config.Search, config.SearchRequest{Filter: filter, Limit: config.MaxLimit})
	if err == nil && found.Next != "" {
		err = processors.TooLarge.Errorf("the namespace has over %d configs; search it by pages", len(found.Configs))
	}
	return mapped(found.Configs, itemOf), err
}
