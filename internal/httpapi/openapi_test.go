package httpapi_test

import (
	"bufio"
	"bytes"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/security"
	"github.com/troupe/troupe/testenv"
)

const ndjson = "application/x-ndjson"

func init() { openapi3filter.RegisterBodyDecoder(ndjson, openapi3filter.JSONBodyDecoder) }

// description is what a site serves to a caller with no token.
func (s site) description() *openapi3.T {
	s.t.Helper()
	document, err := openapi3.NewLoader().LoadFromData([]byte(s.do("GET", "/openapi.json", "").body))
	if err == nil {
		err = document.Validate(s.t.Context())
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return document
}

func TestTheDescriptionHasTheRoutesAndNoOthers(t *testing.T) {
	t.Parallel()
	s, _ := securedSite(t, 1)
	table := httpapi.Table(s.node)
	for path, item := range s.description().Paths.Map() {
		for method, operation := range item.Operations() {
			var described httpapi.Needs
			for _, requirement := range *operation.Security {
				described.Role = security.Role(strings.Join(requirement["token"], " and "))
			}
			for _, parameter := range slices.Concat(item.Parameters, operation.Parameters) {
				if parameter.Value.In == openapi3.ParameterInQuery {
					described.Params = append(described.Params, parameter.Value.Name)
				}
			}
			name := method + " " + path
			served, known := table[name]
			slices.Sort(described.Params)
			if !known || served.Role != described.Role || !slices.Equal(slices.Sorted(slices.Values(served.Params)), described.Params) {
				t.Errorf("%s is described as %+v; served: %t, as %+v", name, described, known, served)
			}
			delete(table, name)
		}
	}
	for name := range table {
		t.Errorf("%s is not described", name)
	}
}

// Real answers show only the fields that they happen to have.
func TestTheSchemasHaveTheFieldsOfTheirTypes(t *testing.T) {
	t.Parallel()
	schemas := readySite(t).description().Components.Schemas
	for _, value := range []any{
		processors.Error{}, processors.Position{}, processors.Change{}, processors.Changes{}, events.Group{}, events.RaftEvent{},
		groups.NodeStatus{}, groups.GroupMembers{}, groups.SnapshotReport{}, groups.ReplicaReport{}, groups.HaltReport{},
	} {
		var all, always []string
		kind := reflect.TypeOf(value)
		for field := range kind.Fields() {
			if name, options, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				if all = append(all, name); !strings.Contains(options, "omit") {
					always = append(always, name)
				}
			}
		}
		schema := schemas[kind.Name()].Value
		if slices.Sort(all); !slices.Equal(all, slices.Sorted(maps.Keys(schema.Properties))) || !slices.Equal(always, schema.Required) {
			t.Errorf("%v has the fields %v, of which %v always; its schema has others", kind, all, always)
		}
	}
}

// referee judges requests and answers by the description.
type referee struct {
	site
	router routers.Router
	// succeeded has the ids of the operations that have.
	succeeded map[string]bool
}

func refereeOf(s site) referee {
	router, err := gorillamux.NewRouter(s.description())
	if err != nil {
		s.t.Fatal(err)
	}
	return referee{s, router, map[string]bool{}}
}

// try sends "METHOD TARGET BODY". The description must allow its answer, and the request too unless the status is 400.
func (j referee) try(status int, request string, headers ...string) {
	j.t.Helper()
	words := strings.SplitN(request+" ", " ", 3)
	scheme := map[bool]string{false: "http://", true: "https://"}[j.tls != nil]
	r, err := http.NewRequestWithContext(j.t.Context(), words[0], scheme+j.address+words[1], strings.NewReader(strings.TrimSpace(words[2])))
	if err != nil {
		j.t.Fatal(err)
	}
	for _, header := range append(headers, "Content-Type: application/json") {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	input := &openapi3filter.RequestValidationInput{Request: r, Options: &openapi3filter.Options{
		IncludeResponseStatus: true, SkipSettingDefaults: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc,
	}}
	if input.Route, input.PathParams, err = j.router.FindRoute(r); err != nil {
		j.t.Fatalf("%.200s: %v", request, err)
	}
	if err := openapi3filter.ValidateRequest(j.t.Context(), input); (err != nil) != (status == http.StatusBadRequest) {
		j.t.Errorf("%.200s should get %d, and the description says of it: %v", request, status, err)
	}

	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: j.tls}).RoundTrip(r)
	if err != nil {
		j.t.Fatal(err)
	}
	defer response.Body.Close()
	var body []byte
	if response.Header.Get("Content-Type") == ndjson {
		body, err = bufio.NewReader(response.Body).ReadBytes('\n')
	} else {
		body, err = io.ReadAll(response.Body)
	}
	if err == nil {
		err = openapi3filter.ValidateResponse(j.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Options: input.Options, Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(body)),
		})
	}
	if err != nil || response.StatusCode != status {
		j.t.Errorf("%.200s gets %d %.300s, want %d: %v", request, response.StatusCode, body, status, err)
	}
	if status == http.StatusOK {
		j.succeeded[input.Route.Operation.OperationID] = true
	}
}

func TestSuccessesFitTheDescription(t *testing.T) {
	t.Parallel()
	cluster := testenv.Start(t, testenv.Config{Nodes: 5, Definitions: []processors.Definition{kv.Definition}})
	j := refereeOf(serve(t, cluster.Node("n1"), listen(t)))
	j.try(200, "POST "+put+`?timeout=1m {"key":"a","value":[1]}`, "Idempotency-Key: k")
	for _, request := range []string{
		"POST " + get + `?consistency=lease&timeout=1m {"key":"a"}`,
		`POST /v1/groups/kv/place {"voters":["n1","n2","n3"],"learners":["n4"]}`, `POST /v1/groups/kv/transfer {"to":"n1"}`,
		"GET /v1/groups/kv/watch", "GET /v1/groups/kv/watch?prefix=a&after=1.1", "GET /v1/events",
		"GET /v1/members", "GET /v1/groups/*/members", "GET /v1/groups/*/inspect?timeout=1m", "POST /v1/groups/kv/snapshot", "POST /v1/backup",
		"GET /debug/pprof/heap?gc=1", "GET /debug/pprof/goroutine?debug=1",
		"GET /v1/groups", "GET /healthz", "GET /readyz", "GET /metrics", "GET /openapi.json",
		"HEAD /v1/groups", "HEAD /healthz", "HEAD /readyz", "HEAD /metrics", "HEAD /openapi.json",
		`POST /v1/groups/*/place {"auto":true}`, `POST /v1/members/drain {"node":"n5"}`, `POST /v1/members/activate {"node":"n5"}`,
		`POST /v1/members/replace {"node":"n3","heir":"n4"}`, `POST /v1/members/remove {"nodes":["n5"]}`,
	} {
		j.try(200, request)
	}
	// These two succeed only on a halted or a lost group, with the answer of any other change.
	needWreck := []string{"skipCommand", "recreateGroup"}
	for _, item := range j.description().Paths.Map() {
		for _, operation := range item.Operations() {
			if id := operation.OperationID; !j.succeeded[id] && !slices.Contains(needWreck, id) {
				t.Errorf("%s has not been tried", id)
			}
		}
	}
}

func TestErrorsFitTheDescription(t *testing.T) {
	t.Parallel()
	s, authority := securedSite(t, 1)
	j, admin := refereeOf(s), bearer(authority.Token(security.Admin))
	j.try(401, "GET /v1/groups")
	j.try(403, "POST /v1/backup", bearer(authority.Token(security.Write)))
	j.try(403, "GET /healthz", "Sec-Fetch-Site: cross-site")
	j.try(413, "POST "+put+" "+strings.Repeat("[", processors.MaxNesting+1)+strings.Repeat("]", processors.MaxNesting+1), admin)
	for request, status := range map[string]int{
		"POST " + get + "?consistency=fresh {}":                          400,
		"POST " + get + "?timeout=2 {}":                                  400,
		"POST " + put + "?expect=-1 {}":                                  400,
		"GET /v1/groups/kv/watch?after=now":                              400,
		`POST /v1/members/drain {"name":"n1"}`:                           400,
		`POST /v1/groups/kv/place {"voters":"n1"}`:                       400,
		"GET /debug/pprof/heap?seconds=0":                                400,
		"POST /v1/groups/shop/write/put {}":                              404,
		"GET /v1/groups/shop/watch":                                      404,
		"GET /debug/pprof/cmdline":                                       404,
		`POST /v1/groups/kv/write/cas {"key":"a","version":7,"value":1}`: 409,
		`POST /v1/groups/kv/skip {"index":1}`:                            409,
		"POST /v1/groups/kv/recreate":                                    409,
	} {
		j.try(status, request, admin)
	}

	j = refereeOf(leaderlessSite(t))
	j.try(503, "GET /readyz")
	j.try(503, "POST "+put+`?timeout=50ms {"key":"a","value":1}`)
}
