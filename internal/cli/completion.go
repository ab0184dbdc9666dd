package cli

import (
	"embed"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/troupe/troupe/processors"
)

// shells has a script for each, which asks the program what may come next. So none goes stale.
//
//go:embed shells
var shells embed.FS

// plainName needs no quoting in any shell.
var plainName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+-]*$`)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Run(p Program) error {
	if !plainName.MatchString(p.Name) {
		return processors.Invalid.Errorf("this program is named %q; completion needs a name of letters, digits and _.+-", p.Name)
	}
	script, err := shells.ReadFile("shells/" + c.Shell)
	if err == nil {
		_, err = io.WriteString(p.Stdout, strings.ReplaceAll(string(script), "PROGRAM", p.Name))
	}
	return err
}

// completeCommand answers the scripts: a line with a kind of offer, and then one for each word, with its help after a tab.
type completeCommand struct {
	// Words end with the one under the cursor, by which the shell filters the offers.
	Words []string `arg:"" optional:""`
}

const (
	offerWords       = "words"
	offerFiles       = "files"
	offerDirectories = "directories"
)

func (c *completeCommand) Run(p Program, parsed *kong.Context) error {
	at, current := cursor{command: parsed.Model.Node}, ""
	for i, word := range c.Words {
		if current = word; i < len(c.Words)-1 {
			at.pass(word)
		}
	}
	_, err := fmt.Fprintln(p.Stdout, strings.Join(at.offers(current), "\n"))
	return err
}

// cursor is a place in an unfinished command line, which kong would refuse to parse.
type cursor struct {
	command   *kong.Node
	arguments int
	// awaited is the flag whose value comes next.
	awaited *kong.Flag
}

func (c *cursor) pass(word string) {
	child := slices.IndexFunc(c.command.Children, func(n *kong.Node) bool { return n.Name == word })
	switch flag := c.flag(word); {
	case c.awaited != nil:
		c.awaited = nil
	case flag != nil && !flag.IsBool():
		c.awaited = flag
	case len(word) > 1 && word[0] == '-':
	case child >= 0:
		c.command = c.command.Children[child]
	default:
		c.arguments++
	}
}

func (c *cursor) flags() []*kong.Flag { return slices.Concat(c.command.AllFlags(true)...) }

func (c *cursor) flag(word string) *kong.Flag {
	for _, flag := range c.flags() {
		if word == "--"+flag.Name || flag.Short != 0 && word == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}

func (c *cursor) offers(current string) []string {
	offers, positional := []string{offerWords}, c.command.Positional
	switch name, _, assigned := strings.Cut(current, "="); {
	case c.awaited != nil:
		return valueOffers(c.awaited.Value, c.awaited.PlaceHolder)
	case assigned && c.flag(name) != nil:
		return valueOffers(c.flag(name).Value, c.flag(name).PlaceHolder)
	case strings.HasPrefix(current, "-") || len(c.command.Children)+len(positional) == 0:
		for _, flag := range c.flags() {
			offers = append(offers, "--"+flag.Name+"\t"+flag.Help)
		}
	case c.arguments < len(positional):
		return valueOffers(positional[c.arguments], strings.ToUpper(positional[c.arguments].Name))
	case c.arguments == 0:
		for _, child := range c.command.Children {
			if !child.Hidden {
				offers = append(offers, child.Name+"\t"+child.Help)
			}
		}
	}
	return offers
}

// valueOffers goes by what the help calls a value.
func valueOffers(value *kong.Value, placeholder string) []string {
	switch {
	case value.Enum != "":
		return append([]string{offerWords}, value.EnumSlice()...)
	case placeholder == "FILE":
		return []string{offerFiles}
	case placeholder == "DIR":
		return []string{offerDirectories}
	}
	return []string{offerWords}
}
