package worker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// spreadOver returns a pipeline whose tasks have all written rows.
func spreadOver(t *testing.T, version splitVersion, prepare ...func(*tasks)) *tasks {
	s := newTasks(t, version)
	for _, change := range prepare {
		change(s)
	}
	s.produce("")
	s.awaitRows()
	s.awaitSpread(version.Tasks)
	s.produce("")
	s.awaitRows()
	return s
}

func TestTasksLoseAndDoubleNothingWhereverTheyDie(t *testing.T) {
	seeds := uint64(2)
	if *long {
		seeds = 20
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			draw, s := rand.New(rand.NewPCG(seed, 1)), newTasks(t, splitVersion{Tasks: 3})
			if seed%2 == 1 {
				s.maintenance = Maintenance{Enabled: true, SnapshotRetention: time.Second, JournalRetention: time.Second}
			}
			var bad int64
			fields := map[string]string{}
			for round, count := range []int{3, 2, 3, 1, 3} {
				if round > 0 {
					require.Empty(t, s.ask(cdc.Apply, splitVersion{Tasks: count}.order()))
				}
				for range 4 {
					checkpoint := s.log(0).Head().Number
					if victim := s.workers[draw.IntN(3)]; victim != nil {
						victim.left.Store(draw.Int64N(4))
					}
					s.produce("")
					if name := fmt.Sprint("f", draw.IntN(8)); draw.IntN(3) == 0 {
						s.produce(fmt.Sprintf(`, %q: %q`, name, name), draw.IntN(splitPartitions))
						fields[s.ids[len(s.ids)-1]] = name
					} else {
						s.send(draw.IntN(splitPartitions), "not JSON")
						bad++
					}
					s.until("task 0 commits", func() bool {
						s.produce("")
						return s.log(0).Head().Number > checkpoint+2
					})
				}
			}
			s.awaitRows()
			for id, name := range fields {
				require.Contains(t, s.rows(splitEvents, "id", name), id+"|"+name)
			}
			s.rescale(splitVersion{Tasks: 1})
			s.until("the letters are published", func() bool { return len(s.rows(lineage.DeadLetterTable("shop"), "id")) >= int(bad) })
			s.haltAll()
			incidents, err := s.log(0).Incidents()
			require.NoError(t, err)
			require.Equal(t, bad, incidents.OpenLetters())
			require.Len(t, s.rows(lineage.DeadLetterTable("shop"), "id"), int(bad))
			require.ElementsMatch(t, s.ids, s.rows(splitEvents, "id"))
			require.Positive(t, s.log(1).Head().Split.Records+s.log(2).Head().Split.Records, "the other tasks have written nothing")
		})
	}
}

func TestOnlyTaskZeroGivesOutFieldIDs(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 3, Factor: 10})
	first := len(s.ids)
	s.produce(`, "a": "text"`, s.heldBy(1)[0])
	s.produce(`, "b": 7`, s.heldBy(2)[0])
	s.awaitRows()
	s.awaitSpread(3)
	before := s.log(1).Head().Split.Records
	s.produce(`, "a": "both", "b": 8`, s.heldBy(1)[0])
	s.awaitRows()
	require.Subset(t, s.rows(splitEvents, "times", "a", "b"), []string{fmt.Sprint(first+1, "0|text|"), fmt.Sprint(first+2, "0||7"), fmt.Sprint(first+3, "0|both|8")})
	require.Equal(t, before+1, s.log(1).Head().Split.Records, "it reads the new fields by itself")
	require.Contains(t, fmt.Sprint(s.decisions(1, cdc.PartitionsReleased), s.decisions(2, cdc.PartitionsReleased)), "only task 0 can decide")
	require.Empty(t, s.decisions(1, cdc.TableAltered))
}

func TestANewTypeKeepsEveryTasksValues(t *testing.T) {
	t.Parallel()
	s := newTasks(t, splitVersion{Tasks: 2})
	s.produce(`, "n": 1`)
	s.awaitSpread(2)
	s.produce(`, "n": 1`)
	s.awaitRows()
	s.rescale(splitVersion{Tasks: 2, Pinned: "string"})
	s.until("task 1 follows", func() bool { return s.log(1).Head().Version == s.log(0).Head().Version })
	s.produce(`, "n": "x"`)
	s.awaitRows()
	require.ElementsMatch(t, slices.Concat(slices.Repeat([]string{"1|"}, 12), slices.Repeat([]string{"|x"}, 6)), s.rows(splitEvents, "n_long", "n"))
}

func TestADriftInAnotherTaskIsAnIncidentOfThePipeline(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 2})
	before := len(s.decisions(1, cdc.PartitionsReleased)) // Task 1 may have met the very first records.
	for letters := range int64(3) {
		s.awaitSpread(2)
		s.send(s.heldBy(1)[0], `{"id": {"nested": true}}`)
		s.until("the letter is counted", func() bool { return s.workers[0].Status().OpenDeadLetters == letters+1 })
	}
	incidents := s.workers[0].Status().Incidents
	require.Len(t, incidents, 1)
	require.Equal(t, lineage.Drift, incidents[0].Kind)
	require.Len(t, s.decisions(1, cdc.PartitionsReleased), before+1, "a drift that is known moves no partition")
	require.Empty(t, s.workers[1].Status().Incidents)
	require.Empty(t, s.ask(cdc.Discard, mailbox.Order{}))
	s.until("they are settled", func() bool { return s.workers[0].Status().OpenDeadLetters == 0 })
}

func TestDeadLettersWaitForTaskZeroAndCanBeListedMeanwhile(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 2}, func(s *tasks) { s.breaker = Breaker{MaxRate: 0.1, Window: time.Hour, MinCount: 2} })
	partition := s.heldBy(1)[0]
	s.halt(0)
	waiting := func() (count int) {
		require.NoError(t, EachUncollected(t.Context(), s.lake, "shop", s.log(0).Head(), func(*lineage.Checkpoint, cdc.DeadLetter) error {
			count++
			return nil
		}))
		return count
	}
	for range 40 {
		s.produce("", partition)
	}
	s.send(partition, "not JSON")
	s.send(partition, "nor this")
	require.Eventually(t, func() bool { return waiting() == 2 }, patience, 10*time.Millisecond)
	s.until("task 0 has them", func() bool { return s.workers[0].Status().OpenDeadLetters == 2 })
	require.Zero(t, waiting())
	s.send(partition, "nor that")
	s.until("task 0 has it", func() bool { return s.workers[0].Status().OpenDeadLetters == 3 })
	require.Nil(t, s.log(0).Head().Pause, "the breaker counts every task's records")
	for range 10 {
		s.send(partition, "too many")
	}
	s.until("the breaker trips", func() bool { return s.log(0).Head().Pause != nil })
}

func TestAPauseCallsThePartitionsHomeForASeek(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 3})
	partition := s.heldBy(2)[0]
	seek := mailbox.Order{Seek: fmt.Appendf(nil, `{"format": 1, "moves": [{"topic": "events", "count": 6, "offsets": {"%d": 3}}]}`, partition)}
	require.Contains(t, s.ask(cdc.Seek, seek), fmt.Sprintf("task 2 holds events/%d; run `weir pipeline pause`", partition))
	require.Empty(t, s.ask(cdc.Pause, mailbox.Order{}))
	s.until("all are home", func() bool { return len(s.heldBy(0)) == splitPartitions && s.workers[2].Status().State == Paused })
	s.send(partition, `{"id": -1}`)
	require.Empty(t, s.ask(cdc.Seek, seek))
	require.Empty(t, s.ask(cdc.Resume, mailbox.Order{}))
	s.awaitSpread(3)
	s.produce("")
	s.awaitRows()
}

func TestAGapInAnotherTasksPartitionPausesThePipeline(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 2})
	partition := s.heldBy(1)[0]
	s.halt(1)
	s.send(partition, `{"id": -1}`)
	offsets := kadm.Offsets{}
	offsets.AddOffset("events", int32(partition), 3, -1)
	_, err := kadm.NewClient(s.client).DeleteRecords(t.Context(), offsets)
	require.NoError(t, err)
	s.until("it is paused", func() bool { return s.log(0).Head().Pause != nil })
	require.Contains(t, s.log(0).Head().Pause.Cause, fmt.Sprintf("events/%d lost offset 2", partition))
}

func TestNoOrderDropsAnotherTasksRows(t *testing.T) {
	t.Parallel()
	s := newTasks(t, splitVersion{Tasks: 1, Factor: 2})
	s.produce("")
	s.awaitRows()
	require.Empty(t, s.ask(cdc.Save, mailbox.Order{Savepoint: "before"}))
	onTrial := splitVersion{Tasks: 2, Factor: 3}.order()
	onTrial.Trial = &lineage.Trial{LeftMillis: time.Hour.Milliseconds()}
	require.Empty(t, s.ask(cdc.Apply, onTrial))
	require.Nil(t, s.log(0).Head().Trial)
	s.awaitSpread(2)
	s.produce("")
	s.awaitRows()

	reprocess := func(v splitVersion) mailbox.Order {
		order := v.order()
		order.Reprocess = true
		return order
	}
	for _, problem := range []string{
		s.ask(cdc.Save, mailbox.Order{Savepoint: "during"}), s.ask(cdc.Restore, mailbox.Order{Savepoint: "before"}), s.ask(cdc.RollBack, mailbox.Order{}),
		s.ask(cdc.Apply, splitVersion{Tasks: 2, Factor: 4}.order()), s.ask(cdc.Apply, reprocess(splitVersion{Tasks: 2, Factor: 3})),
	} {
		require.Contains(t, problem, "`tasks: 1`")
	}
	s.rescale(splitVersion{Tasks: 1, Factor: 3})
	require.Empty(t, s.ask(cdc.Apply, reprocess(splitVersion{Tasks: 1, Factor: 4})))
	require.Empty(t, s.ask(cdc.Restore, mailbox.Order{Savepoint: "before"}))
	s.produce("")
	s.awaitRows()
	ignored := s.decisions(0, cdc.ChangeIgnored)
	require.Len(t, ignored, 2)
	require.Contains(t, ignored[1], "other tasks have written rows of it")
}

func TestARunThatIsMeantToEndStandsInForTheOtherTasks(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 3}, func(s *tasks) {
		s.maintenance = Maintenance{Enabled: true, SnapshotRetention: time.Hour, JournalRetention: time.Hour}
	})
	partition := s.heldBy(1)[0]
	s.halt(0)
	s.workers[1].left.Store(1) // It commits a checkpoint, and cannot publish it.
	s.produce("", partition)
	require.Eventually(t, func() bool { return s.workers[1].left.Load() < 0 }, patience, time.Millisecond)
	s.haltAll()
	s.produce("")
	require.NoError(t, s.newWorker(0, Config{UntilCaughtUp: true}).Run(t.Context()))
	require.ElementsMatch(t, s.ids, s.rows(splitEvents, "id"))
	require.NoError(t, s.lake.Walk(t.Context(), "weir/pipelines/shop~1/journal", func(file lake.StoredFile) error {
		return fmt.Errorf("a retired task has left %s", file.Path)
	}))
	s.awaitSpread(3)
	s.produce("")
	s.awaitRows()
}

func TestATableThatIsDroppedIsStartedAfreshByTaskZeroAlone(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 2})
	partition := s.heldBy(1)[0]
	s.dropFromLake(splitEvents)
	s.produce("", partition)
	kept := s.ids[len(s.ids)-1]
	s.until("task 0 tells of it", func() bool {
		status := s.workers[0].Status()
		return len(status.Incidents) == 1 && status.Incidents[0].Subject == "task 1" && status.OtherTasks[0].Partitions == 0
	})
	s.until("the row is there", func() bool {
		s.produce("", partition)
		return slices.Contains(s.rows(splitEvents, "id"), kept)
	})
	s.awaitSpread(2)
	require.Empty(t, s.workers[0].Status().Incidents)
}

func TestTasksStopForAPauseThatAStandInHasLogged(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 2, Factor: 2})
	s.halt(0)
	_, err := mailbox.Open(s.lake, "shop").Place(cdc.Pause, "", mailbox.Order{})
	require.NoError(t, err)
	require.NoError(t, s.worker(Config{UntilCaughtUp: true}).Run(t.Context()))
	require.Eventually(t, func() bool { return s.workers[1].Status().State == Paused }, patience, time.Millisecond)
	require.Empty(t, s.ask(cdc.Resume, mailbox.Order{}))
	s.produce("")
	s.awaitRows()
}

func TestASweepSparesWhatAnotherTaskHasYetToPublish(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 2})
	s.workers[1].left.Store(1) // It commits a checkpoint, and cannot publish it.
	s.produce("", s.heldBy(1)[0])
	require.Eventually(t, func() bool { return s.workers[1].left.Load() < 0 }, patience, time.Millisecond)
	s.haltAll()
	staged := s.log(1).Head().Changes[splitEvents].Segments[0].After
	data := filepath.Join(s.warehouse, "shop", "events", "data")
	copied, orphan, young := filepath.Join(data, path.Base(staged.Path)), filepath.Join(data, "orphan.parquet"), filepath.Join(data, "young.parquet")
	longAgo := time.Now().Add(-2 * minSharedOrphanAge)
	for file, modified := range map[string]time.Time{copied: longAgo, orphan: longAgo, young: time.Now().Add(-time.Minute)} {
		content, err := s.lake.Get(staged)
		require.NoError(t, errors.Join(err, os.WriteFile(file, content, 0o600), os.Chtimes(file, modified, modified)))
	}
	standIn := s.worker(Config{UntilCaughtUp: true, Maintenance: Maintenance{Enabled: true, SnapshotRetention: time.Hour, JournalRetention: time.Hour}})
	standIn.Index = nil
	require.NoError(t, standIn.Run(t.Context()))
	require.NoFileExists(t, orphan)
	require.FileExists(t, copied)
	require.FileExists(t, young)
	s.awaitRows()
}
