package configzip

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// folder is the files of a zip that have yet to be taken, by path. It sees through
// what other tools change when they pack an export again.
type folder map[string]*zip.File

func openFolder(r io.ReaderAt, size int64) (folder, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, err
	}
	files, left := folder{}, uint64(size)
	for _, file := range archive.File {
		if file.CompressedSize64 > left { // Or one long stream could be unpacked for each of many names.
			return nil, errors.New("the zip's files overlap, or it is cut short")
		}
		left -= file.CompressedSize64
		name := strings.TrimPrefix(strings.ReplaceAll(file.Name, `\`, "/"), "./") // Some tools on Windows write backslashes.
		switch {
		case file.Mode().IsDir() || strings.HasSuffix(name, "/"):
			continue
		case !fs.ValidPath(name):
			return nil, fmt.Errorf("the name %.200q is not a relative path in UTF-8", file.Name)
		case files[name] != nil:
			return nil, fmt.Errorf("the zip has two files named %.200q", name)
		}
		files[name] = file
	}
	return files.unwrapped(), nil
}

// paths leaves out what file managers add.
func (f folder) paths() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(name string) bool {
		base := path.Base(name)
		return strings.HasPrefix(name, "__MACOSX/") || strings.HasPrefix(base, "._") || slices.Contains([]string{".DS_Store", "Thumbs.db", "desktop.ini"}, base)
	})
}

// unwrapped steps into a folder that holds the whole export. Unlike a group's, it has folders in it.
func (f folder) unwrapped() folder {
	paths := f.paths()
	if !slices.ContainsFunc(paths, func(name string) bool { return strings.Count(name, "/") > 1 }) {
		return f
	}
	wrapper := paths[0][:strings.Index(paths[0], "/")+1]
	if !strings.HasPrefix(paths[len(paths)-1], wrapper) { // They are sorted, so the ends speak for all.
		return f
	}
	inner := folder{}
	for name, file := range f {
		if rest, inside := strings.CutPrefix(name, wrapper); inside {
			inner[rest] = file
		}
	}
	return inner
}

// take unpacks a file, and removes it from the folder.
func (f folder) take(name string, limit uint64) ([]byte, error) {
	const encrypted = 1
	file := f[name]
	delete(f, name)
	switch {
	case !file.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case file.Flags&encrypted != 0:
		return nil, fmt.Errorf("%s needs a password: pack the zip without one", name)
	}
	// The zip library fails a file that is longer than it claims to be.
	if err := checkSize(name, file.UncompressedSize64, limit); err != nil {
		return nil, err
	}
	var data []byte
	content, err := file.Open()
	if err == nil {
		defer content.Close()
		data, err = io.ReadAll(content)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}
