package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/coordinator/internal/mailbox"
)

func TestADerivedTableWaitsForTheVerdictOnItsEvents(t *testing.T) {
	t.Parallel()
	s := newTill(t, true)
	node := func(config Config) *Worker {
		config.Derives = []stateful.Derive{{Into: joined.String(), From: orders.String(), Steps: []stateful.Step{{Deduplicate: &stateful.Deduplicate{By: []string{"id"}, TTL: time.Hour}}}}}
		w := s.node(config)
		w.Settings = func(table cdc.TableName) TableSettings {
			learning := s.learning
			learning.Enforce = table == orders
			return TableSettings{Learning: learning}
		}
		return w
	}
	catchUp := func() error { return node(Config{UntilCaughtUp: true}).Run(t.Context()) }
	require.NoError(t, catchUp())
	s.sell(spell{3000, nil})
	require.NoError(t, catchUp())
	require.Len(t, s.scan(joined, 0, "id"), 3000)
	baselines, err := judge.Baselines(s.lake, s.log().Head().Baselines, map[cdc.TableName]*cdc.Schema{joined: sales})
	require.NoError(t, err)
	require.NotNil(t, baselines[joined], "derived rows are learned from")

	run := s.start(node(Config{}))
	s.sell(spell{100, nil}, spell{6, inCents})
	s.untilCommitted()
	s.stop(run)
	require.Empty(t, s.log().Head().Tables[orders].Breach.ID)
	require.Len(t, s.scan(joined, 0, "id"), 3000)
	require.ErrorContains(t, catchUp(), "shop.joined is held: it is derived from shop.orders")
	require.Len(t, s.scan(joined, 0, "id"), 3000)
	require.Less(t, s.log().Head().Needed(), s.log().Head().Tables[joined].Upstream.Gate, "a fix needs the state from before")

	s.order(cdc.Approve, mailbox.Order{Review: s.untilHeld().ID})
	require.NoError(t, catchUp())
	require.Len(t, s.scan(joined, 0, "id"), 3106)
}
