package worker

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// shopStory has a first read in chunks under changes, a key change, equal rows, a
// change of schema and a truncation. It is short, since each operation costs up to six runs.
func shopStory() story {
	return story{
		{
			unseen(orders, "+1,a", "+2,b", "+3,c"),
			decided(cdc.TableStale, orders, nil), decided(cdc.ReadBegan, orders, keyed), chunked(orders, "1,a"),
			decided(cdc.TableCreated, clicks, keyless), changed(clicks, "+home,x", "+home,x", "+cart,y"),
		},
		{
			changed(orders, "2,b>2,B", "+4,d"), chunked(orders, "2,b", "3,c"), decided(cdc.ReadEnded, orders, nil),
			changed(clicks, "-home,x", "+cart,y"),
		},
		{
			decided(cdc.TableAltered, orders, wider), changed(orders, "1,a>5,a,moved", "-3,c"),
			decided(cdc.TableTruncated, clicks, nil), changed(clicks, "+home,z"),
		},
	}
}

var (
	errInjected = errors.New("injected fault")
	// unrepeatable matches what differs in a file's name from run to run.
	unrepeatable = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{10,}|held-\w+`)
)

// saboteur names each operation by its kind, its target and how often that has
// come before, which does not depend on how goroutines interleave.
type saboteur struct {
	warehouse string
	victim    string
	// replyLost lets the victim happen. crash fails all that follows it.
	replyLost, crash bool
	// die spares a crashed worker its retries.
	die func()

	mu     sync.Mutex
	counts map[string]int
	seen   []string
	struck bool
}

func (s *saboteur) intercept(operation, target string, do func() error) error {
	name := operation + " " + unrepeatable.ReplaceAllString(strings.TrimPrefix(target, "file://"+s.warehouse+"/"), "*")
	s.mu.Lock()
	if s.counts == nil {
		s.counts = map[string]int{}
	}
	s.counts[name]++
	name = fmt.Sprintf("%s %d", name, s.counts[name])
	s.seen = append(s.seen, name)
	dead, hit := s.crash && s.struck, name == s.victim
	s.struck = s.struck || hit
	s.mu.Unlock()
	if hit && s.crash {
		defer s.die()
	}
	switch {
	case !dead && !hit:
		return do()
	case !dead && s.replyLost:
		_ = do()
	}
	return errInjected
}

// writes reports whether an operation leaves anything behind. For any other, a
// lost reply is the same as a failure before it.
func writes(operation string) bool {
	kind, _, _ := strings.Cut(operation, " ")
	return !slices.Contains([]string{"open", "read", "list", "catalog-load"}, kind)
}

// redundant leaves to -long the crashes whose like is tried anyway: one just after
// an operation leaves the lake as one just before the next does.
func redundant(victim, moment, sequel string) bool {
	if sequel == "carry on" || strings.HasPrefix(victim, "catalog-commit") {
		return false
	}
	return (moment == "before" && writes(victim)) != (sequel == "restart")
}

func TestEachOperationFailsInTurn(t *testing.T) {
	t.Parallel()
	failEachOperation(t, newRig, "catalog-commit shop.clicks,shop.orders 2")
}

func TestEachOperationOfARecoveryFailsInTurn(t *testing.T) {
	if !*long {
		t.Skip("use -long")
	}
	// It starts with a cut that is committed and not published, and without an index.
	failEachOperation(t, func(t *testing.T) *rig {
		r := newRig(t)
		require.ErrorContains(t, r.catchUp(newTeller(shopStory()[:1])), "shop.orders is stale")
		r.runBehind(clicks, shopStory()[:2])
		return r
	}, "catalog-commit shop.clicks,shop.orders 1")
}

func failEachOperation(t *testing.T, prepare func(*testing.T) *rig, lastCommit string) {
	r := prepare(t)
	census := &saboteur{warehouse: r.warehouse}
	require.NoError(t, r.worker(Config{Lake: r.openLake(census.intercept), Source: newTeller(shopStory()), UntilCaughtUp: true}).Run(t.Context()))
	r.requireEqualTo(shopStory(), orders, clicks)
	require.Contains(t, census.seen, lastCommit)
	t.Log(len(census.seen), "operations")

	for _, victim := range census.seen {
		for _, moment := range []string{"before", "reply lost"} {
			for _, sequel := range []string{"carry on", "restart", "restart without index"} {
				if moment == "reply lost" && !writes(victim) || !*long && redundant(victim, moment, sequel) {
					continue
				}
				t.Run(strings.ReplaceAll(victim, "/", ":")+"/"+moment+"/"+sequel, func(t *testing.T) {
					t.Parallel()
					r := prepare(t)
					r.survive(&saboteur{warehouse: r.warehouse, victim: victim, replyLost: moment == "reply lost", crash: sequel != "carry on"}, sequel == "restart")
				})
			}
		}
	}
}

func (r *rig) survive(fault *saboteur, keepIndex bool) {
	first := r.worker(Config{Lake: r.openLake(fault.intercept), Source: newTeller(shopStory()), UntilCaughtUp: true})
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	fault.die = cancel
	err := first.Run(ctx)
	require.True(r, fault.struck, "the operation never came")
	if fault.crash {
		second := Config{Source: newTeller(shopStory()), UntilCaughtUp: true}
		if keepIndex {
			second.Index = first.Index
		}
		err = r.worker(second).Run(r.Context())
	}
	require.NoError(r, err)

	var cuts []string
	for _, checkpoint := range r.checkpoints() {
		if len(checkpoint.Changes) > 0 {
			cuts = append(cuts, checkpoint.Position.GTIDs)
		}
	}
	require.Equal(r, []string{"1", "2", "3"}, cuts, "a cut was lost, doubled or read again")
	r.requireEqualTo(shopStory(), orders, clicks)
}
