package configzip

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/troupe/troupe/processors/config"
)

const metadataFile = ".metadata.yml"

type metadata struct {
	Items []item `yaml:"metadata"`
}

// item describes one config. Nacos passes over a field that it does not know, if it is a scalar.
type item struct {
	Group       quoted `yaml:"group"`
	DataID      quoted `yaml:"dataId"`
	Type        quoted `yaml:"type"`
	App         quoted `yaml:"appName,omitempty"`
	Description quoted `yaml:"desc,omitempty"`
	Tags        quoted `yaml:"configTags,omitempty"`

	// These two are Troupe's own.
	EncryptedDataKey quoted `yaml:"encryptedDataKey,omitempty"`
	// Untyped says that Type is there only because Nacos requires one.
	Untyped bool `yaml:"untyped,omitempty"`
}

// quoted is written in double quotes, the one style of YAML that keeps every string.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

func itemOf(d config.Document) item {
	return item{
		Group: quoted(d.Group), DataID: quoted(d.DataID), Type: quoted(cmp.Or(d.Type, config.DefaultType)), Untyped: d.Type == "",
		App: quoted(d.App), Description: quoted(d.Description), Tags: quoted(strings.Join(d.Tags, ",")), EncryptedDataKey: quoted(d.EncryptedDataKey),
	}
}

func (i item) document() config.Document {
	d := config.Document{
		Key: config.Key{Group: string(i.Group), DataID: string(i.DataID)},
		App: string(i.App), Description: string(i.Description), EncryptedDataKey: string(i.EncryptedDataKey),
	}
	if !i.Untyped {
		d.Type = string(i.Type)
	}
	if i.Tags != "" {
		d.Tags = strings.Split(string(i.Tags), ",")
	}
	return d
}

// parseMetadata returns the documents that a metadataFile lists, without their content.
func parseMetadata(data []byte, files int) ([]config.Document, error) {
	if err := checkCost(data, files); err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	var first, second metadata
	if err := decoder.Decode(&first); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) {
		return nil, errors.New("something follows its first YAML document")
	}
	documents := make([]config.Document, len(first.Items))
	for n, i := range first.Items {
		if i.Group == "" || i.DataID == "" {
			return nil, errors.New("each item needs a group and a dataId")
		}
		documents[n] = i.document()
	}
	return documents, nil
}

// checkCost refuses YAML that would take far more to decode than a list of so many
// files does. The library's tree is a hundred times its text, it compares every pair
// of keys in a mapping, and it copies what an alias stands for.
func checkCost(data []byte, files int) error {
	const marksPerFile, spareMarks = 128, 16 << 10
	marks := 0
	for _, mark := range []byte(",:-?[{") {
		marks += bytes.Count(data, []byte{mark})
	}
	if marks > spareMarks+marksPerFile*files {
		return fmt.Errorf("it is far more than a list of %d files", files)
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return err
	}
	return checkNode(&root)
}

func checkNode(node *yaml.Node) error {
	const maxFields = 16
	switch {
	case node.Kind == yaml.AliasNode:
		return fmt.Errorf("line %d has an alias; write the value out", node.Line)
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxFields:
		return fmt.Errorf("the mapping on line %d has over %d fields", node.Line, maxFields)
	}
	for _, inner := range node.Content {
		if err := checkNode(inner); err != nil {
			return err
		}
	}
	return nil
}
