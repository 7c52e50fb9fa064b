package bucket

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	icebergio "github.com/apache/iceberg-go/io"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

const (
	gcsScope    = "https://www.googleapis.com/auth/devstorage.read_write"
	gcsAttempts = 4
)

// gcsClient speaks the JSON API itself. Google's SDK brings gRPC and xDS, which
// would add 21 MB to the binary and 8 ms of CPU to the start of every command.
type gcsClient struct {
	http           *http.Client
	endpoint, name string
}

type gcsError answer

func (e gcsError) Error() string { return answer(e).String() }

func openGCS(ctx context.Context, root string, properties Properties) (client, error) {
	c := &gcsClient{
		endpoint: strings.TrimRight(cmp.Or(properties[icebergio.GCSServiceHost], "https://storage.googleapis.com"), "/"),
		name:     url.PathEscape(strings.TrimPrefix(root, "gs://")),
		// An upload in parts is answered with 308, which is no redirect.
		http: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	if token := properties[icebergio.GCSOAuthToken]; token != "" {
		c.http.Transport = &oauth2.Transport{Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}
	} else if !strings.HasPrefix(c.endpoint, "http://") { // That is an emulator, which is not to see the user's token.
		tokens, err := google.DefaultTokenSource(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: patience}), gcsScope)
		if err != nil {
			return nil, err
		}
		c.http.Transport = &oauth2.Transport{Source: tokens}
	}
	return c, nil
}

func (c *gcsClient) objects() string { return c.endpoint + "/storage/v1/b/" + c.name + "/o" }

func (c *gcsClient) uploadURL(kind, key string) string {
	return c.endpoint + "/upload/storage/v1/b/" + c.name + "/o?" + url.Values{"uploadType": {kind}, "name": {key}}.Encode()
}

// send repeats a request that may pass the next time, since each is idempotent.
func (c *gcsClient) send(ctx context.Context, method, address string, header http.Header, body []byte) (*http.Response, error) {
	for attempt := 1; ; attempt++ {
		request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Accept-Encoding", "identity")
		maps.Copy(request.Header, header)
		response, err := c.http.Do(request)
		if err == nil && (response.StatusCode < http.StatusMultipleChoices || response.StatusCode == http.StatusPermanentRedirect) {
			return response, nil
		}
		passing := true
		if err == nil {
			said, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // The status is enough.
			_ = response.Body.Close()
			a := answer{status: response.StatusCode}
			if a.status == http.StatusNotFound {
				a.noObject = strings.HasPrefix(address, c.objects()+"/") && !bytes.Contains(said, []byte("bucket does not exist"))
				a.noBucket = !a.noObject && method != http.MethodPut
			}
			err, passing = gcsError(a), a.status >= http.StatusInternalServerError || a.status == http.StatusTooManyRequests || a.status == http.StatusRequestTimeout
		}
		if !passing || attempt == gcsAttempts {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(50 * time.Millisecond << attempt):
		}
	}
}

// exchange is send for a reply in JSON, which may be of no interest.
func (c *gcsClient) exchange(ctx context.Context, method, address string, header http.Header, body []byte, reply any) (int, http.Header, error) {
	response, err := c.send(ctx, method, address, header, body)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	said, err := io.ReadAll(io.LimitReader(response.Body, PartBytes))
	if err == nil && reply != nil {
		err = json.Unmarshal(said, reply)
	}
	return response.StatusCode, response.Header, err
}

func (c *gcsClient) put(ctx context.Context, key string, content []byte) error {
	_, _, err := c.exchange(ctx, http.MethodPost, c.uploadURL("media", key), http.Header{"Content-Type": {contentType}}, content, nil)
	return err
}

func (c *gcsClient) get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error) {
	header := http.Header{}
	if length >= 0 {
		header.Set("Range", "bytes="+strconv.FormatInt(offset, 10)+"-"+strconv.FormatInt(offset+length-1, 10))
	}
	response, err := c.send(ctx, http.MethodGet, c.objects()+"/"+url.PathEscape(key)+"?alt=media", header, nil)
	if err != nil {
		return nil, 0, err
	}
	size := response.ContentLength
	if _, whole, ranged := strings.Cut(response.Header.Get("Content-Range"), "/"); ranged {
		size, err = strconv.ParseInt(whole, 10, 64)
	} else if offset > 0 || size < 0 {
		err = errors.New("the reply does not say what part of the object it is")
	}
	if err != nil {
		return nil, 0, errors.Join(err, response.Body.Close())
	}
	return response.Body, size, nil
}

func (c *gcsClient) copy(ctx context.Context, from, to string) error {
	address := c.objects() + "/" + url.PathEscape(from) + "/rewriteTo/b/" + c.name + "/o/" + url.PathEscape(to)
	for query := ""; ; {
		var reply struct {
			Done         bool
			RewriteToken string
		}
		if _, _, err := c.exchange(ctx, http.MethodPost, address+query, http.Header{"Content-Type": {"application/json"}}, []byte("{}"), &reply); err != nil || reply.Done {
			return err
		}
		query = "?rewriteToken=" + url.QueryEscape(reply.RewriteToken)
	}
}

func (c *gcsClient) remove(ctx context.Context, key string) error {
	_, _, err := c.exchange(ctx, http.MethodDelete, c.objects()+"/"+url.PathEscape(key), nil, nil, nil)
	return err
}

func (c *gcsClient) list(ctx context.Context, prefix, delimiter string, page []byte) (objects []Object, next []byte, err error) {
	query := url.Values{"prefix": {prefix}, "delimiter": {delimiter}, "pageToken": {string(page)}, "maxResults": {strconv.Itoa(listPage)}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	var reply struct {
		Items []struct {
			Name    string
			Size    int64 `json:",string"`
			Updated time.Time
		}
		NextPageToken string
	}
	_, _, err = c.exchange(ctx, http.MethodGet, c.objects()+"?"+query.Encode(), nil, nil, &reply)
	for _, item := range reply.Items {
		objects = append(objects, Object{item.Name, item.Size, item.Updated})
	}
	return objects, []byte(reply.NextPageToken), err
}

func (*gcsClient) answer(err error) answer {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
		return answer{status: http.StatusUnauthorized, code: refusal.ErrorCode}
	}
	refusal, _ := errors.AsType[gcsError](err)
	return answer(refusal)
}
