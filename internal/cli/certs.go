package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
)

// issuing is what certificates and tokens have in common.
type issuing struct {
	Dir  string `env:"-" placeholder:"DIR" type:"path" default:"./troupe-certs" help:"The authority's directory. Default: ${default}"`
	Days int    `env:"-" placeholder:"N" default:"365" help:"How long it is valid. Default: ${default}"`
}

func (i issuing) Validate() error {
	if i.Days < 1 || i.Days > 3650 {
		return fmt.Errorf("--days is %d; it must be from 1 to 3650", i.Days)
	}
	return nil
}

func (i issuing) expires() time.Time { return time.Now().AddDate(0, 0, i.Days).Truncate(time.Second) }

type certsCommand struct {
	Nodes   []string `arg:"" name:"ID=HOST" help:"Each node, with a name or address by which clients call it. Repeat an id for more. To renew, the id is enough."`
	Cluster string   `placeholder:"NAME" help:"The cluster's name. Default: that of the authority, or default"`
	Issuing issuing  `embed:""`
}

// issued is a file or directory that the command has written.
type issued struct {
	Path    string    `json:"path"`
	For     string    `json:"for"`
	Expires time.Time `json:"expires"`
}

func (c *certsCommand) Run(p Program, g *globals) error {
	made, err := c.issue()
	if err != nil {
		return processors.AsError(err, processors.Invalid)
	}
	if g.JSON {
		return printJSON(p.Stdout, made)
	}
	for _, item := range made {
		fmt.Fprintf(p.Stdout, "%s\t%s, until %s\n", printable(item.Path), item.For, item.Expires.Format(time.DateOnly))
	}
	_, err = fmt.Fprintf(p.Stdout, "Give each node its directory, for serve --certs, and each client %s and a token. Keep the rest off the nodes.\n", security.CAFile)
	return err
}

func (c *certsCommand) issue() (made []issued, err error) {
	hosts, err := hostsByNode(c.Nodes)
	if err != nil {
		return nil, err
	}
	authority, err := security.OpenAuthority(c.Issuing.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !strings.Contains(strings.Join(c.Nodes, ""), "="):
		err = fmt.Errorf("%s has no authority: to renew, give its --dir; for a new one, give each node as ID=HOST", c.Issuing.Dir)
	case errors.Is(err, fs.ErrNotExist):
		if authority, err = security.NewAuthority(c.Issuing.Dir, cmp.Or(c.Cluster, groups.DefaultCluster)); err == nil {
			made = append(made, issued{c.Issuing.Dir, "a new authority, of cluster " + authority.Cluster(), authority.Expires()})
		}
	case err == nil && c.Cluster != "" && c.Cluster != authority.Cluster():
		err = fmt.Errorf("the authority in %s is that of cluster %q, not %q", c.Issuing.Dir, authority.Cluster(), c.Cluster)
	}
	if err != nil {
		return nil, err
	}
	expires := c.Issuing.expires()
	for _, node := range slices.Sorted(maps.Keys(hosts)) {
		dir, err := authority.IssueNode(node, hosts[node], expires)
		if err != nil {
			return nil, err
		}
		made = append(made, issued{dir, "node " + node, expires})
	}
	for _, role := range []security.Role{security.Read, security.Write, security.Admin} {
		path := filepath.Join(c.Issuing.Dir, string(role)+".token")
		if _, err := os.Stat(path); err == nil {
			continue
		}
		token, err := authority.IssueToken(security.Grant{Holder: string(role), Role: role, Expires: expires})
		if err == nil {
			err = os.WriteFile(path, []byte(token+"\n"), 0o600)
		}
		if err != nil {
			return nil, err
		}
		made = append(made, issued{path, "role " + string(role), expires})
	}
	return made, nil
}

// hostsByNode also takes the value of --peers, with its commas and ports.
func hostsByNode(arguments []string) (map[string][]string, error) {
	hosts := map[string][]string{}
	for entry := range strings.SplitSeq(strings.Join(arguments, ","), ",") {
		node, name, named := strings.Cut(entry, "=")
		node, name = strings.TrimSpace(node), strings.TrimSpace(name)
		if node == "" && !named {
			continue
		}
		if err := processors.CheckName("node", node); err != nil {
			return nil, fmt.Errorf("%q is not ID or ID=HOST", entry)
		}
		if bare, _, err := net.SplitHostPort(name); err == nil {
			name = bare
		}
		given := hosts[node]
		if named {
			if err := security.CheckHost(name); err != nil {
				return nil, err
			}
			given = append(given, name)
		}
		hosts[node] = given
	}
	if len(hosts) == 0 {
		return nil, errors.New("no node is named")
	}
	return hosts, nil
}

type tokenCommand struct {
	Holder  string        `arg:"" help:"Who gets it: the name in the nodes' logs, and the one to revoke."`
	Role    security.Role `env:"-" required:"" enum:"read,write,admin" placeholder:"ROLE" help:"read, write or admin. Each includes those before it."`
	Issuing issuing       `embed:""`
}

func (c *tokenCommand) Run(p Program, g *globals) error {
	authority, err := security.OpenAuthority(c.Issuing.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return processors.Invalid.Errorf("%s has no authority: give the --dir that %s certs has made", c.Issuing.Dir, p.Name)
	}
	var token string
	if err == nil {
		token, err = authority.IssueToken(security.Grant{Holder: c.Holder, Role: c.Role, Expires: c.Issuing.expires()})
	}
	switch {
	case err != nil:
		return processors.AsError(err, processors.Invalid)
	case g.JSON:
		return printJSON(p.Stdout, map[string]string{"token": token})
	}
	_, err = fmt.Fprintln(p.Stdout, token)
	return err
}
