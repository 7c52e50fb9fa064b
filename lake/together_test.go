package lake_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func TestTablesArePublishedInOneCommitOrElseEachByItself(t *testing.T) {
	const together = "shop.a,shop.b,shop.c,shop.d,shop.e,shop.f"
	for name, c := range map[string]struct {
		// fault is given each commit's tables.
		fault   func(tables string, do func() error) error
		commits int
		failing string
	}{
		"at once": {fault: func(_ string, do func() error) error { return do() }, commits: 1},
		"its reply lost": {commits: 1, fault: func(_ string, do func() error) error {
			_ = do()
			return errInjected
		}},
		"one table failing": {commits: 7, failing: "c", fault: func(tables string, do func() error) error {
			if strings.Contains(tables, "shop.c") {
				return errInjected
			}
			return do()
		}},
		"in conflict": {commits: 7, fault: func(tables string, do func() error) error {
			if tables == together {
				return lake.ErrConflict
			}
			return do()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, schema := newRig(t), simple()
			var all []lake.Publication
			for _, table := range []string{"f", "e", "d", "c", "b", "a"} {
				r.name = cdc.TableName{Namespace: "shop", Name: table}
				r.publish(r.upserts(1, schema, "1|old"))
				all = append(all, lake.Publication{Table: r.name, Pipeline: "p", Log: r.log, Changes: []lake.Change{r.upserts(2, schema, "1|"+table)}})
			}
			commits := make(chan string, 100)
			r.intercept(func(operation, target string, do func() error) error {
				if operation != "catalog-commit" {
					return do()
				}
				commits <- target
				return c.fault(target, do)
			})
			outcomes := r.PublishAll(t.Context(), r.index, slices.Clone(all))
			require.Len(t, commits, c.commits)
			require.Equal(t, together, <-commits)
			for i, p := range all {
				if r.name = p.Table; p.Table.Name == c.failing {
					require.ErrorIs(t, outcomes[i], errInjected)
					r.expect(schema, "1|old")
					continue
				}
				require.NoError(t, outcomes[i])
				r.expect(schema, "1|"+p.Table.Name)
			}
		})
	}
}
