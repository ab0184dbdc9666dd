package nacosapi

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/configzip"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

// maxZip bounds an export and an import, which are held in memory.
const maxZip = 64 << 20

func readExport(f *form) config.ExportRequest {
	if older, newer := f.flag("export", false), f.flag("exportV2", false); !older && !newer {
		f.fail(processors.Invalid.Errorf(`parameter "export" must be true, or left out`))
	}
	return config.ExportRequest{Filter: readFilter(f)}
}

type zipFile []byte

func (z zipFile) reply(bool) reply {
	return reply{http.StatusOK, "application/zip", map[string]string{"Content-Disposition": "attachment;filename=nacos_config_export.zip"}, z}
}

func (a *api) export(ctx context.Context, r config.ExportRequest) (zipFile, error) {
	var file bytes.Buffer
	packer := configzip.NewWriter(&file, time.Now())
	for more := true; more && file.Len() <= maxZip; {
		page, err := troupe.Read(ctx, a.node, config.Export, r)
		if err != nil {
			return nil, err
		}
		for _, d := range page.Documents {
			if err := packer.Add(d); err != nil {
				return nil, err
			}
		}
		r.After, more = page.Next, page.Next != ""
	}
	err := packer.Close()
	if file.Len() > maxZip {
		err = processors.TooLarge.Errorf("the zip would have over %d bytes; export a group at a time", maxZip)
	}
	return file.Bytes(), err
}

type zipImport struct {
	file      zipFile
	namespace string
	policy    config.Policy
	author    config.Author
}

func readImport(f *form) zipImport {
	if !f.flag("import", false) {
		f.fail(processors.Invalid.Errorf(`parameter "import" must be true, or left out`))
	}
	file, err := readUpload(f)
	if err != nil {
		f.fail(processors.Invalid.Errorf(`the body must be multipart/form-data, with the zip as "file": %v`, err))
	}
	return zipImport{file, f.text("namespace", "tenant", "namespaceId"), config.Policy(strings.ToLower(f.text("policy"))), readAuthor(f)}
}

// readUpload returns the part named file, and adds the others to the parameters.
func readUpload(f *form) (file zipFile, _ error) {
	_, kind, _ := mime.ParseMediaType(f.header.Get("Content-Type"))
	for parts := multipart.NewReader(bytes.NewReader(f.document()), kind["boundary"]); ; {
		part, err := parts.NextPart()
		if err == io.EOF && file != nil { //nolint:errorlint // A wrapped EOF is a body cut short.
			return file, nil
		}
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		if part.FormName() == "file" && file == nil {
			file = data
		} else {
			f.set(part.FormName(), string(data))
		}
	}
}

type importReport struct {
	Imported int          `json:"succCount"`
	Skipped  int          `json:"skipCount"`
	Skips    []configName `json:"skipData,omitzero"`
}

func (a *api) importZip(ctx context.Context, z zipImport) (restResult[importReport], error) {
	var report importReport
	documents, err := configzip.Read(bytes.NewReader(z.file), int64(len(z.file)), z.namespace)
	if err != nil {
		return restOK(report), err
	}
	for _, part := range (config.ImportRequest{Documents: documents, Policy: z.policy, Author: z.author, Merge: true}).Split() {
		result, err := troupe.Write(ctx, a.node, config.Import, part)
		if err != nil {
			f := *failureOf(err)
			f.message += fmt.Sprintf(" (%d configs were imported before that)", report.Imported)
			return restOK(report), &f
		}
		for i, action := range result.Actions {
			if action != config.Skipped {
				report.Imported++
				continue
			}
			report.Skipped++
			report.Skips = append(report.Skips, nameOf(part.Documents[i].Key))
		}
	}
	return restOK(report), nil
}
