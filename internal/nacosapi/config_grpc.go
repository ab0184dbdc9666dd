package nacosapi

import (
	"context"
	"errors"
	"maps"

	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

type configRequest struct {
	configName
	Tag string `json:"tag"`
}

type configQueryResponse struct {
	Content          string `json:"content"`
	ContentType      string `json:"contentType"`
	MD5              string `json:"md5"`
	LastModified     int64  `json:"lastModified"`
	EncryptedDataKey string `json:"encryptedDataKey,omitzero"`
}

func (c *connection) queryConfig(ctx context.Context, r configRequest) (configQueryResponse, error) {
	if r.Tag != "" {
		return configQueryResponse{}, errGray
	}
	found, err := c.api.getConfig(ctx, r.key())
	if err != nil {
		return configQueryResponse{}, err
	}
	content, err := textOf(found)
	if err != nil {
		_ = wake.After(ctx, retryInterval/2) // A client that listens to it asks again at once, for ever.
	}
	return configQueryResponse{content, typeOf(found.Document), found.MD5, found.Modified.UnixMilli(), found.EncryptedDataKey}, err
}

type configPublishRequest struct {
	configName
	Content   string            `json:"content"`
	CASMD5    string            `json:"casMd5"`
	Additions map[string]string `json:"additionMap"`
}

func (c *connection) publishConfig(ctx context.Context, r configPublishRequest) (nothing, error) {
	additions := &form{caller: c.caller, unread: maps.Clone(r.Additions)}
	refuseGray(additions)
	publication := readPublication(additions, r.key(), r.Content, r.CASMD5)
	err := additions.end()
	if err == nil {
		_, err = c.api.publish(ctx, publication)
	}
	return nothing{}, err
}

func (c *connection) removeConfig(ctx context.Context, r configRequest) (nothing, error) {
	if r.Tag != "" {
		return nothing{}, errGray
	}
	_, err := c.api.removeConfig(ctx, config.DeleteRequest{Key: r.key(), Author: config.Author{IP: c.caller}})
	return nothing{}, err
}

type configListenRequest struct {
	Listen   *bool     `json:"listen"`
	Holdings []holding `json:"configListenContexts"`
}

type configListenResponse struct {
	Changed []configName `json:"changedConfigs"`
}

func (c *connection) listenToConfigs(ctx context.Context, r configListenRequest) (configListenResponse, error) {
	if !or(r.Listen, true) {
		c.listener.cancel(r.Holdings)
		return configListenResponse{}, nil
	}
	changed, err := c.listener.listen(ctx, r.Holdings)
	if errors.Is(err, processors.TooLarge) && len(r.Holdings) <= maxListened {
		// The Go client never says that it has stopped listening. On a new connection it names only what it still wants.
		c.end(err)
		err = errEnded
	}
	return configListenResponse{changed}, err
}

func (c *connection) pushConfigChanges(ctx context.Context) {
	for ctx.Err() == nil {
		for _, name := range c.listener.next(ctx) {
			push(c, "ConfigChangeNotifyRequest", name)
		}
	}
}
