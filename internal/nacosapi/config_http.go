package nacosapi

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

// readConfigs tells apart the requests that Nacos takes as a GET of one path.
func (a *api) readConfigs(ctx context.Context, f *form) reply {
	switch {
	case f.has("search"):
		return endpoint(readSearch, a.search)(ctx, f)
	case f.has("export") || f.has("exportV2"):
		return endpoint(readExport, a.export)(ctx, f)
	case f.has("show"):
		return endpoint(readShow, a.configDetail)(ctx, f)
	}
	return endpoint(readContentKey, a.content)(ctx, f)
}

func (a *api) writeConfigs(ctx context.Context, f *form) reply {
	if f.has("import") {
		return endpoint(readImport, a.importZip)(ctx, f)
	}
	return endpoint(readPublish, a.publish)(ctx, f)
}

func readPublish(f *form) config.CASRequest {
	return readPublication(f, readKey(f), f.required("content"), cmp.Or(f.header.Get("casMd5"), f.text("casMd5")))
}

func readRemoval(f *form) config.DeleteRequest {
	return config.DeleteRequest{Key: readKey(f), Author: readAuthor(f)}
}

func readContentKey(f *form) config.Key {
	f.ignore("notify")
	return readKey(f)
}

// content is a config's bytes, with the rest in headers.
type content config.Config

func (a *api) content(ctx context.Context, key config.Key) (content, error) {
	found, err := a.getConfig(ctx, key)
	return content(found), err
}

// reply is plain text whatever the config's type, or a browser would run an html one.
func (c content) reply(v2 bool) reply {
	r := textReply(string(c.Content))
	if v2 {
		text, err := textOf(config.Config(c))
		if err != nil {
			return failureOf(err).reply(v2)
		}
		r = resultReply(text, v2)
	}
	r.header = map[string]string{"Content-MD5": c.MD5, "Config-Type": typeOf(c.Document), "Last-Modified": c.Modified.UTC().Format(http.TimeFormat)}
	if c.EncryptedDataKey != "" {
		r.header["Encrypted-Data-Key"] = c.EncryptedDataKey
	}
	return r
}

// configItem is a config in a list.
type configItem struct {
	ID string `json:"id"`
	configName
	Content          string `json:"content"`
	MD5              string `json:"md5"`
	App              string `json:"appName"`
	Type             string `json:"type"`
	EncryptedDataKey string `json:"encryptedDataKey"`
}

// itemOf leaves out content that JSON would alter.
func itemOf(c config.Config) configItem {
	content, _ := textOf(c)
	return configItem{strconv.FormatUint(c.ID, 10), nameOf(c.Key), content, c.MD5, c.App, typeOf(c.Document), c.EncryptedDataKey}
}

type configDetail struct {
	configItem
	Description string `json:"desc"`
	Tags        string `json:"configTags"`
	Created     int64  `json:"createTime"`
	Modified    int64  `json:"modifyTime"`
	User        string `json:"createUser"`
	IP          string `json:"createIp"`
}

func readShow(f *form) config.Key {
	if show := f.text("show"); show != "all" {
		f.fail(processors.Invalid.Errorf(`parameter "show" is %.80q; it must be all`, show))
	}
	return readKey(f)
}

func (a *api) configDetail(ctx context.Context, key config.Key) (configDetail, error) {
	c, err := a.getConfig(ctx, key)
	if err == nil {
		_, err = textOf(c) // It is read to be edited, and published again.
	}
	return configDetail{itemOf(c), c.Description, strings.Join(c.Tags, ","), c.Created.UnixMilli(), c.Modified.UnixMilli(), c.User, c.IP}, err
}
