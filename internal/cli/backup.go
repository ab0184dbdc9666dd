package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
)

type backupCommand struct {
	File  string `arg:"" help:"The file to write."`
	Force bool   `env:"-" help:"Replace the file if it exists, once the new backup is whole."`
}

func (c *backupCommand) Run(ctx context.Context, p Program, g *globals, client *httpapi.Client) error {
	if err := c.checkFile(); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(c.File), filepath.Base(c.File)+".partial-")
	if err != nil {
		return processors.Invalid.Errorf("%v", err)
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	defer context.AfterFunc(ctx, func() { _ = partial.Close() })() // Ctrl-C ends the verifying too.

	if err := client.Backup(ctx, io.MultiWriter(partial, p.meter(g, "receiving"))); err != nil {
		return err
	}
	if _, err := partial.Seek(0, io.SeekStart); err != nil {
		return err
	}
	info, err := groups.VerifyBackup(partial, p.meter(g, "verifying").show)
	if err != nil {
		return err
	}
	if err := errors.Join(partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := c.publish(partial.Name()); err != nil {
		return err
	}
	return p.printBackup(g, "saved "+c.File, info)
}

func (c *backupCommand) checkFile() error {
	switch existing, err := os.Lstat(c.File); {
	case c.File == "" || c.File == "-":
		return processors.Invalid.Errorf("a backup needs the name of a file, in which it is verified")
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return processors.Invalid.Errorf("%v", err)
	case !existing.Mode().IsRegular():
		return processors.Invalid.Errorf("%s exists, and is not a regular file", c.File)
	case !c.Force:
		return processors.Invalid.Errorf("%s exists; to replace it, give --force", c.File)
	}
	return nil
}

// publish gives a whole backup its name, durably.
func (c *backupCommand) publish(partial string) error {
	// A link, unlike a rename, fails if the name has been taken in the meantime.
	// Not every file system has links, so the other way must be safe enough too.
	if os.Link(partial, c.File) != nil {
		if err := c.checkFile(); err != nil {
			return err
		}
		if err := os.Rename(partial, c.File); err != nil {
			return err
		}
	}
	dir, err := os.Open(filepath.Dir(c.File))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (p Program) printBackup(g *globals, done string, info groups.BackupInfo) error {
	if g.JSON {
		return printJSON(p.Stdout, info)
	}
	_, err := fmt.Fprintln(p.Stdout, printable(fmt.Sprintf("%s: cluster %s as of %s, %d %s, %s",
		done, info.Cluster, info.Time.Format(time.RFC3339), len(info.Groups), either(len(info.Groups) == 1, "group", "groups"), size(info.Bytes))))
	return err
}
