package contract

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// Each commit comes twice, as through a gateway that lost the first reply. One that took that for a conflict would delete its files.
func TestARESTCatalogTakesTheHeldBranch(t *testing.T) {
	t.Parallel()
	f := newFakeREST(t, &fakeREST{around: func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if isCommit(r) {
			body := string(must(io.ReadAll(r.Body)))
			r.Body = io.NopCloser(strings.NewReader(body))
			serve.ServeHTTP(httptest.NewRecorder(), r)
			r.Body = io.NopCloser(strings.NewReader(body))
		}
		serve.ServeHTTP(w, r)
	}})
	ctx, name := t.Context(), cdc.TableName{Namespace: "shop", Name: "orders"}
	l := must(lake.Open(ctx, lake.Config{Warehouse: t.TempDir(), Catalog: lake.CatalogConfig{URL: f.url}}))
	defer l.Close()
	index := must(lake.OpenIndex(t.TempDir()))
	defer index.Close()
	columns := []cdc.Column{{ID: cdc.FirstColumnID, Name: "id", Type: cdc.Type{Kind: cdc.Int}}, {ID: cdc.FirstColumnID + 1, Name: "added", Type: cdc.Type{Kind: cdc.Int}}}
	narrow, wide := &cdc.Schema{Columns: columns[:1], Key: []int{cdc.FirstColumnID}}, &cdc.Schema{Columns: columns, Key: []int{cdc.FirstColumnID}}
	changes := []lake.Change{{Checkpoint: 1, Schema: narrow, Reset: true}, {Checkpoint: 2, Schema: wide}, {Checkpoint: 3, Schema: wide}, {Checkpoint: 4, Schema: wide}}
	publish := func(end int) {
		require.NoError(t, l.Publish(ctx, index, lake.Publication{Table: name, Pipeline: "p", Log: "log", Changes: changes[:end]}))
	}
	// divert returns the outcome of each commit, of which the first follows meanwhile.
	divert := func(end int, meanwhile func()) (outcomes []error) {
		require.NoError(t, l.Divert(ctx, index, lake.Diversion{
			Table: name, Pipeline: "p", Log: "log", Review: "r", Changes: func(uint64) ([]lake.Change, error) { return changes[:end], nil },
			Turn: func(commit func(context.Context) error) error {
				if len(outcomes) == 0 {
					meanwhile()
				}
				outcomes = append(outcomes, commit(ctx))
				return outcomes[len(outcomes)-1]
			},
		}))
		return outcomes
	}
	publish(1)
	assert.Equal(t, []error{nil}, divert(2, func() {}))
	assert.Equal(t, 1, must(l.Scan(ctx, name, lake.ScanOptions{})).Schema.NumFields())
	assert.Equal(t, 2, must(l.Scan(ctx, name, lake.ScanOptions{Branch: lake.HeldBranch})).Schema.NumFields())

	assert.ErrorIs(t, divert(3, func() { divert(4, func() {}) })[0], lake.ErrConflict, "the branch's ref is asserted")
	publish(4)
	_, err := l.Scan(ctx, name, lake.ScanOptions{Branch: lake.HeldBranch})
	assert.ErrorContains(t, err, "no branch")
}
