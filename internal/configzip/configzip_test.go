package configzip_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/troupe/troupe/internal/configzip"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

type file struct{ name, content string }

const (
	listing = "metadata:\n- appName: shop\n  dataId: shop.yaml\n  desc: 商店\n  group: DEFAULT_GROUP\n  type: yaml\n- dataId: '1.10'\n  group: G\n  type: text\n"
	shop    = "\uFEFFa: 1 \r\n"
)

var (
	configs = []file{{"DEFAULT_GROUP/shop.yaml", shop}, {"G/1.10", "\xff\x00"}}
	export  = with(configs, file{".metadata.yml", listing})
)

func with(files []file, more ...file) []file { return slices.Concat(files, more) }

func renamed(files []file, rename func(string) string) (all []file) {
	for _, f := range files {
		all = append(all, file{rename(f.name), f.content})
	}
	return all
}

func wrapped(files []file) []file {
	return renamed(files, func(name string) string { return "export/" + name })
}

func pack(t *testing.T, files []file, edits ...func(*zip.FileHeader)) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, f := range files {
		size := uint64(len(f.content))
		header := &zip.FileHeader{Name: f.name, CRC32: crc32.ChecksumIEEE([]byte(f.content)), CompressedSize64: size, UncompressedSize64: size}
		for _, edit := range edits {
			edit(header)
		}
		w, err := archive.CreateRaw(header)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(w, f.content) // Close reports it.
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func read(data []byte) ([]config.Document, error) {
	return configzip.Read(bytes.NewReader(data), int64(len(data)), "dev")
}

func TestRepackingChangesNothing(t *testing.T) {
	current := []config.Document{
		{Key: config.Key{Namespace: "dev", Group: "DEFAULT_GROUP", DataID: "shop.yaml"}, Content: shop, App: "shop", Type: "yaml", Description: "商店"},
		{Key: config.Key{Namespace: "dev", Group: "G", DataID: "1.10"}, Content: "\xff\x00", Type: "text"},
	}
	legacy := []config.Document{{Key: current[0].Key, Content: shop, App: "shop"}, {Key: current[1].Key, Content: "\xff\x00"}}
	const apps = "DEFAULT_GROUP.shop~yaml.app=shop\r\n"
	for layout, c := range map[string]struct {
		files []file
		want  []config.Document
	}{
		"current":          {export, current},
		"saved on Windows": {with(configs, file{".metadata.yml", "\uFEFF" + strings.ReplaceAll(listing, "\n", "\r\n")}), current},
		"legacy":           {with(configs, file{".meta.yml", apps}), legacy},
		"legacy, edited":   {with(configs, file{".meta.yml", "\uFEFF \nG.gone.app=x\r" + "DEFAULT_GROUP.shop~yaml.app = shop "}), legacy},
		"one bare group":   {configs[1:], legacy[1:]},
	} {
		for tool, files := range map[string][]file{
			"Nacos":      c.files,
			"macOS":      with(wrapped(with(c.files, file{"G/", ""}, file{".DS_Store", "x"}, file{"G/.DS_Store", "x"})), file{"__MACOSX/export/G/._1.10", "x"}),
			"PowerShell": renamed(wrapped(with(c.files, file{"G/Thumbs.db", "x"}, file{"G/desktop.ini", "x"})), strings.NewReplacer("/", `\`).Replace),
			"tar":        renamed(with(c.files, file{"", ""}), func(name string) string { return "./" + name }),
		} {
			if got, err := read(pack(t, files)); err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("%s, packed by %s: got %+v, %v", layout, tool, got, err)
			}
		}
	}
}

func TestBadZipsAreRefusedByName(t *testing.T) {
	listed := func(text string) []byte { return pack(t, with(configs, file{".metadata.yml", text})) }
	edited := func(edit func(*zip.FileHeader)) []byte { return pack(t, configs, edit) }
	for _, c := range []struct {
		zip  []byte
		code processors.Code
		text string
	}{
		{[]byte("a=1"), processors.Invalid, "not a valid zip"},
		{pack(t, nil), processors.Invalid, "no configs"},
		{pack(t, []file{{"shop.yaml", "a"}}), processors.Invalid, `"shop.yaml" is not at GROUP/dataId`},
		{pack(t, wrapped(wrapped(export))), processors.Invalid, "is not at GROUP/dataId"},
		{pack(t, []file{{"../a", "a"}}), processors.Invalid, "not a relative path"},
		{pack(t, []file{{"G/\xc9\xcc", "a"}}), processors.Invalid, "UTF-8"},
		{pack(t, []file{{"G/50%", "a"}}), processors.Invalid, "has a %"},
		{pack(t, []file{{"G/a", ""}}), processors.Invalid, `G/a: field "content" is required`},
		{pack(t, with(export, configs[1])), processors.Invalid, `two files named "G/1.10"`},
		{pack(t, with(export, file{"G/new", "a"})), processors.Invalid, `"G/new" is not listed`},
		{pack(t, export[1:]), processors.Invalid, "no such file"},
		{pack(t, with(configs, file{".meta.yml", "shop"})), processors.Invalid, `.meta.yml: the line "shop"`},
		{listed(listing + "- {group: G, dataId: '1.10'}"), processors.Invalid, "more than once"},
		{listed(listing + "- {dataId: a}"), processors.Invalid, "needs a group"},
		{listed(listing + "  Desc: a"), processors.Invalid, "line 10: field Desc"},
		{listed(listing + "---\n" + listing), processors.Invalid, "follows its first"},
		{listed("metadata: [{" + strings.Repeat("a,", 5000) + "}]"), processors.Invalid, "over 16 fields"},
		{listed("metadata: [" + strings.Repeat("a,", 1<<20) + "]"), processors.Invalid, "far more than a list of 2 files"},
		{listed("metadata:\n- {group: &g G, dataId: *g}"), processors.Invalid, "line 2 has an alias"},
		{edited(func(h *zip.FileHeader) { h.CompressedSize64 = 200 }), processors.Invalid, "overlap"},
		{listed("metadata: ["), processors.Invalid, ".metadata.yml: yaml: line 1"},
		{edited(func(h *zip.FileHeader) { h.CRC32++ }), processors.Invalid, "shop.yaml: zip: checksum"},
		{edited(func(h *zip.FileHeader) { h.Flags = 1 }), processors.Invalid, "password"},
		{edited(func(h *zip.FileHeader) { h.SetMode(fs.ModeSymlink) }), processors.Invalid, "not a regular file"},
		{edited(func(h *zip.FileHeader) { h.UncompressedSize64 = 1 }), processors.Invalid, "shop.yaml: zip: not a valid"},
		{edited(func(h *zip.FileHeader) { h.UncompressedSize64 = config.MaxContent + 1 }), processors.TooLarge, "shop.yaml has 737281 bytes"},
		{pack(t, export, func(h *zip.FileHeader) { h.UncompressedSize64 = 1 << 30 }), processors.TooLarge, ".metadata.yml has"},
	} {
		if got, err := read(c.zip); got != nil || !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("got %v, want %s: …%s…", err, c.code, c.text)
		}
	}
	if _, err := configzip.Read(bytes.NewReader(nil), configzip.MaxZip+1, ""); !errors.Is(err, processors.TooLarge) {
		t.Errorf("a zip past the limit: %v", err)
	}
}

func TestABombIsRefusedBeforeItIsUnpacked(t *testing.T) {
	var squeezed bytes.Buffer
	w, _ := flate.NewWriter(&squeezed, flate.BestSpeed)
	if _, err := w.Write(make([]byte, config.MaxContent)); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot compress")
	}
	files := make([]file, configzip.MaxContents/config.MaxContent+1)
	for i := range files {
		files[i] = file{fmt.Sprint("G/", i), squeezed.String()}
	}
	// The checksums are wrong, so unpacking any file would give another error.
	_, err := read(pack(t, files, func(h *zip.FileHeader) { h.Method, h.UncompressedSize64 = zip.Deflate, config.MaxContent }))
	if !errors.Is(err, processors.TooLarge) {
		t.Errorf("got %v", err)
	}
}

func write(t rapid.TB, documents []config.Document) (data []byte, files []*zip.File) {
	var out bytes.Buffer
	w := configzip.NewWriter(&out, time.Now())
	for _, d := range documents {
		if err := w.Add(d); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(out.Bytes()), int64(out.Len()))
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), archive.File
}

func TestAnExportHasWhatNacosRequires(t *testing.T) {
	_, files := write(t, []config.Document{{Key: config.Key{DataID: "a:b.c"}, Content: "1"}})
	if len(files) != 2 || files[0].Name != "DEFAULT_GROUP/a:b.c" || files[1].Name != ".metadata.yml" {
		t.Fatalf("got %+v", files)
	}
	metadata, err := files[1].Open()
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := io.ReadAll(metadata); !bytes.HasPrefix(text, []byte("metadata:\n")) || !bytes.Contains(text, []byte(`type: "text"`)) {
		t.Errorf("got %s", text)
	}
}

func TestEveryDocumentComesBack(t *testing.T) {
	awkward := rapid.SampledFrom([]string{".", "..", "a/b", `a\b`, "a%2Fb", ".DS_Store", "__MACOSX", ".metadata.yml", "null", "yes", "1.10", " a ", "\n\ta\r\n", "\uFEFF"})
	text := rapid.OneOf(awkward, rapid.StringN(0, 20, -1))
	document := rapid.Custom(func(t *rapid.T) config.Document {
		d := config.Document{
			Key:     config.Key{Namespace: "dev", Group: text.Draw(t, "group"), DataID: text.Draw(t, "dataId")}.WithDefaults(),
			Content: config.Content(rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "content")),
			Type:    text.Draw(t, "type"), App: text.Draw(t, "app"), Description: text.Draw(t, "description"), EncryptedDataKey: text.Draw(t, "key"),
			Tags: append([]string(nil), rapid.SliceOfN(awkward, 0, 3).Draw(t, "tags")...),
		}
		if d.Validate() != nil {
			t.Skip()
		}
		return d
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfNDistinct(document, 1, 4, func(d config.Document) config.Key { return d.Key }).Draw(t, "documents")
		data, files := write(t, want)
		for _, f := range files {
			if !filepath.IsLocal(f.Name) || strings.Count(f.Name, "/") > 1 {
				t.Fatalf("%q leaves its folder", f.Name)
			}
		}
		if got, err := read(data); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, %v", got, err)
		}
	})
}
