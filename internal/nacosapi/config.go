package nacosapi

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/config"
)

var configGroup, _ = config.Get.Group("") // It has no shards.

var (
	errNoConfig = missing(codeNotFound, "config data not exist") // Some clients match these words.
	errGray     = unsupported("a beta, gray or tagged config", "give it a data id or a namespace of its own")
)

// configName is a config's key as a client spelt it. Answers repeat that spelling,
// since to a client the tenants "" and "public" differ.
type configName struct {
	DataID string `json:"dataId"`
	Group  string `json:"group"`
	Tenant string `json:"tenant"`
}

func (n configName) key() config.Key {
	return config.Key{Namespace: n.Tenant, Group: n.Group, DataID: n.DataID}
}

// nameOf spells the default namespace as Nacos 2 does.
func nameOf(k config.Key) configName {
	if k.Namespace == config.DefaultNamespace {
		k.Namespace = ""
	}
	return configName{k.DataID, k.Group, k.Namespace}
}

func typeOf(d config.Document) string { return cmp.Or(d.Type, config.DefaultType) }

func readTenant(f *form) string { return f.text("tenant", "namespaceId") }

func refuseGray(f *form) {
	if f.has("tag") || f.has("betaIps") || f.has("grayName") || f.header.Get("betaIps") != "" || f.flag("beta", false) {
		f.fail(errGray)
	}
}

func readKey(f *form) config.Key {
	refuseGray(f)
	return config.Key{Namespace: readTenant(f), Group: f.required("group"), DataID: f.required("dataId")}
}

func readAuthor(f *form) config.Author {
	return config.Author{User: f.text("src_user", "srcUser"), IP: f.caller}
}

// readPublication reads what goes with the content: the rest of an HTTP form, or
// the additions to a gRPC request.
func readPublication(f *form, key config.Key, content, casMD5 string) config.CASRequest {
	return config.CASRequest{MD5: casMD5, OrCreate: true, PublishRequest: config.PublishRequest{
		Author: readAuthor(f),
		Merge:  true, // A client that changes the content knows nothing of the rest.
		Document: config.Document{
			Key: key, Content: config.Content(content), Type: f.text("type"), App: f.text("appName"), Description: f.text("desc"),
			Tags: split(f.text("config_tags", "configTags")), EncryptedDataKey: f.text("encryptedDataKey"),
		},
	}}
}

// split reads a list with commas between.
func split(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// publish compares only if it has an MD5 to compare with.
func (a *api) publish(ctx context.Context, r config.CASRequest) (done bool, err error) {
	if r.MD5 == "" {
		_, err = troupe.Write(ctx, a.node, config.Publish, r.PublishRequest)
	} else {
		_, err = troupe.Write(ctx, a.node, config.CAS, r)
	}
	return err == nil, err
}

func (a *api) removeConfig(ctx context.Context, r config.DeleteRequest) (done bool, err error) {
	_, err = troupe.Write(ctx, a.node, config.Delete, r)
	return err == nil, err
}

func (a *api) getConfig(ctx context.Context, key config.Key) (config.Config, error) {
	result, err := troupe.Read(ctx, a.node, config.Get, key)
	if err == nil && !result.Found {
		err = errNoConfig
	}
	return result.Config, err
}

// textOf refuses what JSON would alter: the client would never reach its MD5.
func textOf(c config.Config) (string, error) {
	if !utf8.ValidString(string(c.Content)) {
		return "", unsupported("content that is not UTF-8", "read it with GET /nacos/v1/cs/configs")
	}
	return string(c.Content), nil
}
