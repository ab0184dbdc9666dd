package nacosapi

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
)

const (
	maxPollWait = 2 * time.Minute
	// pollMargin lets the answer arrive before the client gives up.
	pollMargin = 500 * time.Millisecond

	fieldEnd, lineEnd = "\x02", "\x01"
)

type longPoll struct {
	holdings []holding
	wait     time.Duration
	token    string
}

func readLongPoll(f *form) (p longPoll) {
	p.token = f.pass.token
	var err error
	if p.holdings, err = parseHoldings(f.required("Listening-Configs")); err != nil {
		f.fail(err)
	}
	f.ignore("tenant") // The Java client repeats it for the sake of permissions.
	if timeout := f.header.Get("Long-Pulling-Timeout"); timeout != "" && f.header.Get("Long-Pulling-Timeout-No-Hangup") != "true" {
		millis, err := parseCount(timeout)
		if err != nil {
			f.fail(processors.Invalid.Errorf("Long-Pulling-Timeout is %.80q: %v", timeout, err))
		}
		p.wait = time.Duration(min(int64(millis), maxPollWait.Milliseconds()))*time.Millisecond - pollMargin
	}
	return p
}

// parseHoldings reads lines of data id, group, MD5 and perhaps tenant.
func parseHoldings(text string) (holdings []holding, err error) {
	for line := range strings.SplitSeq(strings.TrimSuffix(text, lineEnd), lineEnd) {
		fields := strings.SplitN(line, fieldEnd, 5)
		if len(fields) != 3 && len(fields) != 4 {
			return nil, processors.Invalid.Errorf("Listening-Configs has the line %.80q; each must be dataId^2group^2MD5^1 or dataId^2group^2MD5^2tenant^1", line)
		}
		holdings = append(holdings, holding{configName{fields[0], fields[1], strings.Join(fields[3:], "")}, fields[2]})
	}
	return holdings, nil
}

// longPoll answers as soon as a config differs, and with nothing if the wait or
// the server ends first.
func (a *api) longPoll(ctx context.Context, p longPoll) (string, error) {
	defer a.longPolls.Add(-1)
	if a.longPolls.Add(1) > a.limits.longPolls {
		return "", processors.Overloaded.Errorf("%d long polls are already waiting on this node", a.limits.longPolls)
	}
	authorized, release := a.node.Credentials().WhileAuthorized(ctx, p.token, security.Read)
	defer release()
	waiting, cancel := a.untilStopping(authorized, p.wait)
	defer cancel()
	l := a.listeners.open()
	defer l.close()
	changed, err := l.listen(ctx, p.holdings)
	if err == nil && changed == nil {
		changed = l.next(waiting)
	}
	if _, err := a.authorize(pass{token: p.token}, security.Read); err != nil {
		return "", err
	}
	var lines strings.Builder
	for _, name := range changed {
		lines.WriteString(strings.TrimSuffix(name.DataID+fieldEnd+name.Group+fieldEnd+name.Tenant, fieldEnd) + lineEnd)
	}
	return url.QueryEscape(lines.String()), err
}
