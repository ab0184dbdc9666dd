package browser

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/troupe/troupe/actors"
)

const historyRows = "#entity tbody tr"

func (p *page) showEntity(kind, id string) {
	p.t.Helper()
	p.fill("[name=type]", kind)
	p.fill("[name=id]", id+"\r")
}

func TestAHistoryIsPagedAndStaysText(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, bank).Nodes()
	const id = markup + " ?#%+/é"
	write(t, nodes[0], actors.Write{Group: "account", Op: "open", Entity: id, Key: markup, Correlation: markup})
	for amount := 2; amount <= 120; amount++ {
		write(t, nodes[0], actors.Write{Group: "account", Op: "deposit", Entity: id, Data: fmt.Appendf(nil, `{"amount":%d}`, amount)})
	}
	write(t, nodes[0], actors.Write{Group: "transfer", Op: "start", Entity: "t1", Data: []byte(`{"from":"<img src=x>","to":"</code><script>1</script>","amount":1}`)})

	p := openConsole(t, nodes[0].HTTP)
	p.visit("Entities")
	p.await("#types option", `\Aaccount\ntransfer\z`)
	p.showEntity("account", id)
	p.await("#entity dl", "^Id "+regexp.QuoteMeta(id)+` Version 120 State { "open": true, "balance": 7259 }$`)
	p.await(historyRows, `\A1 [\d-]{10} [\d:.]{12} opened {} `+regexp.QuoteMeta("key:"+markup+" "+markup)+"$")
	p.awaitCount(injected, 0)
	p.behold("entity")

	for _, turn := range []struct {
		link        string
		first, last int
	}{{"Next", 51, 100}, {"Next", 101, 120}, {"Previous", 51, 100}, {"First", 1, 50}, {"Last", 71, 120}} {
		p.press(turn.link)
		p.await(historyRows, fmt.Sprintf(`\A%d (?s:.*)^%d .* deposited {"amount":%[2]d} .*\z`, turn.first, turn.last))
		p.awaitCount(historyRows, turn.last-turn.first+1)
	}
	p.press("Previous")
	p.await(".heading:has(:focus)", "Versions 21–70")

	p.showEntity("transfer", "t1")
	p.await(historyRows, `ordered {"from":"<img src=x>","to":"</code><script>1</script>","amount":1}`)
	p.awaitCount(injected, 0)

	p.showEntity("account", "nobody")
	p.await("#entity", "Version 0 .* No events")

	p.excuse("status of 404")
	p.showEntity("shop", "nobody")
	p.await("#entity [role=alert]", `^not_found: there is no type of entity "shop"`)

	nodes[1].Kill()
	nodes[2].Kill()
	p.do(chromedp.Click(chromedp.CSS("[name=stale]")))
	p.showEntity("account", id)
	p.awaitCount(historyRows, 50)
}

func TestNumbersAreNotRounded(t *testing.T) {
	t.Parallel()
	n1 := startCluster(t, odd).Nodes()[0]
	const note = `{"max":18446744073709551615,"min":-9223372036854775808,"odd":[9007199254740993,0.10000000000000000001],"text":"9007199254740993"}`
	write(t, n1, actors.Write{Group: "note", Op: "add", Entity: "n", Data: []byte(note)})

	p := openConsole(t, n1.HTTP)
	p.visit("Entities")
	p.showEntity("note", "n")
	p.await(historyRows, " noted "+regexp.QuoteMeta(note))
}
