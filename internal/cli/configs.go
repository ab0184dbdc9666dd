package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/configzip"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

type configsCommand struct {
	Export exportCommand `cmd:"" help:"Save a namespace's configs to a zip, in the layout of Nacos."`
	Import importCommand `cmd:"" help:"Publish the configs of a zip from Troupe or Nacos."`
}

// configZip is what export and import have in common.
type configZip struct {
	File      string        `arg:"" help:"The zip file."`
	Namespace string        `env:"-" default:"public" help:"The namespace. Default: ${default}"`
	Timeout   time.Duration `placeholder:"DURATION" default:"${call_timeout}" help:"How long each call may take. Default: ${default}"`
}

func (z configZip) validate() error {
	if z.File == "" || z.File == "-" {
		return errors.New("give the name of a file")
	}
	return config.Key{Namespace: z.Namespace, DataID: "any"}.Validate()
}

// configOp is a typed command or query.
type configOp[P, R any] interface {
	Name() string
	Group(shardKey string) (string, error)
	Encode(P) ([]byte, error)
	Decode([]byte) (R, error)
}

func callConfig[P, R any](op configOp[P, R], payload P, send func(group string, data []byte) ([]byte, error)) (result R, err error) {
	group, err := op.Group("")
	if err != nil {
		return result, err
	}
	data, err := op.Encode(payload)
	if err != nil {
		return result, err
	}
	if data, err = send(group, data); err != nil {
		return result, err
	}
	return op.Decode(data)
}

func readConfig[Q, R any](ctx context.Context, client *httpapi.Client, z configZip, op *processors.QueryOp[Q, R], query Q) (R, error) {
	return callConfig(op, query, func(group string, data []byte) ([]byte, error) {
		return client.Read(ctx, &actors.Read{Group: group, Op: op.Name(), Data: data, Timeout: z.Timeout})
	})
}

type exportCommand struct {
	Zip    configZip `embed:""`
	Group  string    `env:"-" placeholder:"PATTERN" help:"Keep to these groups; * stands for anything."`
	DataID string    `env:"-" placeholder:"PATTERN" help:"Keep to these data ids; * stands for anything."`
	Force  bool      `env:"-" help:"Replace the file if it exists, once the new zip is whole."`
}

func (c *exportCommand) Validate() error { return c.Zip.validate() }

func (c *exportCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	target := backupCommand{File: c.Zip.File, Force: c.Force} // Like a backup, it appears whole or not at all.
	if err := target.checkFile(); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(target.File), filepath.Base(target.File)+".partial-")
	if err != nil {
		return processors.Invalid.Errorf("%v", err)
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	count, err := c.pack(ctx, client, partial)
	if err != nil {
		return err
	}
	if err := errors.Join(partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := target.publish(partial.Name()); err != nil {
		return err
	}
	if g.JSON {
		return printJSON(p.Stdout, map[string]int{"configs": count})
	}
	_, err = fmt.Fprintln(p.Stdout, printable(fmt.Sprintf("saved %s: %d %s", target.File, count, either(count == 1, "config", "configs"))))
	return err
}

func (c *exportCommand) pack(ctx context.Context, client *httpapi.Client, out io.Writer) (count int, err error) {
	archive := configzip.NewWriter(out, time.Now())
	request := config.ExportRequest{Filter: config.Filter{Namespace: c.Zip.Namespace, Group: c.Group, DataID: c.DataID}, Limit: config.MaxImport}
	for more := true; more; more = request.After != "" {
		page, err := readConfig(ctx, client, c.Zip, config.Export, request)
		if err != nil {
			return 0, err
		}
		for _, d := range page.Documents {
			if err := archive.Add(d); err != nil {
				return 0, err
			}
		}
		count, request.After = count+len(page.Documents), page.Next
	}
	if count == 0 {
		return 0, processors.NotFound.Errorf("namespace %q has no configs to export", c.Zip.Namespace)
	}
	return count, archive.Close()
}

type importCommand struct {
	Zip    configZip     `embed:""`
	Policy config.Policy `env:"-" enum:"abort,skip,overwrite" default:"abort" help:"What to do if a config exists: ${enum}. Default: ${default}"`
}

// What a report says of a config, when it cannot name an action.
const (
	notApplied     config.Action = "not_applied"
	perhapsApplied config.Action = "unknown"
)

// importedConfig is a row of an import's report.
type importedConfig struct {
	config.Key
	Result config.Action `json:"result"`
}

var importColumns = []column[importedConfig]{
	{"GROUP", func(c importedConfig) string { return c.Group }},
	{"DATA ID", func(c importedConfig) string { return c.DataID }},
	{"RESULT", func(c importedConfig) string { return string(c.Result) }},
}

func (c *importCommand) Validate() error { return c.Zip.validate() }

func (c *importCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	documents, err := c.unpack()
	if err != nil {
		return err
	}
	parts := config.ImportRequest{Documents: documents, Policy: c.Policy}.Split()
	if c.Policy == config.Abort {
		if err := c.checkAbsent(ctx, client, parts); err != nil {
			return err
		}
	}
	actions, err := c.apply(ctx, client, parts)
	actions = append(actions, slices.Repeat([]config.Action{notApplied}, len(documents)-len(actions))...)
	report := make([]importedConfig, len(documents))
	for i, d := range documents {
		report[i] = importedConfig{d.Key, actions[i]}
	}
	printErr := printRows(p.Stdout, g, report, importColumns)
	switch {
	case err != nil:
		failure := *processors.AsError(err, processors.Unavailable)
		failure.Message = fmt.Sprintf("the import stopped (%s): %s", summarize(actions), failure.Message)
		return &failure
	case printErr != nil:
		return processors.Unknown.Errorf("the import was applied (%s), but its report could not be printed: %v", summarize(actions), printErr)
	}
	return nil
}

func (c *importCommand) unpack() ([]config.Document, error) {
	file, err := os.Open(c.Zip.File)
	if err != nil {
		return nil, processors.Invalid.Errorf("%v", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, processors.Invalid.Errorf("%s is not a regular file", c.Zip.File)
	}
	return configzip.Read(file, info.Size(), c.Zip.Namespace)
}

// checkAbsent finds a conflict in a later command before an earlier one is applied.
func (c *importCommand) checkAbsent(ctx context.Context, client *httpapi.Client, parts []config.ImportRequest) error {
	for _, part := range parts {
		var keys []config.Key
		for _, d := range part.Documents {
			keys = append(keys, d.Key)
		}
		found, err := readConfig(ctx, client, c.Zip, config.MD5s, config.MD5sRequest{Keys: keys})
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(found.MD5s, func(sum string) bool { return sum != "" }); i >= 0 {
			return processors.Reject(fmt.Errorf("%w: %s; nothing was imported: give --policy skip or --policy overwrite", config.ErrExists, config.WatchKey(keys[i])))
		}
	}
	return nil
}

// apply stops at the first failure. It returns an action for each config that was, or may have been, applied.
func (c *importCommand) apply(ctx context.Context, client *httpapi.Client, parts []config.ImportRequest) (actions []config.Action, err error) {
	for _, part := range parts {
		result, err := callConfig(config.Import, part, func(group string, data []byte) ([]byte, error) {
			return client.Write(ctx, &actors.Write{Group: group, Op: config.Import.Name(), Data: data, Timeout: c.Zip.Timeout})
		})
		if errors.Is(err, processors.Unknown) {
			result.Actions = slices.Repeat([]config.Action{perhapsApplied}, len(part.Documents))
		}
		if actions = append(actions, result.Actions...); err != nil {
			return actions, err
		}
	}
	return actions, nil
}

func summarize(actions []config.Action) string {
	counts := map[config.Action]int{}
	for _, action := range actions {
		counts[action]++
	}
	var words []string
	for _, action := range []config.Action{config.Created, config.Updated, config.Skipped, perhapsApplied, notApplied} {
		if counts[action] > 0 {
			words = append(words, fmt.Sprint(counts[action], " ", action))
		}
	}
	return strings.Join(words, ", ")
}
