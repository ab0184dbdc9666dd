package httpapi

import (
	_ "embed"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml
var openAPISource []byte

var openAPI = sync.OnceValues(func() ([]byte, error) {
	var document map[string]any
	if err := yaml.Unmarshal(openAPISource, &document); err != nil {
		return nil, err
	}
	delete(document["components"].(map[string]any), "x-shared") // It only gives the aliases a home.
	return json.Marshal(document, json.Deterministic(true))
})

func describe(w http.ResponseWriter, _ *http.Request, _ params) error {
	document, err := openAPI()
	if err == nil {
		reply(w, http.StatusOK, document)
	}
	return err
}
