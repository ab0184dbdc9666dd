package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

const configFlag = "config"

// BeforeResolve is kong's hook: it lets the config file supply the flags that
// neither the command line nor a variable has.
func (*serveCommand) BeforeResolve(ctx *kong.Context) error {
	file := configFile{flags: map[string]*kong.Flag{}, settings: map[string]setting{}}
	for _, flag := range ctx.Selected().Flags {
		if flag.Name == configFlag {
			file.path, _ = ctx.FlagValue(flag).(string)
		} else {
			file.flags[flag.Name] = flag
		}
	}
	if file.path == "" {
		return nil
	}
	ctx.AddResolver(kong.ResolverFunc(file.resolve))
	return file.load()
}

// configFile is a YAML map from flags' names to their values.
type configFile struct {
	path     string
	flags    map[string]*kong.Flag
	settings map[string]setting
}

// setting is a value as the command line would spell it.
type setting struct {
	text string
	line int
}

func (f configFile) resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	s, inFile := f.settings[flag.Name]
	inVariable := slices.ContainsFunc(flag.Envs, func(name string) bool { _, set := os.LookupEnv(name); return set })
	if !inFile || inVariable {
		return nil, nil
	}
	return s.text, nil
}

func (f configFile) load() error {
	text, err := os.ReadFile(f.path)
	if err != nil {
		return fmt.Errorf("config file: %w", err)
	}
	// Settings after a "---" count too, or they would be dropped in silence.
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %s; look for a tab, a non-breaking space or a stray character",
				f.path, strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if err := f.addAll(document.Content[0]); err != nil {
			return err
		}
	}
}

func (f configFile) addAll(root *yaml.Node) error {
	if root.Kind != yaml.MappingNode && !isNull(root) {
		return f.errorAt(root, "settings must be lines of the form \"key: value\"")
	}
	for pair := range slices.Chunk(root.Content, 2) {
		if err := f.add(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

func (f configFile) add(key, value *yaml.Node) error {
	flag, known := f.flags[key.Value]
	if !known {
		return f.errorAt(key, "unknown key %q; %s", key.Value, f.hint(key.Value))
	}
	if first, repeated := f.settings[flag.Name]; repeated {
		return f.errorAt(key, "%s is given twice; it is also on line %d", flag.Name, first.line)
	}
	parts := []*yaml.Node{value}
	if flag.Target.Kind() == reflect.Map {
		parts = entries(value)
	}
	// The flag's own parser tries each part now, while its line is known.
	var texts []string
	trial := reflect.New(flag.Target.Type()).Elem()
	for _, part := range parts {
		scalar := unalias(part)
		switch {
		case isNull(scalar):
			return f.errorAt(part, "%s has no value", flag.Name)
		case scalar.Kind != yaml.ScalarNode:
			return f.errorAt(part, "%s takes a single value here, not a list or a map", flag.Name)
		}
		scan := kong.ScanAsType(kong.FlagValueToken, scalar.Value)
		if err := flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: scan}, trial); err != nil {
			return f.errorAt(part, "%s: %v", flag.Name, err)
		}
		texts = append(texts, scalar.Value)
	}
	f.settings[flag.Name] = setting{text: strings.Join(texts, ","), line: key.Line}
	return nil
}

// entries flattens a map or a list into scalars of the form KEY=VALUE.
func entries(node *yaml.Node) (flat []*yaml.Node) {
	switch node.Kind {
	case yaml.SequenceNode:
		for _, item := range node.Content {
			flat = append(flat, entries(item)...)
		}
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			flat = append(flat, &yaml.Node{Kind: yaml.ScalarNode, Line: pair[0].Line, Value: unalias(pair[0]).Value + "=" + unalias(pair[1]).Value})
		}
	default:
		flat = append(flat, node)
	}
	return flat
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func (f configFile) hint(key string) string {
	respelt := strings.ToLower(strings.ReplaceAll(strings.TrimLeft(key, "-"), "_", "-"))
	if _, known := f.flags[respelt]; known {
		return fmt.Sprintf("did you mean %q?", respelt)
	}
	return "the keys are the flags of serve, other than --" + configFlag
}

func (f configFile) errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.path, node.Line, fmt.Sprintf(format, args...))
}
