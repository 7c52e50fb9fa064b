package contract

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
)

func isCommit(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/orders")
}

func TestRESTSendsACommitOnce(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusGatewayTimeout, http.StatusTemporaryRedirect, 0} {
		commits := 0
		f := newFakeREST(t, &fakeREST{around: func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
			if !isCommit(r) {
				serve.ServeHTTP(w, r)
				return
			}
			commits++
			if serve.ServeHTTP(httptest.NewRecorder(), r); status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Location", r.URL.Path)
			w.WriteHeader(status)
		}})
		c, name := f.adapter().rooted(t).connect(t), freshName()
		err := c.try(t, c.draft(t, name), 1)
		require.ErrorAs(t, err, new(*cdc.Problem))
		assert.NotErrorIs(t, err, catalog.ErrConflict)
		c.expect(t, name, 1)
		assert.Equal(t, 1, commits, status)
	}
}

func TestRESTDoesNotBuildOnAnothersCommitInItsReply(t *testing.T) {
	t.Parallel()
	f := newFakeREST(t, &fakeREST{})
	c, name := f.adapter().rooted(t).connect(t), freshName()
	base := c.set(t, c.draft(t, name), 1)
	f.committed = func(name cdc.TableName) {
		f.tables[name] = must(table.UpdateTableMetadata(f.tables[name], change(&catalog.Table{Metadata: f.tables[name]}, "another's"), ""))
	}
	mine := c.set(t, base, 2)
	assert.Equal(t, "2", mine.Metadata.Properties()["value"])
	assert.ErrorIs(t, c.try(t, mine, 3), catalog.ErrConflict)
	c.expect(t, name, "another's")
}

func TestRESTNoticesRenumberedColumns(t *testing.T) {
	t.Parallel()
	f := newFakeREST(t, &fakeREST{around: func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		r.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(must(io.ReadAll(r.Body))), `"id":2001`, `"id":1`)))
		serve.ServeHTTP(w, r)
	}})
	c := f.adapter().rooted(t).connect(t)
	assert.ErrorContains(t, c.try(t, c.draft(t, freshName()), 1), "changed the columns or field ids")
}

func TestRESTGetsANewTokenWhenOneEnds(t *testing.T) {
	t.Parallel()
	issued, valid, life := 0, "", 3600
	f := newFakeREST(t, &fakeREST{around: func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/v1/oauth/tokens" && r.PostFormValue("client_secret") == "hush" && r.PostFormValue("scope") == "catalog":
			issued++
			valid = fmt.Sprint("token-", issued)
			fmt.Fprintf(w, `{"access_token": %q, "token_type": "bearer", "expires_in": %d}`, valid, life)
		case r.Header.Get("Authorization") == "Bearer "+valid:
			serve.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error": {"message": "%s%s is wrong"}}`, r.Header.Get("Authorization"), r.PostFormValue("client_secret"))
		}
	}})
	a := f.adapter().rooted(t)
	a.Catalog.ClientID, a.Catalog.ClientSecret = "weir", "hush"
	c := a.connect(t)
	base := c.set(t, c.draft(t, freshName()), 1)
	assert.Equal(t, 1, issued)

	valid, life = "revoked", 1 // The next is so short that it is replaced before its next use.
	base = c.set(t, base, 2)
	c.expect(t, base.Name, 2)
	assert.Equal(t, 3, issued)

	adapter{Root: a.Root, Catalog: catalog.Config{URL: f.url, Token: valid}}.connect(t).expect(t, base.Name, 2)
	for _, wrong := range []catalog.Config{{URL: f.url, Token: "s3cret"}, {URL: f.url, ClientID: "weir", ClientSecret: "s3cret"}} {
		_, err := catalog.Connect(t.Context(), a.store(), wrong, nil, true)
		require.ErrorContains(t, err, "HTTP 401")
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestRESTSignsItsRequests(t *testing.T) {
	t.Parallel()
	f := newFakeREST(t, &fakeREST{around: func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		body := must(io.ReadAll(r.Body))
		assert.Regexp(t, `^AWS4-HMAC-SHA256 Credential=good/\d{8}/eu-west-1/s3tables/aws4_request, .*x-amz-content-sha256.*Signature=[0-9a-f]{64}$`, r.Header.Get("Authorization"))
		assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(body)), r.Header.Get("X-Amz-Content-Sha256"))
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		serve.ServeHTTP(w, r)
	}})
	a := f.adapter().rooted(t)
	a.Properties, a.Catalog.SigningName, a.Catalog.Region = newFakeS3(t).properties("good"), "s3tables", "eu-west-1"
	c := a.connect(t)
	c.set(t, c.draft(t, freshName()), 1)
}

func TestRESTVendsCredentialsForEachTable(t *testing.T) {
	t.Parallel()
	s3, vended, life := newFakeS3(t), 0, time.Hour
	f := newFakeREST(t, &fakeREST{root: "s3://lake/tables", vend: func(location string) object {
		vended++
		return object{"config": object{"s3.proxy-uri": "http://[", "s3.access-key-id": "bad"}, "storage-credentials": []object{
			{"prefix": location, "config": object{
				"s3.access-key-id": fmt.Sprint("good", vended), "s3.secret-access-key": "x", "s3.session-token-expires-at-ms": fmt.Sprint(time.Now().Add(life).UnixMilli()),
			}},
			{"prefix": "s3", "config": object{"s3.access-key-id": "bad"}},
		}}
	}})
	a := s3.adapter().rooted(t)
	a.Catalog.URL = f.url
	c := a.connect(t)
	keysUsed := func(err error) (keys []string) {
		t.Helper()
		require.NoError(t, err)
		for _, r := range s3.taken() {
			keys = append(keys, r.Method+" "+accessKey(r))
		}
		return keys
	}
	draft, staged := c.draft(t, freshName()), c.files.Location("staged")
	file := draft.Metadata.Location() + "/data/file"
	assert.Equal(t, []string{"PUT good"}, keysUsed(c.files.WriteFile(staged, []byte("rows"))))
	assert.Equal(t, []string{"GET good", "PUT good1"}, keysUsed(c.files.Copy(staged, file)))
	c.expect(t, c.set(t, draft, 1).Name, 1)
	assert.Equal(t, []string{"PUT good1"}, keysUsed(c.files.Replace(file, nil)))

	s3.revoked, life = "good1", -time.Second
	require.ErrorContains(t, c.files.Replace(file, nil), "does not let Weir write")
	s3.taken()
	assert.Equal(t, []string{"PUT good2"}, keysUsed(c.files.Replace(file, nil)))
	assert.Equal(t, []string{"PUT good3"}, keysUsed(c.files.Replace(file, nil)))

	a.Catalog.StorageCredentials = "own"
	own := a.connect(t)
	own.expect(t, draft.Name, 1)
	assert.Equal(t, []string{"PUT good"}, keysUsed(own.files.Replace(file, nil)))
}

// A writer deletes its new files after a conflict.
func TestRESTTakesNoConflictWithItselfForARefusal(t *testing.T) {
	t.Parallel()
	f := newFakeREST(t, &fakeREST{around: func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if isCommit(r) || strings.HasSuffix(r.URL.Path, "/commit") { // As a gateway does that lost the first reply.
			body := string(must(io.ReadAll(r.Body)))
			r.Body = io.NopCloser(strings.NewReader(body))
			serve.ServeHTTP(httptest.NewRecorder(), r)
			r.Body = io.NopCloser(strings.NewReader(body))
		}
		serve.ServeHTTP(w, r)
	}})
	c := f.adapter().rooted(t).connect(t)
	stale := c.set(t, c.draft(t, freshName()), 1)
	one, other := c.set(t, stale, 2), c.set(t, c.draft(t, freshName()), 1)
	assert.ErrorIs(t, c.try(t, stale, 3), catalog.ErrConflict)
	next, err := c.CommitAll(t.Context(), []catalog.Commit{{Base: one, Updates: change(one, 4)}, {Base: other, Updates: change(other, 4)}})
	require.NoError(t, err)
	c.expect(t, c.set(t, next[0], 5).Name, 5)
	c.expect(t, other.Name, 4)
}
