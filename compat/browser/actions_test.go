package browser

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/testenv"
)

func TestActionsOnAGroup(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, plain)
	_, followers, err := cluster.Leader(t.Context(), "kv")
	check(t, err)
	heir := followers[0].ID
	p := openConsole(t, cluster.Nodes()[0].HTTP)
	p.visit("kv")

	p.press("Transfer kv")
	p.choose("[name=to]", heir)
	p.press("Transfer")
	p.await("#notices", heir+" leads kv")
	p.await("#replicas tbody tr", "^"+heir+" leader ")
	p.await(":focus", "^Transfer$")

	p.press("Snapshot kv")
	p.press("Snapshot")
	p.await("#notices", "Saved 3 snapshots of kv")

	p.press("Place kv")
	p.choose(`[name="seat:n1"]`, "none")
	p.choose(`[name="seat:n3"]`, "learner")
	p.behold("place")
	p.press("Place")
	p.await("#replicas tbody tr", `\An2 leader .*\nn3 learner .*\z`)

	p.press("Place kv")
	p.do(chromedp.Click(chromedp.CSS("[name=auto]")))
	p.press("Place")
	p.await(".summary", "^healthy$")
	p.awaitCount("#replicas :is(.role.voter, .role.leader)", 3)

	p.excuse("status of 409")
	p.press("Recreate kv")
	p.fill("[name=confirmation]", "kv\r")
	p.await("dialog [role=alert]", "^rejected: kv is not lost$")
	p.behold("refusal")
	p.do(chromedp.KeyEvent(kb.Escape))
	p.awaitCount("dialog", 0)
}

func TestActionsOnNodes(t *testing.T) {
	t.Parallel()
	n1 := startCluster(t, plain).Nodes()[0]
	members, err := n1.Client.Admin(0).Nodes(t.Context())
	check(t, err)
	n4, err := local.Serve(t.Context(), plain.flag(), "--id=n4", "--data="+t.TempDir(), "--listen=127.0.0.1:0", "--join="+members[0].Address)
	check(t, err)
	t.Cleanup(n4.Kill)
	const rows = "#nodes tbody tr"
	p := openConsole(t, n1.HTTP)
	p.visit("Nodes")
	p.awaitCount(rows, 4)

	p.press("Drain n2")
	p.press("Drain")
	p.await("#notices", "Drained n2")
	p.await(rows, "^n2 .* draining 0 0 ")
	p.press("Activate n2")
	p.press("Activate")
	p.await("#notices", "Activated n2")
	p.await(rows, "^n2 .* active ")

	p.press("Replace n3")
	p.choose("[name=heir]", "n4")
	p.fill("[name=confirmation]", "n3\r")
	p.await("#notices", "Replaced n3 with n4")
	p.awaitCount(rows, 3)

	p.press("Remove n4")
	p.fill("[name=confirmation]", "n2\r")
	p.awaitCount("dialog [type=submit]:disabled", 1)
	p.awaitCount("dialog [role]", 0)
	p.fill("[name=confirmation]", "n4\r")
	p.await("#notices", "Removed n4")
	p.await(rows, `\An1 .*\nn2 .*\z`)
}

func TestABackupIsDownloadedWhole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := openConsole(t, startCluster(t, plain).Nodes()[0].HTTP)
	_, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	check(t, err)
	p.press("Back up")
	p.press("Back up")

	var files []string
	testenv.Eventually(t, func() error {
		if files, _ = filepath.Glob(filepath.Join(dir, "troupe-*.bak")); len(files) != 1 {
			return fmt.Errorf("the downloads are %v. The page shows: %s", files, p.text("dialog, #notices"))
		}
		return nil
	})
	data, err := os.ReadFile(files[0])
	check(t, err)
	info, err := groups.VerifyBackup(bytes.NewReader(data), nil)
	if err != nil || info.Cluster != string(plain) {
		t.Errorf("got a backup of %q, %v", info.Cluster, err)
	}
}
