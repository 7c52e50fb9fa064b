package poll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

const (
	maxPageBytes = 32 << 20
	maxRedirects = 5
	patience     = 2 * time.Minute
	// attempts is how often a request is made before its failure ends the session, and so shows in the status.
	attempts      = 5
	maxBackoff    = 5 * time.Minute
	maxRetryAfter = time.Hour
)

// Reader implements [record.Reader].
type Reader struct {
	config Config
	// base is the URL with all of its own parameters.
	base   *url.URL
	client *http.Client
	logger *slog.Logger
	// failures in a row, and notBefore in Unix nanoseconds, outlast a session.
	failures, notBefore atomic.Int64
	backoff             time.Duration
	// remembered is how many items of one round the cursor lists.
	remembered int
}

// New takes a valid config.
func New(config Config, logger *slog.Logger) *Reader {
	r := &Reader{config: config.withDefaults(), logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), backoff: time.Second, remembered: 20_000}
	r.base, _ = url.Parse(config.URL)
	if query := r.base.Query(); len(config.Query) > 0 {
		for name, value := range config.Query {
			query.Set(name, value)
		}
		r.base.RawQuery = query.Encode()
	}
	r.client = &http.Client{Timeout: patience, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) > maxRedirects {
			return problem(r.base.Host+" redirects again and again", "check poll.url and the credentials")
		}
		next.Header.Del("Referer")
		return r.refuseElsewhere(next.URL, "redirects to")
	}}
	return r
}

// refuseElsewhere keeps secrets at their host, and keeps a server from having Weir call others.
func (r *Reader) refuseElsewhere(to *url.URL, verb string) error {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	same := to.Scheme == r.base.Scheme && port(to) == port(r.base)
	secured := to.Scheme == "https" && port(to) == "443" && port(r.base) == "80"
	if strings.EqualFold(to.Hostname(), r.base.Hostname()) && (same || secured) && to.User == nil {
		return nil
	}
	return problem(fmt.Sprintf("%s %s %s://%s, and Weir calls only the host of poll.url", r.base.Host, verb, to.Scheme, to.Host), "if that one is right, write it in poll.url")
}

// response is a page as it came. Without a body, it has not changed.
type response struct {
	from   *url.URL
	header http.Header
	body   []byte
}

// fetch waits out a rate limit for as long as that lasts.
func (r *Reader) fetch(ctx context.Context, address *url.URL, etag string) (response, error) {
	for attempt := 1; ; {
		select {
		case <-ctx.Done():
			return response{}, ctx.Err()
		case <-time.After(time.Until(time.Unix(0, r.notBefore.Load()))):
		}
		answer, status, err := r.get(ctx, address, etag)
		if err == nil || ctx.Err() != nil {
			r.failures.Store(0)
			return answer, cmp.Or(ctx.Err(), err)
		}
		backoff := min(r.backoff<<min(r.failures.Add(1)-1, 16), maxBackoff)
		asked := retryAfter(answer.header, time.Now())
		pause := max(backoff/2+rand.N(backoff/2+1), asked)
		r.notBefore.Store(time.Now().Add(pause).UnixNano())
		limited := status == http.StatusTooManyRequests || status == http.StatusForbidden && asked > 0
		if !limited {
			if attempt++; attempt > attempts || status != 0 && status != http.StatusRequestTimeout && status < http.StatusInternalServerError {
				return answer, err
			}
		}
		r.logger.Warn("a request failed, and will be made again", "problem", err, "in", pause.Round(time.Millisecond))
	}
}

func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(at.Sub(now), maxRetryAfter)
	}
	return 0
}

// get returns the status 0 if the network failed. Its errors name the host alone, since the rest of a URL may be secret.
func (r *Reader) get(ctx context.Context, address *url.URL, etag string) (_ response, status int, _ error) {
	request := (&http.Request{Method: http.MethodGet, URL: address, Header: http.Header{"User-Agent": {"weir"}}}).WithContext(ctx)
	if !r.config.Feed {
		request.Header.Set("Accept", "application/json")
	}
	for name, value := range r.config.Headers {
		request.Header.Set(name, strings.TrimSpace(value))
	}
	request.Header.Del("Accept-Encoding") // The transport then asks for gzip, and expands it.
	if etag != "" {
		request.Header.Set("If-None-Match", etag)
	}
	reply, err := r.client.Do(request)
	if refused, ok := errors.AsType[*cdc.Problem](err); ok {
		return response{}, http.StatusFound, refused
	} else if err != nil {
		return response{}, 0, r.unreachable(err)
	}
	defer reply.Body.Close()
	answer, status := response{from: reply.Request.URL, header: reply.Header}, reply.StatusCode
	if status == http.StatusNoContent || status == http.StatusNotModified && etag != "" {
		return answer, status, nil
	}
	if status != http.StatusOK && status != http.StatusPartialContent {
		remedy := "check poll.url and the parameters"
		switch {
		case status == http.StatusUnauthorized, status == http.StatusForbidden:
			remedy = "check the credentials in poll.headers and poll.query"
		case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
			remedy = "if this lasts, check the server, or raise poll.interval"
		}
		return answer, status, problem(fmt.Sprintf("%s answered %d %s", r.base.Host, status, http.StatusText(status)), remedy)
	}
	if answer.body, err = io.ReadAll(io.LimitReader(reply.Body, maxPageBytes+1)); err != nil {
		return response{}, 0, r.unreachable(err)
	}
	if len(answer.body) > maxPageBytes {
		return response{}, status, problem(fmt.Sprintf("a page of %s is larger than %d MiB", r.base.Host, maxPageBytes>>20), "ask for smaller pages in poll.url")
	}
	return answer, status, nil
}

func (r *Reader) unreachable(err error) error {
	if outer, ok := errors.AsType[*url.Error](err); ok {
		err = outer.Err
	}
	// What the client quotes is the server's text, such as a Location that does not parse.
	reason, _, _ := strings.Cut(err.Error(), `"`)
	return problem(fmt.Sprintf("cannot read from %s (%s)", r.base.Host, strings.TrimRight(reason, ": ")), "check poll.url and the network")
}

// Check reads the first page.
func (r *Reader) Check(ctx context.Context) []cdc.Finding {
	answer, _, err := r.get(ctx, r.address(r.config.Cursor.Start, ""), "")
	var first page
	if err == nil {
		first, err = r.parse(answer, "")
	}
	if err != nil {
		return []cdc.Finding{record.Failure("poll", err)}
	}
	for _, item := range first.items {
		if item.fault != "" {
			return []cdc.Finding{{Check: "poll", Verdict: cdc.Warned, Detail: item.fault, Remedy: "check poll.id and poll.cursor.field; such an item becomes a dead letter"}}
		}
	}
	found := cdc.Finding{Check: "poll", Verdict: cdc.Passed, Detail: fmt.Sprintf("%d items on the first page of %s", len(first.items), r.base.Host)}
	switch paging := r.config.Next; {
	case paging.By == "" && !r.config.Feed && !r.config.Cursor.Ascending && nextLink(answer.header) != "":
		found.Verdict, found.Detail, found.Remedy = cdc.Warned, found.Detail+", and more pages that will not be read", "add `next: {by: link}`"
	case paging.Path != "" && first.next == "" && len(first.items) > 0 && lookUp(answer.body, paging.Path) == nil:
		found.Verdict, found.Detail = cdc.Warned, fmt.Sprintf("%s, which has nothing at poll.next.path (%q)", found.Detail, paging.Path)
		found.Remedy = "correct the path, unless that is the only page so far"
	}
	return []cdc.Finding{found}
}
