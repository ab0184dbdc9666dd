package nacosapi

import (
	"bytes"
	"mime/multipart"
	"net/url"
	"strings"
	"testing"

	"github.com/troupe/troupe/processors/config"
)

func md5Of(content string) string { return config.Content(content).MD5() }

func TestConfigsOverHTTP(t *testing.T) {
	s := soleSite(t)
	const v1, v2 = "/v1/cs/configs?group=g&dataId=page", "/v2/cs/config?group=g&dataId=page"
	s.do("GET "+v1, "").has("404", "config data not exist")
	s.do("GET "+v2, "").has("404", `"code":20004`)

	const page = "<script>茶</script>;a"
	s.do("POST "+v1, "content="+page+"&type=html&desc=home&config_tags=a,b&appName=web&src_user=ann").is("true")
	header := s.do("GET "+v1+"&tenant=public", "").is(page).header
	if header.Get("Content-Type") != plainText || header.Get("Config-Type") != "html" || header.Get("Content-MD5") != md5Of(page) {
		t.Errorf("the headers are %v", header)
	}
	s.do("GET "+v1+"&tenant=other", "").has("404")

	s.do("POST "+v2, "content=2", "casMd5: "+md5Of("1")).has("409", `"code":20005`, "MD5 mismatch")
	s.do("POST "+v2, "content=2", "casMd5: "+md5Of(page)).is(`{"code":0,"message":"success","data":true}`)
	s.do("GET "+v2, "").is(`{"code":0,"message":"success","data":"2"}`)
	s.do("GET "+v1+"&show=all", "").has("200", `"content":"2"`, `"type":"html"`, `"desc":"home"`, `"configTags":"a,b"`, `"appName":"web"`, `"createIp":"127.0.0.1"`)

	s.do("DELETE /v2/cs/config", "group=g&dataId=page").has("200", `"data":true`)
	s.do("GET "+v1, "").has("404")
}

func TestBytesAreNeverAltered(t *testing.T) {
	s := soleSite(t)
	largest := strings.Repeat("\xff", config.MaxContent)
	s.publish("blob", largest)
	s.do("GET /v1/cs/configs?group=g&dataId=blob", "").is(largest)
	s.do("GET /v2/cs/config?group=g&dataId=blob", "").has("501", "not UTF-8")
	s.connect().call("ConfigQueryRequest", `{"group":"g","dataId":"blob"}`).has("ConfigQueryResponse", "not UTF-8")
	s.do("GET /v1/cs/configs?search=accurate&group=g&dataId=blob", "").has("200", `"content":""`)
}

func TestFormsAsPeopleSendThem(t *testing.T) {
	s := soleSite(t)
	const publish, show = "POST /v1/cs/configs", "GET /v1/cs/configs?show=all&group=g&dataId=a"
	s.do(publish, "\uFEFFdataId=a&group=g&content=1&type=yaml \r\n").is("true")
	s.do(show, "").has("200", `"type":"yaml"`)
	s.do(publish, "dataId=a&group=g&content=\uFEFF2 \r\n").is("true")
	s.do(show, "").has("200", "\"content\":\"\uFEFF2 \\r\\n\"")
	s.do(publish, `{"dataId":"a","group":"g","content":"3"}`, "Content-Type: application/json").has("400", "must be application/x-www-form-urlencoded")
}

func TestSearch(t *testing.T) {
	s := soleSite(t)
	for _, dataID := range []string{"db.a", "db.b", "web"} {
		s.publish(dataID, "of "+dataID)
	}
	s.do("GET /v1/cs/configs?search=blur&dataId=db*&group=&pageNo=2&pageSize=1", "").
		has("200", `{"totalCount":2,"pageNumber":2,"pagesAvailable":2,"pageItems":[{"id":"2","dataId":"db.b","group":"g","tenant":"","content":"of db.b"`)
	s.do("GET /v2/cs/config/searchDetail?search=blur&config_detail=*web*", "").has("200", `{"totalCount":1,`)
	s.do("GET /v2/cs/history/configs?namespaceId=", "").has("200", `"db.a"`, `"db.b"`, `"web"`)
	s.do("POST /v1/cs/configs", "group=g&dataId=db.a&type=yaml&content=a").is("true")
	s.do("GET /v2/cs/config/searchDetail?search=blur&types=text", "").has("200", `{"totalCount":2,`, `"db.b"`, `"web"`)

	for i := range 12 {
		s.publish("big"+strings.Repeat("!", i), strings.Repeat("x", config.MaxContent))
	}
	s.do("GET /v1/cs/configs?search=blur&dataId=big*&pageSize=12", "").has("413", "smaller pageSize")
}

func TestHistory(t *testing.T) {
	s := soleSite(t)
	const key = "group=g&dataId=limit"
	s.publish("limit", "one")
	s.do("GET /v1/cs/history/previous?id=1&"+key, "").has("404")
	s.publish("limit", "two")
	s.do("GET /v2/cs/history/previous?id=1&"+key, "").has("200", `"content":"one"`)
	s.do("DELETE /v1/cs/configs?"+key, "").is("true")

	s.do("GET /v1/cs/history?search=accurate&pageSize=2&"+key, "").has("200", `"totalCount":3`, `"pagesAvailable":2`, `[{"id":"3"`, `"opType":"D"`, `"opType":"U"`)
	s.do("GET /v2/cs/history/list?pageNo=2&pageSize=2&"+key, "").has("200", `[{"id":"1"`, `"opType":"I"`)
	s.do("GET /v2/cs/history/list?pageNo=9223372036854775807&"+key, "").has("200", `"pageItems":[]`)
	s.do("GET /v1/cs/history?nid=2&"+key, "").has("200", `"content":"two"`)
	s.do("GET /v2/cs/history?nid=2&group=g&dataId=other", "").has("404", `"code":20004`)
}

func TestExportAndImport(t *testing.T) {
	s := soleSite(t)
	s.publish("a", "1")
	s.publish("b", "2")
	upload := func(query, zip string) answer {
		var body bytes.Buffer
		parts := multipart.NewWriter(&body)
		check(t, parts.WriteField("namespace", "copy"))
		file, err := parts.CreateFormFile("file", "export.zip")
		check(t, err)
		_, err = file.Write([]byte(zip))
		check(t, err)
		check(t, parts.Close())
		return s.do("POST /v1/cs/configs?import=true"+query, body.String(), "Content-Type: "+parts.FormDataContentType())
	}
	zip := s.do("GET /v1/cs/configs?exportV2=true&tenant=&ids=", "").has("200").body
	s.do("POST /v1/cs/configs", "tenant=copy&group=g&dataId=a&content=mine").is("true")

	upload("", zip).has("409", "exists already", "0 configs were imported")
	upload("&policy=SKIP", zip).has("200", `"code":200`, `"succCount":1,"skipCount":1,"skipData":[{"dataId":"a"`)
	s.do("GET /v1/cs/configs?tenant=copy&group=g&dataId=a", "").is("mine")
	upload("&policy=OVERWRITE", zip).has("200", `"succCount":2`)
	s.do("GET /v1/cs/configs?tenant=copy&group=g&dataId=a", "").is("1")
	upload("&policy=MERGE", zip).has("400", "policy")
	upload("", "no zip").has("400")
	s.do("POST /v1/cs/configs?import=true", "").has("400", "multipart")
}

func TestConfigsOverGRPC(t *testing.T) {
	c := soleSite(t).connect()
	const key = `"group":"g","dataId":"limit","tenant":null,"requestId":"7"`
	c.call("ConfigQueryRequest", "{"+key+"}").has("ConfigQueryResponse", `"errorCode":300,"success":false`)
	c.call("ConfigPublishRequest", "{"+key+`,"content":"1","additionMap":{"type":"json","tag":"","encryptedDataKey":"k"}}`).has("ConfigPublishResponse", succeeded, `"requestId":"7"`)
	// Refusals of a write keep its type, or the client would send it again.
	c.call("ConfigPublishRequest", "{"+key+`,"content":"2","casMd5":"0"}`).has("ConfigPublishResponse", `"errorCode":409`)
	c.call("ConfigPublishRequest", "{"+key+`,"content":"3","additionMap":{"grayRuleExp":"x"}}`).has("ConfigPublishResponse", `"errorCode":501`)
	c.call("ConfigRemoveRequest", "{"+key+`,"tag":"canary"}`).has("ConfigRemoveResponse", `"errorCode":501`)
	c.call("ConfigQueryRequest", "{"+key+`,"tag":"canary"}`).has("ConfigQueryResponse", "not supported")
	c.call("ConfigQueryRequest", "{"+key+"}").has("ConfigQueryResponse", succeeded, `"content":"1","contentType":"json","md5":"`+md5Of("1"), `"encryptedDataKey":"k"`)
}

func listening(lines ...string) string {
	return "Listening-Configs=" + url.QueryEscape(strings.ReplaceAll(strings.Join(lines, lineEnd)+lineEnd, " ", fieldEnd))
}
