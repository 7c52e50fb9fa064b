package worker

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// readShop is a source that was read once, so that the journal does not reach its first rows.
func readShop() story {
	return story{{
		unseen(orders, "+a,1", "+b,7", "+c,x"),
		decided(cdc.TableStale, orders, nil), decided(cdc.ReadBegan, orders, keyed), chunked(orders, "a,1", "b,7", "c,x"), decided(cdc.ReadEnded, orders, nil),
		decided(cdc.TableCreated, clicks, keyless), changed(clicks, "+home,4", "+home,4", "+cart,x"),
	}}
}

// randomCut changes a few rows of both tables, and returns the keys of the orders among them.
func randomCut(draw *rand.Rand, s story) (events []event, touched []string) {
	value := func() string { return string("0123456789xx"[draw.IntN(12)]) }
	held, visits := map[string]string{}, s.rowsAt(clicks, len(s))
	for _, row := range s.rowsAt(orders, len(s)) {
		held[row[:1]] = row
	}
	var changes, clicked []string
	for range 1 + draw.IntN(5) {
		key, other := string(rune('a'+draw.IntN(8))), string(rune('a'+draw.IntN(8)))
		old := held[key]
		if delete(held, key); held[other] != "" || draw.IntN(3) > 0 {
			other = key
		}
		switch touched = append(touched, key, other); {
		case old == "":
			held[other] = other + "," + value()
			changes = append(changes, "+"+held[other])
		case draw.IntN(4) == 0:
			changes = append(changes, "-"+old)
		default:
			held[other] = other + "," + value()
			changes = append(changes, old+">"+held[other])
		}
		if row := "home," + value(); len(visits) == 0 || draw.IntN(2) == 0 {
			visits, clicked = append(visits, row), append(clicked, "+"+row)
		} else {
			visits, clicked = append(visits[1:], row), append(clicked, visits[0]+">"+row)
		}
	}
	return []event{changed(orders, changes...), changed(clicks, clicked...)}, touched
}

// made returns a version's rows of one source table, each as "table: row".
func made(version string, source cdc.TableName, rows ...string) []string {
	all := []string{}
	for _, row := range rows {
		first, value, _ := strings.Cut(row, ",")
		table, values := recipes()[version].makes(value)
		if source == clicks {
			table = clicks
		}
		for _, value := range values {
			all = append(all, fmt.Sprintf("%s: %s,%s", table.Name, first, value))
		}
	}
	slices.Sort(all)
	return all
}

func (u upgrades) shown(version string, source cdc.TableName) []string {
	tables, columns := []cdc.TableName{source}, []string{"id", "value"}
	if source == clicks {
		columns = []string{"page", "user"}
	} else if version == "split" {
		tables = []cdc.TableName{highOrders, lowOrders}
	}
	all := []string{}
	for _, table := range tables {
		for _, row := range u.scan(table, 0, columns...) {
			all = append(all, table.Name+": "+row)
		}
	}
	return all
}

func (u upgrades) requireMadeBy(version string, sources ...cdc.TableName) {
	u.Helper()
	require.Equal(u, version, u.version())
	for _, source := range sources {
		s := u.source.told()
		require.Equal(u, made(version, source, s.rowsAt(source, len(s))...), u.shown(version, source))
	}
}

// Whatever is applied, reprocessed and rolled back, a key has the rows of a version that has run since it last changed.
func TestAnySequenceOfUpgradesLeavesRightRows(t *testing.T) {
	seeds := []uint64{0, 1, 2, 3, 144, 165} // In the last two, indexes take turns at a row with several copies.
	for seed := uint64(4); *long && seed < 200; seed++ {
		if !slices.Contains(seeds, seed) {
			seeds = append(seeds, seed)
		}
	}
	names := []string{"plain", "loud", "small", "number", "twice", "split"}
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			draw, u := rand.New(rand.NewPCG(seed, 5)), newUpgrades(t, readShop())
			file, index := names[draw.IntN(len(names))], u.newIndex()
			u.runFile(file)
			// makers has the versions that may have made each key's rows, and stack what each rollback returns to.
			type moment struct {
				version string
				makers  map[string][]string
			}
			now, stack := moment{file, map[string][]string{}}, []moment{}
			for key := 'a'; key <= 'h'; key++ {
				now.makers[string(key)] = []string{file}
			}
			for range 14 {
				switch choice := draw.IntN(10); {
				case choice < 3:
					order := applying(names[draw.IntN(len(names))])
					if order.Reprocess = draw.IntN(3) == 0; order.Version == now.version && !order.Reprocess {
						continue
					}
					u.place(cdc.Apply, order)
					stack, now = append(stack, now), moment{order.Version, maps.Clone(now.makers)}
					for key, versions := range now.makers {
						if now.makers[key] = append(slices.Clone(versions), order.Version); order.Reprocess {
							now.makers[key] = []string{order.Version}
						}
					}
				case choice < 5 && len(stack) > 0:
					u.place(cdc.RollBack, mailbox.Order{})
					stack, now = stack[:len(stack)-1], stack[len(stack)-1]
				case choice == 5:
					u.source.add([]event{decided(cdc.TableTruncated, clicks, nil)})
				}
				events, touched := randomCut(draw, u.source.told())
				u.source.add(events)
				for _, m := range append(slices.Clone(stack), now) {
					for _, key := range touched {
						m.makers[key] = []string{m.version}
					}
				}
				config := Config{UntilCaughtUp: true}
				if draw.IntN(4) > 0 {
					config.Index = index
				}
				require.NoError(t, u.node(file, config).Run(t.Context()))
				u.requireMadeBy(now.version, clicks)
				s, shown := u.source.told(), u.shown(now.version, orders)
				for key, versions := range now.makers {
					source := slices.DeleteFunc(s.rowsAt(orders, len(s)), func(row string) bool { return row[:1] != key })
					got := slices.DeleteFunc(slices.Clone(shown), func(row string) bool { return !strings.Contains(row, ": "+key+",") })
					require.True(t, slices.ContainsFunc(versions, func(v string) bool { return slices.Equal(made(v, orders, source...), got) }),
						"%v became %v, which none of %v makes", source, got, versions)
				}
			}
		})
	}
}

func upgradedShop(t *testing.T, to mailbox.Order) upgrades {
	u := newUpgrades(t, readShop())
	u.runFile("loud")
	u.place(cdc.Apply, to)
	u.source.add([]event{changed(orders, "a,1>a,8", "b,7>d,2", "+e,3")})
	return u
}

func TestRollbackReplaysTheJournalAndReadsNothing(t *testing.T) {
	t.Parallel()
	u := upgradedShop(t, applying("small"))
	u.runFile("loud")
	assert.Equal(t, []string{"c,x!,loud", "d,2,small", "e,3,small"}, u.scan(orders, 0, "id", "value", "_weir_version"))
	before, snapshots := u.rereads(), len(u.snapshots(orders))

	u.place(cdc.RollBack, mailbox.Order{})
	u.runFile("loud")
	assert.Equal(t, []string{"a,8!,loud", "c,x!,loud", "d,2!,loud", "e,3!,loud"}, u.scan(orders, 0, "id", "value", "_weir_version"))
	assert.Len(t, u.snapshots(orders), snapshots+1, "readers saw the table on its way")
	assert.NotContains(t, u.source.requested()[before:], cdc.Request{Kind: cdc.Reread, Table: orders})
	assert.Equal(t, cdc.TableReplayed, u.decisionsAbout(orders)[len(u.decisionsAbout(orders))-1])
	u.requireMadeBy("loud", orders, clicks)
}

func TestAnUpgradeAndItsRollbackSurviveACrashAtEachWrite(t *testing.T) {
	t.Parallel()
	attempt := func(t *testing.T, s *saboteur) upgrades {
		u := upgradedShop(t, applying("small"))
		u.runFile("loud")
		u.place(cdc.RollBack, mailbox.Order{})
		u.place(cdc.Apply, applying("number"))
		u.place(cdc.RollBack, mailbox.Order{})
		ctx, die := context.WithCancel(t.Context())
		defer die()
		s.warehouse, s.die = u.warehouse, die
		_ = u.node("loud", Config{UntilCaughtUp: true, Lake: u.openLake(s.intercept)}).Run(ctx)
		return u
	}
	survey := &saboteur{}
	attempt(t, survey)
	victims := slices.DeleteFunc(survey.seen, func(operation string) bool {
		return !writes(operation) || !*long && !strings.HasPrefix(operation, "catalog") && !strings.Contains(operation, "/requests/")
	})
	require.Greater(t, len(victims), 10)
	for _, victim := range victims {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			u := attempt(t, &saboteur{victim: victim, crash: true, replyLost: true})
			u.runFile("loud")
			u.requireMadeBy("loud", orders, clicks)
			_, register := u.head()
			var history []string
			for _, version := range register.Versions {
				history = append(history, version.ID)
			}
			require.Equal(t, []string{"loud", "small", "loud", "number", "loud"}, history)
		})
	}
}

func TestOnlyAChangedFileIsApplied(t *testing.T) {
	t.Parallel()
	u := upgradedShop(t, applying("small"))
	for _, step := range []struct{ file, runs string }{{"loud", "small"}, {"loud", "small"}, {"plain", "plain"}, {"loud", "loud"}} {
		u.runFile(step.file)
		require.Equal(t, step.runs, u.version())
	}
	u.place(cdc.RollBack, mailbox.Order{})
	u.runFile("loud")
	u.runFile("loud")
	assert.Equal(t, "plain", u.version(), "a restart undid the rollback")

	moved := u.node("small", Config{UntilCaughtUp: true})
	moved.File = "moved.yaml"
	require.NoError(t, moved.Run(t.Context()))
	assert.Equal(t, "plain", u.version(), "an old file undid a later version from another folder")
}

func TestATrialRollsBack(t *testing.T) {
	for _, c := range []struct {
		version, cause string
		limit          float64
	}{{"broken", "it paused shop.", 1}, {"number", "rows were dead letters", 0.001}} {
		t.Run(c.version, func(t *testing.T) {
			t.Parallel()
			order := applying(c.version)
			order.Trial = &lineage.Trial{LeftMillis: time.Hour.Milliseconds(), MaxDeadLetters: c.limit}
			u := upgradedShop(t, order)
			u.runFile("loud")
			u.requireMadeBy("loud", orders, clicks)
			head, register := u.head()
			require.Len(t, register.Versions, 3)
			assert.Contains(t, register.Versions[2].Cause, c.cause)
			assert.Nil(t, head.Trial)
		})
	}
}

func TestATrialJudgesSilenceByTheCommitInterval(t *testing.T) {
	var watched trial
	watched.begin(&lineage.Trial{LeftMillis: time.Hour.Milliseconds()})
	watched.heardAt = time.Now().Add(-time.Minute)
	assert.Contains(t, watched.failure(nil, nil, time.Second), "has not committed for 1m")
	assert.Empty(t, watched.failure(nil, nil, time.Minute))
	watched.watch(true, true)
	assert.Empty(t, watched.failure(nil, errInjected, time.Second))
	assert.Contains(t, watched.failure(nil, &cdc.Problem{Cause: "no login", Permanent: true}, time.Second), "no login")
}

func TestATrialBlamesNoVersionForBeingShortOrForTheWorkersDelay(t *testing.T) {
	var watched trial
	watched.begin(&lineage.Trial{LeftMillis: 1000})
	watched.heardAt = time.Now().Add(-2 * time.Second)
	assert.Empty(t, watched.failure(nil, nil, time.Millisecond), "an idle source is heard about once a second")

	watched.heardAt = time.Now().Add(-time.Hour)
	watched.excuse(time.Now().Add(-2 * time.Hour))
	assert.Empty(t, watched.failure(nil, nil, time.Second))

	watched.heardAt = time.Now().Add(-3 * time.Hour)
	watched.excuse(time.Now().Add(-2 * time.Hour))
	assert.Contains(t, watched.failure(nil, nil, time.Second), "has not committed for 1h")
}

func TestOrdersAreRefusedWithoutAChange(t *testing.T) {
	t.Parallel()
	u := newUpgrades(t, readShop())
	u.runFile("loud")
	stale := applying("small")
	stale.Base = 99
	u.place(cdc.Save, mailbox.Order{Savepoint: "one"})
	refusals := map[string]string{
		u.place(cdc.RollBack, mailbox.Order{}).ID:                "no version came before",
		u.place(cdc.Apply, stale).ID:                             "has taken over since",
		u.place(cdc.Save, mailbox.Order{Savepoint: "one"}).ID:    "already",
		u.place(cdc.Restore, mailbox.Order{Savepoint: "two"}).ID: "no savepoint",
		u.place(cdc.Release, mailbox.Order{Savepoint: "two"}).ID: "no savepoint",
	}
	u.runFile("loud")
	for id, cause := range refusals {
		_, problem, err := FetchAnswer(u.lake, "shop", id)
		require.NoError(t, err)
		assert.Contains(t, problem, cause)
	}
	_, register := u.head()
	assert.Len(t, register.Versions, 1)
	assert.Len(t, register.Savepoints, 1)
}

func TestASavepointOutlivesRetention(t *testing.T) {
	t.Parallel()
	u := upgradedShop(t, applying("small"))
	forgetful := Maintenance{Enabled: true, SnapshotRetention: time.Nanosecond, JournalRetention: time.Nanosecond, JournalLimit: time.Hour, OrphanAge: time.Nanosecond}
	maintain := func() {
		w := u.worker(Config{UntilCaughtUp: true, Maintenance: forgetful})
		w.Index = nil
		require.NoError(t, w.Run(t.Context()))
	}
	u.runFile("loud")
	maintain()
	head, register := u.head()
	saved := register.Savepoints[0]
	require.Equal(t, saved.Checkpoint, head.Kept.Journal)

	u.place(cdc.RollBack, mailbox.Order{})
	u.runFile("loud")
	require.Contains(t, u.decisionsAbout(orders), cdc.TableReplayed)
	u.requireMadeBy("loud", orders, clicks)

	u.place(cdc.Release, mailbox.Order{Savepoint: saved.Name})
	u.source.add([]event{changed(orders, "+f,1")})
	u.runFile("loud")
	maintain()
	head, _ = u.head()
	assert.Greater(t, head.Kept.Journal, saved.Checkpoint)
	assert.Len(t, u.snapshots(orders), 1)
	u.requireMadeBy("loud", orders, clicks)
}

func TestTheTagsOfACrashedUpgradeAreSwept(t *testing.T) {
	t.Parallel()
	u := upgradedShop(t, applying("small"))
	u.runFile("loud")
	shown, err := u.lake.Snapshot(t.Context(), orders)
	require.NoError(t, err)
	for _, tag := range []string{lineage.Savepoint{Name: AutomaticPrefix + "0"}.Tag(), "mine"} {
		require.NoError(t, u.lake.Tag(t.Context(), orders, "shop", tag, shown.ID))
	}
	w := u.worker(Config{UntilCaughtUp: true, Maintenance: Maintenance{Enabled: true, SnapshotRetention: time.Hour, JournalRetention: time.Hour, OrphanAge: time.Hour}})
	w.Index = nil
	require.NoError(t, w.Run(t.Context()))
	tags, err := u.lake.Tags(t.Context(), orders)
	require.NoError(t, err)
	_, register := u.head()
	assert.ElementsMatch(t, []string{register.Savepoints[0].Tag(), "mine"}, tags)
}

func TestEachFailureIsOneDeadLetter(t *testing.T) {
	t.Parallel()
	u := newUpgrades(t, readShop())
	u.runFile("number")
	u.place(cdc.Save, mailbox.Order{Savepoint: "before"})
	u.source.add([]event{changed(orders, "a,1>a,x")})
	u.runFile("number")
	u.place(cdc.Restore, mailbox.Order{Savepoint: "before"})
	u.runFile("number")
	assert.Equal(t, []string{"b,7"}, u.scan(orders, 0, "id", "value"))
	assert.Equal(t, []string{
		`shop.clicks,step 1,{"page":"cart","user":"x"}`, `shop.orders,step 1,{"id":"a","value":"x"}`, `shop.orders,step 1,{"id":"c","value":"x"}`,
	}, u.scan(lineage.DeadLetterTable("shop"), 0, "table_name", "stage", "record"))
}

func TestATrialCountsTheRowsThatWereReprocessed(t *testing.T) {
	t.Parallel()
	u := newUpgrades(t, story{{decided(cdc.TableCreated, orders, keyed), changed(orders, "+a,x", "+b,x", "+c,1")}})
	u.runFile("loud")
	order := applying("number")
	order.Reprocess, order.Trial = true, &lineage.Trial{LeftMillis: time.Hour.Milliseconds(), MaxDeadLetters: 0.01}
	u.place(cdc.Apply, order)
	u.runFile("loud")
	u.requireMadeBy("loud", orders)
	_, register := u.head()
	assert.Contains(t, register.Versions[2].Cause, "2 of 3 rows were dead letters")
}

func TestARestoreWithoutItsJournalMakesEachTableAgain(t *testing.T) {
	t.Parallel()
	u := newUpgrades(t, readShop())
	u.place(cdc.Save, mailbox.Order{Savepoint: "old"})
	u.runFile("loud")
	w := u.worker(Config{UntilCaughtUp: true, Maintenance: Maintenance{Enabled: true, JournalRetention: time.Nanosecond, JournalLimit: time.Nanosecond}})
	w.Index = nil
	require.NoError(t, w.Run(t.Context()))
	head, register := u.head()
	require.Greater(t, head.Kept.Journal, register.Savepoints[0].Checkpoint)
	u.place(cdc.Restore, mailbox.Order{Savepoint: "old"})
	u.runFile("loud")
	assert.True(t, slices.ContainsFunc(u.source.requested(), func(r cdc.Request) bool { return r.Table == orders && r.Kind == cdc.Reread }))
	u.requireMadeBy("loud", orders, clicks)
}
