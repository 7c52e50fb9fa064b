package lineage

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func openLake(t *testing.T, intercept func(operation, target string, do func() error) error) *lake.Lake {
	t.Helper()
	opened, err := lake.Open(t.Context(), lake.Config{Warehouse: t.TempDir(), Intercept: intercept})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, opened.Close()) })
	return opened
}

func openLog(t *testing.T, in *lake.Lake) *Log {
	t.Helper()
	log, err := Open(t.Context(), in, "shop")
	require.NoError(t, err)
	return log
}

func following(log *Log, epoch uint64) *Checkpoint {
	return &Checkpoint{Number: log.Head().Number + 1, Owner: Owner{Epoch: epoch}}
}

func readAll(t *testing.T, log *Log, first uint64) (all []*Checkpoint, _ error) {
	for checkpoint, err := range log.From(t.Context(), first) {
		if err != nil {
			return all, err
		}
		all = append(all, checkpoint)
	}
	return all, nil
}

// forge appends a row as no log would.
func forge(t *testing.T, in *lake.Lake, entry lake.Entry) {
	t.Helper()
	ledger, err := in.Ledger(t.Context(), cdc.TableName{Namespace: Namespace, Name: "log_shop"})
	require.NoError(t, err)
	_, err = ledger.Append(t.Context(), entry)
	require.NoError(t, err)
}

func TestEachCheckpointNamesTheOneBefore(t *testing.T) {
	in := openLake(t, nil)
	log := openLog(t, in)
	var written []*Checkpoint
	for range 4 {
		written = append(written, following(log, 1))
		require.NoError(t, log.Append(t.Context(), written[len(written)-1]))
	}
	reopened := openLog(t, in)
	read, err := readAll(t, reopened, 2)
	require.NoError(t, err)
	require.Equal(t, written[1:], read)
	require.Equal(t, log.ID(), reopened.ID())
	for i, checkpoint := range read {
		require.Len(t, checkpoint.Previous, 64)
		require.Equal(t, written[i].Hash, checkpoint.Previous)
	}
	require.ErrorContains(t, log.Append(t.Context(), &Checkpoint{Number: 6, Owner: Owner{Epoch: 1}}), "cannot follow")
	require.ErrorContains(t, log.Append(t.Context(), following(log, 0)), "cannot follow")
}

func TestALogThatIsNotAsItWasWrittenIsRefused(t *testing.T) {
	entry := func(number uint64, body string) lake.Entry {
		return lake.Entry{Number: number, Body: body, Hash: hash(body)}
	}
	for want, forged := range map[string]lake.Entry{
		"checkpoint 2 of the log does not match its hash":                 {Number: 2, Body: `{"format":1,"number":2}`, Hash: hash("")},
		"checkpoint 1 of the log is not the one that its successor names": entry(2, `{"format":1,"number":2,"previous":"00"}`),
		"checkpoint 2 of the log is missing":                              entry(3, `{"format":1,"number":3}`),
		"checkpoint 2 of the log cannot be read":                          entry(2, `{"format":1,"number":7}`),
		"checkpoint 2 has format 2, and this release of Weir reads 1":     entry(2, `{"format":2,"number":"two"}`),
	} {
		in := openLake(t, nil)
		require.NoError(t, openLog(t, in).Append(t.Context(), &Checkpoint{Number: 1}))
		forge(t, in, forged)
		log, err := Open(t.Context(), in, "shop")
		if err == nil {
			_, err = readAll(t, log, 1)
		}
		problem, ok := errors.AsType[*cdc.Problem](err)
		require.True(t, ok, want)
		require.Equal(t, want, problem.Cause)
		require.True(t, problem.Permanent)
	}
}

func TestOnlyOneOfTwoWritersAppends(t *testing.T) {
	// 0 is the race to create the log, and after 25 the loser's version of it has expired.
	for _, c := range []struct{ shared, ahead int }{{0, 1}, {3, 1}, {3, 25}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			in := openLake(t, nil)
			loser := openLog(t, in)
			for range c.shared {
				require.NoError(t, loser.Append(t.Context(), following(loser, 1)))
			}
			winner := openLog(t, in)
			for range c.ahead {
				require.NoError(t, winner.Append(t.Context(), following(winner, 2)))
			}
			for range 2 {
				require.ErrorIs(t, loser.Append(t.Context(), following(loser, 1)), ErrFenced)
			}
			require.Equal(t, winner.Head(), openLog(t, in).Head())
			own, err := readAll(t, loser, 1)
			require.NoError(t, err)
			require.Len(t, own, c.shared)
		})
	}
}

func TestAnAppendWhoseReplyIsLostHappensOnce(t *testing.T) {
	lose := false
	in := openLake(t, func(operation, _ string, do func() error) error {
		if err := do(); err != nil || !lose || operation != "catalog-commit" {
			return err
		}
		lose = false
		return errors.New("no reply")
	})
	log := openLog(t, in)
	for _, overtaken := range []bool{false, false, true} {
		next := following(log, 1)
		lose = true
		require.EqualError(t, log.Append(t.Context(), next), "no reply")
		if other := openLog(t, in); overtaken {
			require.NoError(t, other.Append(t.Context(), following(other, 2)))
		}
		require.NoError(t, log.Append(t.Context(), next))
	}
	require.ErrorIs(t, log.Append(t.Context(), following(log, 1)), ErrFenced)
	all, err := readAll(t, openLog(t, in), 1)
	require.NoError(t, err)
	require.Len(t, all, 4)
}

func FuzzUnseal(f *testing.F) {
	f.Add(`{"format":1,"number":1,"tables":{"a.b":{"cursor":1}},"changes":{"a.b":{"reset":true}}}`)
	f.Add(strings.Repeat("[", 50))
	f.Fuzz(func(t *testing.T, body string) {
		checkpoint, err := unseal(lake.Entry{Number: 1, Body: body, Hash: hash(body)})
		if err == nil {
			require.EqualValues(t, 1, checkpoint.Number)
		} else {
			require.ErrorAs(t, err, new(*cdc.Problem))
		}
	})
}
