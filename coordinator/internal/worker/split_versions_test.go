package worker

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestATaskThatStartsWithAnotherVersionRunsTheLogs(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 2, Factor: 3})
	s.halt(1)
	s.until("task 1 has the latest model", func() bool { return s.log(1).Head().Split.Copied == modelName(s.log(0).Head()) })
	s.halt(1)
	s.first.Factor = 2 // As in a node's file that a later version has replaced.
	s.launch(1)
	s.until("task 1 runs", func() bool { return s.workers[1].Status().State == Running })
	s.produce("", s.heldBy(1)...)
	s.awaitRows()
	for i, id := range s.ids {
		require.Contains(t, s.rows(splitEvents, "id", "times"), fmt.Sprint(id, "|", 3*(i+1)))
	}
}

func TestATaskGivesUpNoRowsThatWaitTooLong(t *testing.T) {
	t.Parallel()
	s := spreadOver(t, splitVersion{Tasks: 2}, func(s *tasks) {
		s.maintenance = Maintenance{Enabled: true, SnapshotRetention: time.Hour, JournalRetention: time.Millisecond, JournalLimit: time.Millisecond}
	})
	partition := s.heldBy(1)[0]
	s.workers[1].barred.Store(true)
	s.until("task 1 stops reading", func() bool {
		s.produce("", partition)
		require.Empty(t, s.decisions(1, cdc.RereadRequested))
		return len(s.heldBy(1)) == 0
	})
	s.workers[1].barred.Store(false)
	s.awaitRows()
	s.rescale(splitVersion{Tasks: 1})
}
