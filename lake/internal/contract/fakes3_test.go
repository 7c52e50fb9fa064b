package contract

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/lake/internal/bucket"
)

// fakeS3 has the bucket "lake". It takes any key that starts with "good" and is not revoked.
type fakeS3 struct {
	url string

	mu      sync.Mutex
	objects map[string][]byte
	parts   map[string]map[int][]byte
	revoked string
	// badCopies has every copy refused as a bad request.
	badCopies bool
	requests  []*http.Request
}

func newFakeS3(t *testing.T) *fakeS3 {
	f := &fakeS3{objects: map[string][]byte{}, parts: map[string]map[int][]byte{}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fakeS3) properties(key string) bucket.Properties {
	return bucket.Properties{"s3.endpoint": f.url, "s3.region": "us-east-1", "s3.access-key-id": key, "s3.secret-access-key": "secret"}
}

func (f *fakeS3) adapter() adapter {
	return adapter{Root: "s3://lake", Properties: f.properties("good"), Absent: "s3://absent", Strangers: f.properties("bad")}
}

// taken returns the requests since it was last called.
func (f *fakeS3) taken() (requests []*http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	requests, f.requests = f.requests, nil
	return requests
}

func accessKey(r *http.Request) string {
	key, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="), "/")
	return key
}

func (f *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var from io.Reader = r.Body
	if strings.Contains(r.Header.Get("Content-Encoding"), "aws-chunked") {
		from = httputil.NewChunkedReader(from)
	}
	body, _ := io.ReadAll(from)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, r)
	w.Header().Set("X-Amz-Request-Id", "301") // gocloud takes this for a missing bucket.
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
	name, key, _ := strings.Cut(r.URL.Path[1:], "/")
	query := r.URL.Query()
	source, _ := url.PathUnescape(strings.TrimPrefix(r.Header.Get("X-Amz-Copy-Source"), "lake/"))
	content, found := f.objects[key]
	switch copied, copyable := f.objects[source]; {
	case !strings.HasPrefix(accessKey(r), "good"), accessKey(r) == f.revoked:
		refuse(http.StatusForbidden, "AccessDenied")
	case name != "lake":
		refuse(http.StatusNotFound, "NoSuchBucket")
	case key == "":
		f.list(w, query)
	case query.Has("uploads"):
		f.parts[key] = map[int][]byte{}
		fmt.Fprint(w, "<Result><UploadId>1</UploadId></Result>")
	case query.Has("partNumber"):
		number, _ := strconv.Atoi(query.Get("partNumber"))
		f.parts[key][number] = body
	case query.Has("uploadId") && r.Method == http.MethodPost:
		f.objects[key] = nil
		for _, number := range slices.Sorted(maps.Keys(f.parts[key])) {
			f.objects[key] = append(f.objects[key], f.parts[key][number]...)
		}
		fmt.Fprint(w, "<Result></Result>")
	case r.Method == http.MethodDelete:
		delete(f.objects, key)
	case source != "" && f.badCopies:
		refuse(http.StatusBadRequest, "InvalidArgument")
	case source != "" && copyable:
		f.objects[key] = copied
		fmt.Fprint(w, "<Result></Result>")
	case source == "" && r.Method == http.MethodPut:
		f.objects[key] = body
	case !found:
		refuse(http.StatusNotFound, "NoSuchKey")
	case len(content) == 0 && r.Header.Get("Range") != "":
		refuse(http.StatusRequestedRangeNotSatisfiable, "InvalidRange")
	default:
		http.ServeContent(w, r, "", time.Now(), bytes.NewReader(content))
	}
}

func (f *fakeS3) list(w io.Writer, query url.Values) {
	type entry struct {
		Key          string
		Size         int
		LastModified time.Time
	}
	type page struct {
		Contents              []entry
		NextContinuationToken string `xml:",omitempty"`
	}
	var reply page
	for _, key := range slices.Sorted(maps.Keys(f.objects)) {
		rest, below := strings.CutPrefix(key, query.Get("prefix"))
		if !below || key < query.Get("continuation-token") || query.Get("delimiter") != "" && strings.Contains(rest, "/") {
			continue
		}
		if len(reply.Contents) == 1000 {
			reply.NextContinuationToken = key
			break
		}
		reply.Contents = append(reply.Contents, entry{key, len(f.objects[key]), time.Now().UTC()})
	}
	_ = xml.NewEncoder(w).Encode(reply)
}
